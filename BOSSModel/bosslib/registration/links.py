"""Virtual edges between structures (Fig. 3), by which what the scan does not show follows what it does."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from bosslib.geometry.arrays import Bools, Floats, Ints, dot
from bosslib.geometry.mesh import graph
from bosslib.model.template import Template

FOLLOWS = {  # (follower, leader): the strength, and the distance in mm at which half of it is left
    ("bone", "bone"): (1.0, 6.0),
    ("organ", "organ"): (0.5, 8.0),
    ("organ", "bone"): (0.3, 25.0),
    ("skin", "bone"): (0.3, 25.0),
    ("bone", "skin"): (0.02, 20.0),
    ("organ", "skin"): (0.05, 40.0),
    ("bone", "organ"): (0.02, 8.0),
}
HEARSAY = 0.15  # how much a leader counts that is itself only inferred


@dataclass(frozen=True, eq=False)
class Links:
    edges: Ints  # (e, 2) follower and leader, as rows of the samples
    strengths: Floats  # (e,)

    def weights(self, seen: Bools) -> sparse.csr_array:
        """(n, n): how strongly each sample follows each other. Those that the scan shows follow none."""
        follower, leader = self.edges.T
        return graph(self.edges, len(seen), self.strengths * ~seen[follower] * np.where(seen[leader], 1, HEARSAY))


@lru_cache(maxsize=1)
def link(template: Template, stride: int) -> Links:
    """Among every `stride`-th vertex, in the rest pose: there no arm lies against the trunk."""
    vertices = slice(None, None, stride)
    points, normals, owners = template.mesh.points[vertices], template.mesh.normals[vertices], template.owners[vertices]
    rows = {layer: np.flatnonzero(template.layer(layer)[vertices]) for layer in ("skin", "bone", "organ")}
    trees = {layer: cKDTree(points[own]) for layer, own in rows.items()}
    edges, strengths = [], []
    for (following, leading), (strength, half_mm) in FOLLOWS.items():
        followers = rows[following]
        count = 12 if following == leading else 1
        distances, nearest = trees[leading].query(
            points[followers], range(1, count + 1), 0.5, distance_upper_bound=5 * half_mm
        )
        leaders = rows[leading][nearest.clip(max=len(rows[leading]) - 1)]
        usable = np.isfinite(distances) & (owners[leaders] != owners[followers, None])
        if following == leading:
            usable &= dot(normals[leaders], normals[followers, None]) < 0  # they face each other
        found, first = np.flatnonzero(usable.any(axis=1)), usable.argmax(axis=1)
        edges.append(np.column_stack([followers[found], leaders[found, first[found]]]))
        strengths.append(strength / (1 + (distances[found, first[found]] / half_mm) ** 2))
    return Links(np.concatenate(edges), np.concatenate(strengths))
