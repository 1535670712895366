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

Piece = tuple[Sequence[int] | Ints, NDArray[Any]]
"""The index of a box's first voxel in some grid, and its voxels."""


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

    @property
    def corners(self) -> Floats:
        """(8, 3) the RAS centres of the outermost voxels."""
        return transformed(np.argwhere(np.ones((2, 2, 2))) * (np.array(self.shape) - 1.0), self.index_to_ras)

    def index(self, points: Floats) -> Floats:
        """(n, 3) RAS points as fractional array indices."""
        return transformed(points, np.linalg.inv(self.index_to_ras))

    def part(self, corner: Ints, shape: Sequence[int], step: Ints | int = 1) -> Grid:
        """The grid that starts at an index of this one, which may lie outside it."""
        return Grid(tuple(map(int, shape)), self.index_to_ras @ affine(np.eye(3) * step, corner.astype(float)))

    def around(self, points: Floats) -> Grid:
        """The box of these voxels, continued as far as need be, that holds (n, 3) RAS points."""
        indices = np.rint(self.index(points)).astype(int)
        return self.part(indices.min(axis=0), np.ptp(indices, axis=0) + 1)

    def aligned_with(self, other: Grid) -> bool:
        """Whether both could be cut from one grid."""
        return self.around(other.corners).same_as(other)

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
        piece = occupied(self.voxels)
        return piece and Volume(piece[1] > 0, self.grid.part(np.array(piece[0]), piece[1].shape))

    def summed(self, steps: Ints) -> Volume:
        """How many voxels of this mask lie in each block of (3,) so many, at most 255 in all."""
        counts = self.voxels.view(np.uint8)
        for axis in np.argsort(-np.abs(counts.strides)):  # whole rows add fastest
            first, *others = (counts.swapaxes(0, axis)[start :: steps[axis]] for start in range(steps[axis]))
            total = first.copy("K") if others else first
            for other in others:
                total[: len(other)] += other
            counts = total.swapaxes(0, axis)
        return Volume(counts, Grid(counts.shape, self.grid.index_to_ras @ affine(np.diag(steps), (steps - 1) / 2)))

    def resampled(self, grid: Grid) -> Volume | None:
        """This mask, cropped from a grid that reaches as far as need be."""
        source = self.padded(1)
        box = grid.around(source.grid.corners)
        to_source = np.linalg.inv(source.grid.index_to_ras) @ box.index_to_ras
        shares = ndimage.affine_transform(source.voxels * np.uint8(255), to_source, output_shape=box.shape, order=1)
        return Volume(shares > 127, box).cropped()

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
    grid = masks[0].grid
    return assembled(grid, [([span.start for span in box_in(grid, mask.grid)], mask.voxels) for mask in masks])


def occupied(voxels: NDArray[Any], first_slice: int = 0) -> Piece | None:
    """The smallest box around the voxels above zero, as a view; None if there are none."""
    slices = np.flatnonzero(voxels.max(axis=(1, 2)) > 0)
    if not len(slices):
        return None
    shadow = voxels[slices[0] : slices[-1] + 1].max(axis=0) > 0
    rows, columns = np.flatnonzero(shadow.any(axis=1)), np.flatnonzero(shadow.any(axis=0))
    box = tuple(slice(span[0], span[-1] + 1) for span in (slices, rows, columns))
    return (first_slice + slices[0], rows[0], columns[0]), voxels[box]


def assembled(grid: Grid, pieces: Sequence[Piece]) -> Volume:
    """One mask of boolean pieces of a grid, cropped to their boxes."""
    corners = np.array([corner for corner, _ in pieces])
    low, ends = corners.min(axis=0), corners + [voxels.shape for _, voxels in pieces]
    whole = np.zeros(ends.max(axis=0) - low, bool)
    for start, end, (_, voxels) in zip((corners - low).tolist(), (ends - low).tolist(), pieces, strict=True):
        whole[tuple(map(slice, start, end))] |= voxels
    return Volume(whole, grid.part(low, whole.shape))
