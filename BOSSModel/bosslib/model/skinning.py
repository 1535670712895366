"""Linear blend skinning, of numpy or torch arrays."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bosslib.geometry.arrays import Floats, dot
from bosslib.model.skeleton import Motion, Pose, Skeleton


@dataclass(frozen=True, eq=False)
class Skinning:
    """One affine map for each of n vertices, from the rest pose."""

    linear: Floats  # (n, 3, 3)
    offsets: Floats  # (n, 3) mm

    def turn(self, vectors: Floats) -> Floats:
        """(n, 3) directions."""
        return dot(self.linear, vectors[:, None])

    def pose(self, points: Floats) -> Floats:
        """(n, 3) points."""
        return self.turn(points) + self.offsets

    def unpose(self, points: Floats) -> Floats:
        return np.linalg.solve(self.linear, (points - self.offsets)[..., None])[..., 0]


def skinning(weights: sparse.csr_array, motion: Motion) -> Skinning:
    """Blend the segments' motions by (n, J) weights."""
    return Skinning((weights @ motion.rotations.reshape(-1, 9)).reshape(-1, 3, 3), weights @ motion.offsets)


def posed(
    skeleton: Skeleton, weights: sparse.csr_array, regressor: sparse.csr_array, rest: Floats, pose: Pose
) -> Floats:
    """(V, 3) rest vertices in a pose, by their (V, J) weights and the (J, V) joint regressor."""
    return skinning(weights, skeleton.motion(regressor @ rest, pose)).pose(rest)
