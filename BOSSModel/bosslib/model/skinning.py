"""Linear blend skinning."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bosslib.geometry.arrays import Floats
from bosslib.model.skeleton import Motion


@dataclass(frozen=True, eq=False)
class Skinning:
    """One affine map for each of n vertices, from the rest pose."""

    linear: Floats  # (n, 3, 3)
    offsets: Floats  # (n, 3) mm

    def turn(self, vectors: Floats) -> Floats:
        """(n, 3) directions."""
        return np.einsum("nab,nb->na", self.linear, vectors)

    def pose(self, points: Floats) -> Floats:
        """(n, 3) points."""
        return self.turn(points) + self.offsets

    def unpose(self, points: Floats) -> Floats:
        return np.linalg.solve(self.linear, (points - self.offsets)[..., None])[..., 0]


def skinning(weights: sparse.csr_array, motion: Motion) -> Skinning:
    """Blend the segments' motions by (n, J) weights."""
    return Skinning((weights @ motion.rotations.reshape(-1, 9)).reshape(-1, 3, 3), weights @ motion.offsets)
