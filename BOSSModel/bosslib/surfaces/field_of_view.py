"""The part of space that a scan shows. A surface that leaves it is cut there."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from bosslib.geometry.arrays import Bools, Floats, length
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.transforms import transformed
from bosslib.geometry.volume import Grid, Volume, box_in

ENDING_TOGETHER = 3  # this many structures do not end in the same slice by chance
PADDING_HU = -1024  # scanners fill the corners outside the reconstruction circle with this or less


@dataclass(frozen=True, eq=False)
class FieldOfView:
    """A box, and perhaps a cylinder along its first axis."""

    ras_to_box: Floats  # (4, 4), to mm along the box's axes
    low: Floats  # (3,) mm, infinite where the box is open
    high: Floats
    voxel_ml: float = np.inf  # of the scan; infinite for meshes
    circle: tuple[float, float, float] | None = None  # centre on the second and third axes, and radius, in mm

    @classmethod
    def everywhere(cls) -> FieldOfView:
        return cls(np.eye(4), np.full(3, -np.inf), np.full(3, np.inf))

    @classmethod
    def of_grid(cls, grid: Grid) -> FieldOfView:
        """From the first voxel centre to the last."""
        ras_to_box = np.diag([*grid.spacing, 1]) @ np.linalg.inv(grid.index_to_ras)
        return cls(ras_to_box, np.zeros(3), (np.array(grid.shape) - 1) * grid.spacing, grid.voxel_ml)

    def depth(self, points: Floats) -> Floats:
        """(n,) mm by which (n, 3) RAS points lie within; negative outside."""
        local = transformed(points, self.ras_to_box)
        margins = np.minimum(local - self.low, self.high - local)
        depth = np.minimum(np.minimum(margins[:, 0], margins[:, 1]), margins[:, 2])
        if self.circle:
            depth = np.minimum(depth, self.circle[2] - length(local[:, 1:] - self.circle[:2]))
        return depth

    def cuts(self, points: Floats) -> Bools:
        """(n,) which points of a surface lie on a cut face, or on the edge that smoothing rounds off."""
        return self.depth(points) < 0.3


def view_of_masks(grid: Grid, masks: Sequence[Volume]) -> FieldOfView:
    """The grid, drawn in wherever the labels show that the scan ended before it."""
    view = FieldOfView.of_grid(grid)
    boxes = np.array([[(s.start, s.stop - 1) for s in box_in(grid, mask.grid)] for mask in masks])  # (n, axis, end)
    bounds = np.column_stack([view.low, view.high])
    for axis in range(3):
        for end, outermost in enumerate((boxes[:, axis, 0].min(), boxes[:, axis, 1].max())):
            ending = [mask for mask, box in zip(masks, boxes, strict=True) if abs(box[axis, end] - outermost) <= 1]
            flat = sum(_ends_flat(mask, axis, end) for mask in ending)
            if flat >= min(2, len(masks)) or (flat and len(ending) >= ENDING_TOGETHER):
                bounds[axis, end] = outermost * grid.spacing[axis]
    return replace(view, low=bounds[:, 0], high=bounds[:, 1])


def _ends_flat(mask: Volume, axis: int, end: int) -> bool:
    """Whether the last slice is nearly as large as the one 6 mm before it, as no rounded end is."""
    slices = np.moveaxis(mask.voxels, axis, 0)[:: -1 if end else 1]
    inner = min(max(2, round(6 / mask.grid.spacing[axis])), len(slices) - 1)
    last = np.count_nonzero(slices[0])
    return bool(last * mask.grid.voxel_ml * 1000 / mask.grid.spacing[axis] > 40 and last > 0.7 * slices[inner].sum())


def view_of_meshes(meshes: Collection[Mesh]) -> FieldOfView:
    """Open, except where the meshes end in flat caps on one axial, coronal or sagittal plane."""
    points = np.concatenate([mesh.points for mesh in meshes])
    bounds = np.column_stack([np.full(3, -np.inf), np.full(3, np.inf)])
    for axis in range(3):
        for end, (sign, outermost) in enumerate(((1, points[:, axis].min()), (-1, points[:, axis].max()))):
            caps = [
                np.abs(
                    mesh.face_vectors[(np.abs(mesh.points[:, axis] - outermost) < 0.2)[mesh.faces].all(axis=1), axis]
                )
                for mesh in meshes
            ]
            areas = np.array([cap.sum() for cap in caps])
            if np.count_nonzero(areas > 40) >= 2 or areas.max() > 2500:
                bounds[axis, end] = outermost + sign * 0.7
    return FieldOfView(np.eye(4), bounds[:, 0], bounds[:, 1])


def within_ct(view: FieldOfView, ct: Volume) -> FieldOfView:
    """The view, less what lies outside the CT's reconstruction circle."""
    step = max(1, len(ct.voxels) // 16)
    slices = ct.voxels[::step]
    padding = (slices.max(axis=0) <= PADDING_HU) & (slices.max(axis=0) == slices.min(axis=0))
    rim = np.argwhere(ndimage.binary_dilation(padding) & ~padding)
    if len(rim) < 50:
        return view
    middle = np.column_stack([np.full(len(rim), len(ct.voxels) / 2), rim])
    return with_circle_through(view, transformed(middle, ct.grid.index_to_ras), float(ct.grid.spacing[1:].max()))


def with_circle_through(view: FieldOfView, points: Floats, tolerance_mm: float) -> FieldOfView:
    """The view within the circle through these (n, 3) RAS points; unchanged if they lie on none."""
    flat = transformed(points, view.ras_to_box)[:, 1:]
    centre = np.linalg.lstsq(np.column_stack([2 * flat, np.ones(len(flat))]), (flat**2).sum(axis=1), rcond=None)[0][:2]
    radii = length(flat - centre)
    if radii.std() > tolerance_mm:
        return view
    return replace(view, circle=(centre[0], centre[1], float(radii.mean()) - 1.5 * tolerance_mm))
