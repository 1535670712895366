"""Which voxels of a scan's grid were measured. The others are padding, around a round or a tilted field of view."""

import numpy as np

from bosslib.geometry.arrays import Bools
from bosslib.geometry.volume import Grid, Volume
from bosslib.surfaces.field_of_view import FieldOfView

ROUNDING_MM = 0.01


def in_view(view: FieldOfView, grid: Grid) -> Bools:
    """The voxels whose centres lie within a view. That is convex, so each row of voxels enters and leaves it once."""
    rows = np.stack([*np.indices(grid.shape[:2]), np.zeros(grid.shape[:2]), np.ones(grid.shape[:2])], axis=-1)
    starts, step = rows @ grid.index_to_ras.T, grid.index_to_ras[:, 2]
    depths, slopes = starts @ view.planes.T + ROUNDING_MM, view.planes @ step
    crossings = -depths / np.where(slopes == 0, 1e-12, slopes)
    first = crossings[..., slopes >= 0].max(axis=-1, initial=0)
    last = crossings[..., slopes < 0].min(axis=-1, initial=grid.shape[2])
    if view.circle:
        offsets, way = starts @ view.ras_to_scan[1:3].T - view.circle[:2], view.ras_to_scan[1:3] @ step
        speed = float(way @ way) + 1e-12
        nearest = -offsets @ way / speed
        reach = nearest**2 - (np.square(offsets).sum(axis=-1) - view.circle[2] ** 2) / speed
        half = np.sign(reach) * np.sqrt(np.abs(reach))
        first, last = np.maximum(first, nearest - half), np.minimum(last, nearest + half)
    along = np.arange(grid.shape[2])
    return (along >= first[..., None]) & (along <= last[..., None])


def measured_in(ct: Volume, view: FieldOfView) -> Volume:
    """All of a CT but its padding. The view keeps a voxel or two short of that, so the values settle its rim."""
    measured = in_view(view, ct.grid)
    if not measured.all():
        values, counts = np.unique(ct.voxels[~measured][::7], return_counts=True)
        measured |= ct.voxels != values[counts.argmax()]
    return Volume(measured, ct.grid)
