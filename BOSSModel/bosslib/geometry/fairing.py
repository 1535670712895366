"""Taking creases out of a mesh, and leaving the rest of it alone."""

import numpy as np
from scipy import sparse

from bosslib.geometry.arrays import Floats, Ints, dot, unit
from bosslib.geometry.mesh import Mesh, neighbour_mean

CREASE_COSINE = np.cos(np.radians(115))


def face_pairs(mesh: Mesh) -> Ints:
    """(3m / 2, 2) the two faces at each edge of a closed mesh."""
    start, end = mesh.half_edges.T.astype(np.int64)
    return np.argsort(np.minimum(start, end) * len(mesh.points) + np.maximum(start, end)).reshape(-1, 2) // 3


def uncreased(
    mesh: Mesh, rounds: int = 60, pairs: Ints | None = None, average: sparse.csr_array | None = None
) -> Floats:
    """The (n, 3) points of a closed mesh, relaxed around every edge whose faces turn back on each other.

    `pairs` are its `face_pairs` and `average` its `neighbour_mean`, if those are at hand.
    """
    points, pairs = mesh.points.copy(), face_pairs(mesh) if pairs is None else pairs
    normals = unit(Mesh(points.astype(np.float32), mesh.faces).face_vectors)
    creases = pairs[dot(normals.take(pairs[:, 0], axis=0), normals.take(pairs[:, 1], axis=0)) < CREASE_COSINE]
    if not len(creases):
        return points
    average = neighbour_mean(mesh.half_edges, len(points)) if average is None else average
    near = np.unique(mesh.faces[creases])
    for _ in range(5):  # what relaxing these could crease in turn
        near = np.unique(average[near].indices)
    pairs = pairs[np.isin(mesh.faces[:, 0], near, kind="table")[pairs[:, 0]]]
    corners, moved = mesh.faces[pairs].reshape(-1, 6), np.ones(len(points), bool)
    for attempt in range(rounds):
        suspects = corners[moved.take(corners).any(axis=1)]  # every crease has been moved
        first, second = unit(Mesh(points, suspects.reshape(-1, 3)).face_vectors).reshape(-1, 2, 3).swapaxes(0, 1)
        creased = np.unique(suspects[dot(first, second) < CREASE_COSINE])
        if not len(creased):
            break
        if attempt % 4 == 3:  # a stubborn fold is held by the ring around it
            creased = np.unique(average[creased].indices)
        points[creased] += 0.4 * (average[creased] @ points - points[creased])
        moved[:], moved[creased] = False, True
    return points
