"""Taking creases out of a mesh, and leaving the rest of it alone."""

import numpy as np

from bosslib.geometry.arrays import Bools, Floats, Ints, dot, unit
from bosslib.geometry.mesh import Mesh, neighbour_mean

CREASE_COSINE = np.cos(np.radians(115))


def face_pairs(mesh: Mesh) -> Ints:
    """(3m / 2, 2) the two faces at each edge of a closed mesh."""
    start, end = mesh.half_edges.T.astype(np.int64)
    return np.argsort(np.minimum(start, end) * len(mesh.points) + np.maximum(start, end)).reshape(-1, 2) // 3


def uncreased(mesh: Mesh, rounds: int = 60, pairs: Ints | None = None) -> Floats:
    """The (n, 3) points of a closed mesh, relaxed around every edge whose faces turn back on each other.

    `pairs` are its `face_pairs`, if those are at hand.
    """
    points, pairs = mesh.points.copy(), face_pairs(mesh) if pairs is None else pairs
    average = neighbour_mean(mesh.half_edges, len(points))
    normals = unit(mesh.face_vectors)
    pairs = pairs[
        _near_creases(mesh, pairs[dot(normals[pairs[:, 0]], normals[pairs[:, 1]]) < CREASE_COSINE])[pairs[:, 0]]
    ]
    for attempt in range(rounds):
        first, second = (unit(Mesh(points, mesh.faces[side]).face_vectors) for side in pairs.T)
        creased = np.unique(mesh.faces[pairs[dot(first, second) < CREASE_COSINE]])
        if not len(creased):
            break
        if attempt % 4 == 3:  # a stubborn fold is held by the ring around it
            creased = np.unique(average[creased].indices)
        points[creased] += 0.4 * (average[creased] @ points - points[creased])
    return points


def _near_creases(mesh: Mesh, creased_faces: Ints) -> Bools:
    """(m,) the faces that relaxing these could crease in turn."""
    near = np.zeros(len(mesh.faces), bool)
    near[creased_faces] = True
    first, second, third = mesh.faces.T
    for _ in range(5):
        touched = np.zeros(len(mesh.points), bool)
        touched[mesh.faces[near]] = True
        near = touched[first] | touched[second] | touched[third]
    return near
