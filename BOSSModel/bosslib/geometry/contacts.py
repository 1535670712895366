"""Where closed surfaces cut into each other."""

import numpy as np
from scipy.spatial import cKDTree

from bosslib.geometry.arrays import Floats, dot, length, unit
from bosslib.geometry.mesh import Mesh


def heights_above(mesh: Mesh, points: Floats, reach_mm: float = np.inf) -> tuple[Floats, Floats]:
    """For (n, 3) points: (n,) signed mm from a closed surface, negative inside, and its (n, 3) normals there.

    Points farther than `reach_mm` from every vertex get NaN. Three vertices vote, since the nearest alone
    misjudges points beside a sharp ridge.
    """
    distances, nearest = cKDTree(mesh.points, balanced_tree=False).query(points, 3, distance_upper_bound=reach_mm)
    heights, normals = np.full(len(points), np.nan), np.zeros((len(points), 3))
    near = np.isfinite(distances[:, -1])
    votes = 1 / (distances[near] + 0.1) ** 2
    votes /= votes.sum(axis=1, keepdims=True)
    offsets, around = points[near, None] - mesh.points[nearest[near]], mesh.normals[nearest[near]]
    heights[near] = dot(votes, dot(offsets, around))
    normals[near] = unit(np.einsum("nk,nkd->nd", votes, around))
    # Far from the surface and askew of its normal, a point is beside a ridge and not under a face.
    askew = (heights[near] < 0) & (
        length(offsets[:, 0]) > 2 * np.abs(heights[near]) + 2 * np.sqrt(mesh.point_areas[nearest[near, 0]])
    )
    heights[np.flatnonzero(near)[askew]] *= -1
    return heights, normals
