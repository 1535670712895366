"""Affine maps and rotations."""

import numpy as np

from bosslib.geometry.arrays import Floats, Ints

FLIP_RAS_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
MIRROR = np.array([-1.0, 1.0, 1.0])
"""Multiplies RAS points to swap left and right."""


def transformed(points: Floats | Ints, matrix: Floats) -> Floats:
    """(n, 3) points under a (4, 4) affine map."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def affine(linear: Floats, offset: Floats) -> Floats:
    """The (4, 4) map with a (3, 3) linear part and a (3,) offset."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = linear, offset
    return matrix


def nearest_rotations(matrices: Floats) -> Floats:
    """The proper rotation closest to each (..., 3, 3) matrix."""
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def rigid_fit(source: Floats, target: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The (..., 3, 3) rotations and (..., 3) offsets that best move (..., n, 3) source points onto their targets."""
    shares = (weights / weights.sum(axis=-1, keepdims=True))[..., None]
    source_centre, target_centre = (shares * source).sum(axis=-2), (shares * target).sum(axis=-2)
    spread = (shares * (target - target_centre[..., None, :])).swapaxes(-1, -2) @ (source - source_centre[..., None, :])
    rotations = nearest_rotations(spread)
    return rotations, target_centre - np.einsum("...ij,...j->...i", rotations, source_centre)
