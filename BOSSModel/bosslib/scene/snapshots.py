"""What is taken from the scene's nodes at once, and made into a case later, when nobody waits for it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform
from vtkmodules.vtkFiltersHybrid import vtkGridTransform
from vtkmodules.vtkImagingCore import vtkImageReslice

from bosslib.errors import InputError
from bosslib.files.cases import in_hu
from bosslib.files.scene_content import Layer
from bosslib.geometry.arrays import Floats
from bosslib.geometry.polydata import filtered
from bosslib.geometry.transforms import transformed
from bosslib.geometry.volume import Grid, Volume, box_in, union
from bosslib.surfaces.segmentation import Case, Segmentation

AIR_HU = -1000


class Warp(NamedTuple):
    """A non-linear parent transform, sampled."""

    grid: Grid  # in the world, around the warped node
    shifts: Floats  # (k, j, i, 3) mm from each point of `lattice` back to where it came from
    lattice: Grid  # along R, A and S


@dataclass(frozen=True, eq=False)
class Snapshot:
    rest: Case  # with every label still among the empty ones, and with a CT that is not yet warped
    layers: Sequence[Layer] = ()
    scan: Grid | None = None  # the segmentation's reference geometry
    warp: Warp | None = None
    ct_warp: Warp | None = None
    ct_name: str = ""

    def case(self) -> Case:
        ct, given = self.rest.ct, self.rest.segmentation
        if ct:  # floats are mended in place, and these are the node's own
            own = Volume(ct.voxels.copy(), ct.grid) if ct.voxels.dtype.kind == "f" else ct
            ct = in_hu(self.ct_name, own)
        if ct and self.ct_warp:
            ct = _resampled(ct, self.ct_warp.grid, self.ct_warp, AIR_HU)
        if not self.layers:
            return replace(self.rest, ct=ct)
        grid = self.warp.grid if self.warp else spanning(self.layers, self.scan)
        parts = defaultdict(list)
        for voxels, labels in self.layers:
            if self.warp or not _aligned(voxels.grid, grid):
                voxels = _resampled(voxels, grid, self.warp)
            if voxels.voxels.dtype.kind == "f":
                voxels = Volume(np.rint(voxels.voxels).astype(np.int32), voxels.grid)
            masks = Segmentation.from_label_map(voxels, labels).masks
            for label in masks.keys() & labels.values():
                parts[label].append(masks[label])
        masks = {label: union(parts[label]) for label in given.empty if label in parts}
        empty = tuple(label for label in given.empty if label not in masks)
        found = Segmentation(masks, grid, empty=empty)
        return replace(self.rest, segmentation=found if self.scan else found.with_margins(), ct=ct)


def spanning(layers: Sequence[Layer], scan: Grid | None) -> Grid:
    """The scan's grid, grown to hold the layers, and as fine as they are."""
    grids = [layer.voxels.grid for layer in layers]
    finest = min(grids, key=lambda grid: grid.voxel_ml)
    if not all(np.isfinite(grid.index_to_ras).all() and grid.voxel_ml for grid in (*grids, scan or finest)):
        raise InputError("The segmentation has no valid position or spacing. Export it again from the original.")
    lattice = scan if scan and scan.voxel_ml < 1.5 * finest.voxel_ml else finest
    return around(lattice, np.concatenate([corners(grid) for grid in (scan or finest, *grids)]))


def corners(grid: Grid) -> Floats:
    """(8, 3) RAS mm: the centres of its outermost voxels."""
    return transformed(np.array(list(product((0, 1), repeat=3))) * np.subtract(grid.shape, 1), grid.index_to_ras)


def around(lattice: Grid, points: Floats) -> Grid:
    """The part of a grid, continued as far as need be, that holds (n, 3) RAS points."""
    index = np.rint(lattice.index(points)).astype(int)
    low, high = index.min(axis=0), index.max(axis=0)
    return lattice.part(low, high - low + 1)


def _aligned(part: Grid, grid: Grid) -> bool:
    same = grid.part(np.array([each.start for each in box_in(grid, part)]), part.shape)
    return bool(np.abs(grid.index(corners(part)) - grid.index(corners(same))).max() < 0.01)


def _resampled(volume: Volume, grid: Grid, warp: Warp | None, outside: float | None = None) -> Volume:
    """Interpolated if the value outside is given; labels are not."""
    back = vtkGeneralTransform()  # from the new voxels to the old
    back.PostMultiply()
    back.Concatenate(grid.ijk_to_ras.ravel())
    if warp:
        field, shift = _image(warp.shifts), vtkGridTransform()
        field.SetOrigin(warp.lattice.index_to_ras[:3, 3])
        field.SetSpacing(warp.lattice.spacing[::-1])
        shift.SetDisplacementGridData(field)
        back.Concatenate(shift)
    back.Concatenate(np.linalg.inv(volume.grid.ijk_to_ras).ravel())
    reslice = vtkImageReslice()
    reslice.SetResliceTransform(back)
    reslice.SetOutputOrigin(0, 0, 0)
    reslice.SetOutputSpacing(1, 1, 1)
    reslice.SetOutputExtent([bound for size in grid.shape[::-1] for bound in (0, size - 1)])
    reslice.SetInterpolate(outside is not None)
    reslice.SetBackgroundLevel(outside or 0)
    return Volume(
        vtk_to_numpy(filtered(reslice, _image(volume.voxels)).GetPointData().GetScalars()).reshape(grid.shape), grid
    )


def _image(voxels: np.ndarray) -> Any:
    image = vtkImageData()
    image.SetDimensions(voxels.shape[2::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(voxels.reshape(-1, *voxels.shape[3:])))
    return image
