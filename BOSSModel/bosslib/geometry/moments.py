"""A solid in ten numbers: its volume, its centre and its spread."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bosslib.geometry.arrays import Floats
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.transforms import transformed
from bosslib.geometry.volume import Volume

MOST_PROBES = 40_000  # voxels of a mask's box that are looked at


@dataclass(frozen=True, eq=False)
class Moments:
    volume: float  # mm³
    centre: Floats  # (3,) RAS mm
    covariance: Floats  # (3, 3) mm²

    @classmethod
    def of_mask(cls, mask: Volume) -> Moments | None:
        """From a sample of the voxels. None for a mask too sparse for that."""
        steps = np.ceil(np.array(mask.voxels.shape) / MOST_PROBES ** (1 / 3)).astype(int)
        sample = mask.part([slice(step // 2, None, step) for step in steps])
        points = transformed(np.argwhere(sample.voxels), sample.grid.index_to_ras)
        if len(points) < 2:
            return None
        return cls(1000 * sample.grid.voxel_ml * len(points), points.mean(axis=0), np.cov(points.T, bias=True))

    @classmethod
    def of_mesh(cls, mesh: Mesh) -> Moments | None:
        """As a sum of thin pyramids from the middle to each face. None for a mesh that encloses nothing."""
        volumes, middle = mesh.face_volumes, mesh.points.mean(axis=0)
        if not abs(volumes.sum()) > 0:
            return None
        bases = sum(mesh.points.take(corner, axis=0) for corner in mesh.faces.T) / 3 - middle
        weighted = bases.T * (volumes / volumes.sum())
        offset = 3 / 4 * weighted.sum(axis=1)
        return cls(abs(float(volumes.sum())), middle + offset, 3 / 5 * weighted @ bases - np.outer(offset, offset))

    @classmethod
    def joined(cls, parts: Sequence[Moments]) -> Moments:
        volumes, centres = np.array([part.volume for part in parts]), np.array([part.centre for part in parts])
        within = np.average([part.covariance for part in parts], axis=0, weights=volumes)
        between = np.cov(centres.T, aweights=volumes, bias=True) if len(parts) > 1 else 0
        return cls(float(volumes.sum()), np.average(centres, axis=0, weights=volumes), within + between)

    def stretched(self, linear: Floats) -> Moments:
        """Under a (3, 3) linear map."""
        volume = self.volume * abs(float(np.linalg.det(linear)))
        return Moments(volume, linear @ self.centre, linear @ self.covariance @ linear.T)
