"""Keeping the skin over a model's bodies, fast enough for a slider.

A linear model lets bone through the skin of a lean body. All its bodies correspond, so which stretch of skin
covers what is found once, on the template, whose spread limbs leave no doubt. No search is needed after that.
"""

from functools import lru_cache

import numpy as np
from scipy.spatial import cKDTree

from bosslib.geometry.arrays import Floats, Ints, dot, length
from bosslib.geometry.mesh import neighbour_mean
from bosslib.model.collisions import THINNEST_FLESH_MM, swelling
from bosslib.model.skeleton import Pose
from bosslib.model.template import Template

DEEPEST_MM = 50.0  # under the template's skin: nothing deeper ever reaches it
SUSPECT_MM = 7.0  # this near the skin that usually covers it, a point may be through the skin beside that
FARTHEST_THROUGH_MM = 24.0
RING = 6


class SkinGuard:
    def __init__(self, template: Template) -> None:
        self._span, skin = template.span("skin"), template.part(template.mesh.points, "skin")
        self._average = neighbour_mean(skin.half_edges, len(skin.points))
        starts, degrees = self._average.indptr[:-1, None], np.diff(self._average.indptr)[:, None]
        around = self._average.indices[starts + np.arange(RING) % degrees]
        self._around = np.column_stack([np.arange(len(around)), around])
        self._skeleton, self._weights, self._normals = (
            template.skeleton,
            template.skin_weights[self._span],
            skin.normals,
        )

        inner = np.flatnonzero(~template.layer("skin"))
        tree = cKDTree(template.mesh.points[inner], balanced_tree=False, compact_nodes=False)
        depths, nearest = tree.query(skin.points, eps=0.1, distance_upper_bound=DEEPEST_MM)
        covering = np.flatnonzero(np.isfinite(depths))
        covering = covering[np.argsort(depths[covering])]
        probes, first = np.unique(nearest[covering], return_index=True)
        self._probes: Ints = inner[probes]
        self._covers: Ints = covering[first]

    def cover(self, vertices: Floats, pose: Pose, rounds: int = 3, tolerated_mm: float = 2.0) -> None:
        """Swell the skin of (V, 3) posed vertices, in place, if more than is tolerated of its flesh is lacking."""
        skin, probes, covers = vertices[self._span], vertices.take(self._probes, axis=0), self._covers
        # The template's normals, turned with the body: its own would point inwards in a fold.
        turns = self._weights @ self._skeleton.world_rotations(pose).reshape(-1, 9)
        normals = dot(turns.reshape(-1, 3, 3), self._normals[:, None])
        for _ in range(rounds):
            suspect = dot(probes - skin.take(covers, axis=0), normals.take(covers, axis=0)) > -SUSPECT_MM
            probes, usual = probes[suspect], covers[suspect]
            covers = self._nearest(skin, probes, usual.copy())
            offsets = probes - skin[covers]
            # Across an armpit or a groin lies skin that faces a point without covering it.
            covering = (dot(normals[covers], normals[usual]) > 0.5) & (length(offsets) < FARTHEST_THROUGH_MM)
            lacking = np.where(covering, dot(offsets, normals[covers]) + THINNEST_FLESH_MM, 0)
            covers = np.where(covering, covers, usual)
            if not (lacking > tolerated_mm).any():
                return
            needed = np.zeros(len(skin))
            np.maximum.at(needed, covers, lacking)
            skin += swelling(self._average, normals, needed)

    def _nearest(self, skin: Floats, probes: Floats, covers: Ints) -> Ints:
        """(n,) by walking over the skin, which cannot stray to a limb that is pressed against it."""
        walking = np.arange(len(covers))
        while len(walking):
            around = self._around[covers[walking]]
            offsets = skin.take(around, axis=0) - probes[walking, None]
            steps = dot(offsets, offsets).argmin(axis=1)
            covers[walking], walking = around[np.arange(len(around)), steps], walking[steps > 0]
        return covers


@lru_cache(maxsize=2)
def guard_of(template: Template) -> SkinGuard:
    return SkinGuard(template)
