"""What is taken from the scene's nodes at once, and made into a case later, when nobody waits for it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform
from vtkmodules.vtkFiltersHybrid import vtkGridTransform
from vtkmodules.vtkImagingCore import vtkImageReslice

from bosslib.errors import InputError
from bosslib.files.cases import in_hu
from bosslib.files.mesh_frames import placed_meshes
from bosslib.files.meshes import StoredMesh, read_stored_mesh
from bosslib.files.scene_content import Layer
from bosslib.geometry.arrays import Floats
from bosslib.geometry.polydata import filtered
from bosslib.geometry.transforms import FLIP_RAS_LPS
from bosslib.geometry.volume import Grid, Volume, union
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
    extents: Mapping[str, Grid] = field(default_factory=dict)  # of the labels that came on a smaller grid, in the world
    mesh_files: Mapping[str, Path] = field(default_factory=dict)  # of the models that Slicer has read as LPS

    def case(self) -> Case:
        ct, given = self.rest.ct, self.rest.segmentation
        if ct:  # floats are mended in place, and these are the node's own
            own = Volume(ct.voxels.copy(), ct.grid) if ct.voxels.dtype.kind == "f" else ct
            ct = in_hu(self.ct_name, own)
        if ct and self.ct_warp:
            ct = _resampled(ct, self.ct_warp.grid, self.ct_warp, AIR_HU)
        if not self.layers:
            return replace(self.rest, segmentation=self._meshes(ct) if self.mesh_files else given, ct=ct)
        grid = self.warp.grid if self.warp else spanning(self.layers, self.scan)
        parts = defaultdict(list)
        for voxels, labels in self.layers:
            if self.warp or not grid.aligned_with(voxels.grid):
                voxels = _resampled(voxels, grid, self.warp)
            if voxels.voxels.dtype.kind == "f":
                voxels = Volume(np.rint(voxels.voxels).astype(np.int32), voxels.grid)
            masks = Segmentation.from_label_map(voxels, labels).masks
            for label in masks.keys() & labels.values():
                parts[label].append(masks[label])
        masks = {label: union(parts[label]) for label in given.empty if label in parts}
        empty = tuple(label for label in given.empty if label not in masks)
        to_index = np.linalg.inv(grid.index_to_ras)
        extents = {label: Grid(own.shape, to_index @ own.index_to_ras) for label, own in self.extents.items()}
        found = replace(given, masks=masks, grid=grid, empty=empty)
        found = replace(found, extents=extents) if self.scan else found.with_margins()
        return replace(self.rest, segmentation=found, ct=ct)

    def _meshes(self, ct: Volume | None) -> Segmentation:
        """Slicer takes a file that does not say its frame for LPS, and keeps no note of that."""
        given = self.rest.segmentation
        untagged = {label for label, path in self.mesh_files.items() if not read_stored_mesh(path).frame}
        stored = {
            label: StoredMesh(mesh.transformed(FLIP_RAS_LPS), None) if label in untagged else StoredMesh(mesh, "RAS")
            for label, mesh in given.meshes.items()
        }
        folder = next(iter(self.mesh_files.values())).parent
        return replace(placed_meshes(folder, stored, self.rest.corrections.mesh_frame, ct), empty=given.empty)


def spanning(layers: Sequence[Layer], scan: Grid | None) -> Grid:
    """The scan's grid, grown to hold the layers, and as fine as they are."""
    grids = [layer.voxels.grid for layer in layers]
    if not all(np.isfinite(grid.index_to_ras).all() and grid.voxel_ml for grid in (*grids, scan) if grid):
        raise InputError("The segmentation has no valid position or spacing. Export it again from the original.")
    finest = min(grids, key=lambda grid: grid.voxel_ml)
    lattice = scan if scan and scan.voxel_ml < 1.5 * finest.voxel_ml else finest
    return lattice.around(np.concatenate([grid.corners for grid in (scan or finest, *grids)]))


def _resampled(volume: Volume, grid: Grid, warp: Warp | None, outside: float | None = None) -> Volume:
    """Interpolated if the value outside is given; labels are not."""
    back = vtkGeneralTransform()  # from the new voxels to the old
    back.PostMultiply()
    back.Concatenate(grid.ijk_to_ras.ravel())
    if warp:
        shifts, shift = _image(warp.shifts), vtkGridTransform()
        shifts.SetOrigin(warp.lattice.index_to_ras[:3, 3])
        shifts.SetSpacing(warp.lattice.spacing[::-1])
        shift.SetDisplacementGridData(shifts)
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
