"""Where closed surfaces cut into each other."""

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from bosslib.geometry.arrays import Bools, Floats, Ints, dot, length, unit
from bosslib.geometry.mesh import Mesh
from bosslib.parallel import workers_for

CELL_MM = 4.0


def heights_above(mesh: Mesh, points: Floats, reach_mm: float = np.inf) -> tuple[Floats, Floats, Ints]:
    """How far (n, 3) points lie outside a closed surface.

    Returns (n,) signed mm (NaN beyond `reach_mm`), the (n, 3) normals there and the (n,) nearest vertices.
    Three vertices vote, since the nearest alone misjudges points beside a sharp ridge.
    """
    tree = cKDTree(mesh.points, balanced_tree=False)
    distances, nearest = tree.query(points, 3, distance_upper_bound=reach_mm, workers=workers_for(len(points)))
    heights, directions = np.full(len(points), np.nan), np.zeros((len(points), 3))
    near = np.isfinite(distances[:, -1])
    votes = 1 / (distances[near] + 0.1) ** 2
    votes /= votes.sum(axis=1, keepdims=True)
    offsets, around = points[near, None] - mesh.points[nearest[near]], mesh.normals[nearest[near]]
    heights[near] = dot(votes, dot(offsets, around))
    directions[near] = unit(np.einsum("nk,nkd->nd", votes, around))
    return heights, directions, nearest[:, 0].clip(max=len(mesh.points) - 1)


def encloses(mesh: Mesh, points: Floats) -> Bools:
    """(n,) exactly which (n, 3) points lie within a closed surface, even one that passes through itself.

    A ray along y leaves such a surface more often than it enters.
    """
    if not len(points):
        return np.zeros(0, bool)
    corners = mesh.points.take(mesh.faces[_faces_over(mesh, points)], axis=0)
    if not len(corners):
        return np.zeros(len(points), bool)
    centres = (corners[:, 0, ::2] + corners[:, 1, ::2] + corners[:, 2, ::2]) / 3
    radii = length(corners[..., ::2] - centres[:, None]).max(axis=1)
    tree, windings = cKDTree(points[:, ::2]), np.zeros(len(points))
    for faces in np.array_split(np.argsort(radii), [len(radii) // 2, len(radii) * 97 // 100]):  # alike in size
        pairs = tree.sparse_distance_matrix(cKDTree(centres[faces]), radii[faces].max(initial=0), output_type="ndarray")
        pairs = pairs[pairs["v"] <= radii[faces[pairs["j"]]]]
        x, y, z = (corners[faces[pairs["j"]]] - points[pairs["i"], None]).T
        shares = z[[1, 2, 0]] * x[[2, 0, 1]] - x[[1, 2, 0]] * z[[2, 0, 1]]  # barycentric, times the facing
        facing = (shares > 0).all(axis=0) * 1.0 - (shares < 0).all(axis=0)
        windings += np.bincount(pairs["i"], facing * (facing * (shares * y).sum(axis=0) > 0), len(points))
    return windings > 0.5


def _faces_over(mesh: Mesh, points: Floats) -> Bools:
    """(m,) the faces whose box, seen along y, reaches a cell that holds one of the (n, 3) points."""
    origin = points[:, ::2].min(axis=0)
    cells = ((points[:, ::2] - origin) / CELL_MM).astype(int) + 2
    counts = np.zeros(cells.max(axis=0) + 2, int)
    counts[tuple(cells.T)] = 1
    counts = counts.cumsum(axis=0).cumsum(axis=1)
    places = (np.floor((mesh.points[:, ::2] - origin) / CELL_MM) + 2).clip(1, np.subtract(counts.shape, 1)).astype(int)
    corners = places.take(mesh.faces.T, axis=0)
    (left, bottom), (right, top) = corners.min(axis=0).T - 1, corners.max(axis=0).T
    return counts[right, top] - counts[left, top] - counts[right, bottom] + counts[left, bottom] > 0


def spread(average: sparse.csr_array, pushes: Floats, steps: int) -> Floats:
    """(n, 3) pushes on some vertices, carried to their neighbours so that they leave a dent and no spike."""
    pushed, result = length(pushes) > 0, pushes
    for _ in range(steps):
        result = average @ result
        stronger = pushed & (dot(result, pushes) < dot(pushes, pushes))
        result[stronger] = pushes[stronger]
    return result
