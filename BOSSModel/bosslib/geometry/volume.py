"""Voxel arrays that know where they lie."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from bosslib.geometry.arrays import Floats, Ints
from bosslib.geometry.transforms import affine, transformed


@dataclass(frozen=True, eq=False)
class Grid:
    shape: tuple[int, ...]
    index_to_ras: Floats  # (4, 4): array index, slowest axis first, to RAS mm

    @classmethod
    def from_ijk(cls, shape: tuple[int, ...], ijk_to_ras: Floats) -> Grid:
        """For an array indexed [k, j, i], as those of VTK, ITK and Slicer are."""
        return cls(shape, ijk_to_ras[:, [2, 1, 0, 3]])

    @classmethod
    def covering(cls, low: Floats, high: Floats, spacing_mm: float) -> Grid:
        """An axial grid, centred on the box between two RAS corners."""
        counts = np.ceil((high - low) / spacing_mm).astype(int) + 1
        origin = (low + high - (counts - 1) * spacing_mm) / 2
        return cls.from_ijk(tuple(counts[::-1].tolist()), affine(np.eye(3) * spacing_mm, origin))

    @property
    def ijk_to_ras(self) -> Floats:
        return self.index_to_ras[:, [2, 1, 0, 3]]

    @property
    def spacing(self) -> Floats:
        """(3,) mm along each array axis."""
        return np.linalg.norm(self.index_to_ras[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.index_to_ras))) / 1000

    def index(self, points: Floats) -> Floats:
        """(n, 3) RAS points as fractional array indices."""
        return transformed(points, np.linalg.inv(self.index_to_ras))

    def part(self, corner: Ints, shape: Sequence[int], step: Ints | int = 1) -> Grid:
        """The grid that starts at an index of this one, which may lie outside it."""
        return Grid(tuple(map(int, shape)), self.index_to_ras @ affine(np.eye(3) * step, corner.astype(float)))

    def axial(self, towards: Floats | None = None) -> Grid:
        """The grid of `Volume.axial`."""
        return Volume(np.broadcast_to(False, self.shape), self).axial(towards).grid

    def same_as(self, other: Grid) -> bool:
        return self.shape == other.shape and np.allclose(self.index_to_ras, other.index_to_ras, atol=1e-2)


@dataclass(frozen=True, eq=False)
class Volume:
    voxels: NDArray[Any]
    grid: Grid

    def at(self, points: Floats, outside: float, order: int = 0) -> NDArray[Any]:
        """The values at (n, 3) RAS points: the nearest voxel's, or interpolated with `order` 1."""
        index = self.grid.index(points).T
        return ndimage.map_coordinates(self.voxels, index, order=order, mode="grid-constant", cval=outside)

    def part(self, box: Sequence[slice]) -> Volume:
        voxels = self.voxels[tuple(box)]
        corner, step = np.array([s.start or 0 for s in box]), np.array([s.step or 1 for s in box])
        return Volume(voxels, self.grid.part(corner, voxels.shape, step))

    def padded(self, width: int) -> Volume:
        voxels = np.pad(self.voxels, width)
        return Volume(voxels, self.grid.part(np.full(3, -width), voxels.shape))

    def cropped(self) -> Volume | None:
        """The smallest box around the voxels above zero, as a mask; None if there are none."""
        slices = np.flatnonzero(self.voxels.max(axis=(1, 2)) > 0)
        if not len(slices):
            return None
        shadow = self.voxels[slices[0] : slices[-1] + 1].max(axis=0) > 0
        spans = slices, np.flatnonzero(shadow.any(axis=1)), np.flatnonzero(shadow.any(axis=0))
        box = self.part([slice(span[0], span[-1] + 1) for span in spans])
        return Volume(box.voxels > 0, box.grid)

    def axial(self, towards: Floats | None = None) -> Volume:
        """A view whose slices are the most nearly axial ones, however the voxels were stored.

        The axes run with a RAS vector, the longer part of it first. If that vector moves with the patient, the
        view is the same array for a patient who lies prone, on the side or feet first.
        """
        directions = self.grid.index_to_ras[:3, :3] / self.grid.spacing
        along = (np.array([1.0, 2.0, 3.0]) if towards is None else towards) @ directions
        first = int(np.abs(directions[2]).argmax())
        order = sorted(range(3), key=lambda axis: (axis != first, -abs(along[axis])))
        steps = np.where(along[order] < 0, -1, 1)
        voxels = self.voxels.transpose(order)[:: steps[0], :: steps[1], :: steps[2]]
        turned = Grid(voxels.shape, self.grid.index_to_ras[:, [*order, 3]])
        return Volume(voxels, turned.part(np.where(steps < 0, np.array(voxels.shape) - 1, 0), voxels.shape, steps))


def box_in(grid: Grid, part: Grid) -> tuple[slice, ...]:
    """Where a part that was cut from a grid lies in it."""
    corner = np.rint(grid.index(part.index_to_ras[:3, 3])).astype(int)
    return tuple(slice(start, start + size) for start, size in zip(corner, part.shape, strict=True))


def union(masks: Sequence[Volume]) -> Volume:
    """One mask of several that were cut from the same grid."""
    if len(masks) == 1:
        return masks[0]
    boxes = np.array([[(s.start, s.stop) for s in box_in(masks[0].grid, mask.grid)] for mask in masks])
    low, high = boxes[..., 0].min(axis=0), boxes[..., 1].max(axis=0)
    grid = masks[0].grid.part(low, high - low)
    voxels = np.zeros(grid.shape, bool)
    for mask in masks:
        voxels[box_in(grid, mask.grid)] |= mask.voxels
    return Volume(voxels, grid)
