"""An image whose header has been read and checked, and the limits on what a header may claim."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bosslib.errors import InputError
from bosslib.geometry.volume import Grid

LARGEST_SCAN = (1024, 1024, 3000)  # or as many voxels in another shape
LONGEST_SIDE = 8192
BEST_COMPRESSION = 1032  # deflate cannot do better
SLAB_BYTES = 1 << 20  # small enough to stay in the processor's cache

Slabs = Iterator[tuple[int, np.ndarray]]
"""A few slices at a time, each with the index of the first. Slices of nothing but zeros may be left out."""


@dataclass(frozen=True, eq=False)
class StoredImage:
    path: Path
    grid: Grid
    dtype: np.dtype
    layers: Sequence[Callable[[], Slabs]]  # each reads one of its volumes
    fields: Mapping[str, str] = field(default_factory=dict)  # what else the header holds

    def __post_init__(self) -> None:
        check_grid(self.path, self.grid)

    def slabs(self) -> Slabs:
        if len(self.layers) > 1:
            raise InputError(
                f"{self.path} holds {len(self.layers)} volumes. Save the one that you mean as a 3D image, "
                "or overlapping segments as a .seg.nrrd."
            )
        return self.layers[0]()


def slices_per_slab(shape: Sequence[int], dtype: np.dtype) -> int:
    return max(1, SLAB_BYTES // (shape[1] * shape[2] * dtype.itemsize))


def check_size(path: Path, shape: Sequence[int]) -> None:
    """To be called before memory is taken for an array of this shape."""
    if max(shape) > LONGEST_SIDE or math.prod(map(int, shape)) > math.prod(LARGEST_SCAN):
        claimed, largest = (" x ".join(map(str, sizes)) for sizes in (shape[::-1], LARGEST_SCAN))
        raise InputError(
            f"{path} claims {claimed} voxels. BOSS takes as many as {largest}, and {LONGEST_SIDE} along a side. "
            "Crop or resample it; if it is not so large, export it again."
        )


def check_grid(path: Path, grid: Grid) -> None:
    check_size(path, grid.shape)
    # Axes that nearly lie in one plane come from a damaged header, not from a gantry's tilt.
    if not np.isfinite(grid.index_to_ras).all() or not 1000 * grid.voxel_ml > 0.1 * grid.spacing.prod():
        raise InputError(f"{path} has no valid position or spacing in its header. Export it again from the original.")


def utf8_name(path: Path) -> str:
    """For ITK and VTK, which take any path as UTF-8. SimpleITK aborts the process on one that is not."""
    if os.fsencode(path) != str(path).encode(errors="replace"):
        raise InputError(f"The accents in the path {path} are not UTF-8, as from an old zip file. Rename it.")
    return str(path)


def cut_short(path: Path, kind: str) -> InputError:
    return InputError(f"{path} is empty, cut short or no {kind}. Copy or export it again.")
