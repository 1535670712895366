"""Parallel slices, which a tilted gantry may shear and which may be unevenly spaced, as one regular grid."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from bosslib.errors import InputError
from bosslib.files.dicom.headers import frame_value
from bosslib.files.stored_image import check_grid, check_size
from bosslib.geometry.arrays import Floats, Ints, length, unit
from bosslib.geometry.transforms import FLIP_RAS_LPS, affine
from bosslib.geometry.volume import Grid, Piece, Volume, assembled

SAME_SLICE_MM = 0.05
THICKEST_SLICE_MM = 12.0  # a wider gap is a gap
TO_RAS = FLIP_RAS_LPS.diagonal()[:3]


@dataclass(frozen=True, eq=False)
class Stack:
    path: Path  # for messages
    positions: Floats  # (n, 3) RAS mm of each slice's first pixel, in order along the normal
    steps: Floats  # (2, 3) RAS mm to the next row, and to the next column
    shape: tuple[int, int]
    is_whole_scan: bool = False  # else slices without labels are missing

    @classmethod
    def of(cls, path: Path, positions: Floats, steps: Floats, shape: tuple[int, int]) -> tuple[Stack, Ints]:
        """From (n, 3) positions in any order, perhaps repeated. With the (n,) slice that each is."""
        check_size(path, (1, *shape))
        check_grid(path, Grid((1, *shape), affine(np.column_stack([np.cross(*steps), *steps]), positions.sum(axis=0))))
        levels = positions @ unit(np.cross(*steps[::-1]))
        order = np.argsort(levels, kind="stable")
        is_new = np.diff(levels[order], prepend=-np.inf) > SAME_SLICE_MM
        return cls(path, positions[order[is_new]], steps, shape), (np.cumsum(is_new) - 1)[np.argsort(order)]

    @classmethod
    def of_frames(cls, path: Path, frames: Sequence[tuple[Any, int]]) -> tuple[Stack, Ints]:
        """From data sets, each with the number of a frame in it."""
        dataset, first = frames[0]
        positions = np.array([frame_value(*x, "PlanePositionSequence", "ImagePositionPatient") for x in frames], float)
        ways = np.array(frame_value(dataset, first, "PlaneOrientationSequence", "ImageOrientationPatient"), float)
        spacing = np.array(frame_value(dataset, first, "PixelMeasuresSequence", "PixelSpacing"), float)
        steps = unit(ways.reshape(2, 3)[::-1]) * spacing[:, None] * TO_RAS
        return cls.of(path, positions * TO_RAS, steps, (int(dataset.Rows), int(dataset.Columns)))

    @property
    def normal(self) -> Floats:
        return unit(np.cross(*self.steps[::-1]))

    @cached_property
    def levels(self) -> Floats:
        """(n,) mm along the normal."""
        return self.positions @ self.normal

    @cached_property
    def grid(self) -> Grid:
        """From the first slice to the last, about as fine as the closest slices."""
        gaps, span = np.diff(self.levels), self.positions[-1] - self.positions[0]
        if not len(gaps):
            raise InputError(f"{self.path} has a single slice. Give the whole series or segmentation.")
        least = max(gaps.min(), np.median(gaps) / 4)  # one stray slice must not multiply them
        count = int(
            np.rint(gaps / gaps[gaps < 1.1 * least].mean()).sum() if least == gaps.min() else gaps.sum() / least
        )
        off_line = self.positions - self.positions[0] - np.outer(self.levels - self.levels[0], span) / gaps.sum()
        if length(off_line).max() > length(self.steps).max():
            raise InputError(f"{self.path} has slices that do not lie in one stack. Export one reconstruction alone.")
        grid = Grid((count + 1, *self.shape), affine(np.column_stack([span / count, *self.steps]), self.positions[0]))
        check_grid(self.path, grid)
        return grid

    @property
    def grid_levels(self) -> Floats:
        return np.linspace(self.levels[0], self.levels[-1], self.grid.shape[0])

    def within(self, scan: Stack | None) -> tuple[Stack, Ints]:
        """With all the slices of a scan, if these are some of them, and the (n,) slice that each then is."""
        if scan and abs(scan.normal @ self.normal) > 0.99999:
            positions = scan.positions[:: 1 if scan.normal @ self.normal > 0 else -1]
            distances = np.abs(self.levels[:, None] - positions @ self.normal)
            nearest = distances.argmin(axis=1)
            if distances.min(axis=1).max() < 2 * SAME_SLICE_MM:
                positions = positions + self.positions[0] - positions[nearest[0]]
                return replace(self, positions=positions, is_whole_scan=True), nearest
        return self, np.arange(len(self.positions))

    def mask(self, sections: Mapping[int, Piece]) -> Volume | None:
        """From (1, rows, columns) pieces by their slice. Slices between two are interpolated, unless far apart."""
        slices = sorted(sections)
        levels, step = self.levels[slices], self.grid_levels[1] - self.grid_levels[0]
        gaps = np.diff(levels)
        near = np.pad(gaps * (gaps < THICKEST_SLICE_MM), 1)
        # Slices may be thicker in places, or only every few of them drawn: then the gap is like the one beside it.
        joined = (gaps < np.maximum(1.5 * step, 1.2 * np.maximum(near[:-2], near[2:]))) & (near[1:-1] > 0)
        joined |= self.is_whole_scan & (np.diff(slices) == 1)
        halves = np.pad(gaps * joined / 2, 1)
        reach = np.maximum(step / 2, np.maximum(halves[:-1], halves[1:])) - 0.01 * step  # beyond an end
        own, grid_levels, pieces = [sections[index] for index in slices], self.grid_levels, []
        for index in range(*np.searchsorted(grid_levels, [levels[0] - reach[0], levels[-1] + reach[-1]])):
            place = np.interp(grid_levels[index], levels, np.arange(len(levels)))
            below, nearest = int(place), round(place)
            if abs(place - nearest) > 0.1 and joined[below]:
                corner, pixels = _between(own[below], own[below + 1], place - below)
                pieces.append(((index, *corner[1:]), pixels))
            elif abs(grid_levels[index] - levels[nearest]) < reach[nearest]:
                pieces.append(((index, *own[nearest][0][1:]), own[nearest][1]))
        return assembled(self.grid, pieces).cropped() if pieces else None


def _between(first: Piece, second: Piece, share: float) -> Piece:
    """The section whose outline lies this share of the way from one to the other."""
    low = np.minimum(first[0], second[0]) - [0, 1, 1]
    high = np.maximum(*(np.add(corner, pixels.shape) for corner, pixels in (first, second))) + np.array([0, 1, 1])
    depth = 0.0
    for (corner, pixels), weight in ((first, 1 - share), (second, share)):
        inside = np.pad(pixels, np.column_stack([corner - low, high - corner - pixels.shape]))[0]
        depth += weight * (ndimage.distance_transform_edt(inside) - ndimage.distance_transform_edt(~inside))
    # Many pixels tie at a depth of zero: a little smoothing ranks them, and the area decides how many are in.
    ranked = ndimage.gaussian_filter(depth, 0.5)[None, 1:-1, 1:-1]
    area = (1 - share) * first[1].sum() + share * second[1].sum()
    return low + np.array([0, 1, 1]), ranked >= np.quantile(ranked, 1 - area / ranked.size)
