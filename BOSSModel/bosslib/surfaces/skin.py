"""The body's outline, from a CT or from a mask of it."""

import numpy as np
from scipy import ndimage

from bosslib.geometry.arrays import Bools
from bosslib.geometry.volume import Volume

SKIN_HU = -400
COARSE_MM = 3.0  # the body is told from the table on a grid this coarse
THINNEST_MM = 6.0  # half the thickness of what counts as body: tables, blankets and cables are thinner
SMALLEST_PIECE_ML = 100.0
SLAB_VOXELS = 1 << 20


def body_in_ct(ct: Volume) -> Volume | None:
    """The solid mask of the patient alone, or None if the CT shows no outline."""
    steps = np.maximum(1, np.rint(COARSE_MM / ct.grid.spacing)).astype(int)
    sparse = ct.part([slice(None, None, step) for step in steps])
    coarse = Volume(sparse.voxels > SKIN_HU, sparse.grid)
    if coarse.voxels.all():  # a crop from within the body
        return None
    ball = _disc(coarse, THINNEST_MM)
    # Fill the lungs only after the opening: before it, a hollow table would fill as well.
    cores = ndimage.binary_erosion(coarse.voxels, ball, border_value=1)
    pieces, count = ndimage.label(cores)
    if not count:
        return None
    sizes = np.bincount(pieces.ravel())[1:] * coarse.grid.voxel_ml
    cores = np.concatenate([[False], sizes >= min(SMALLEST_PIECE_ML, sizes.max())])[pieces]
    near = ndimage.binary_dilation(cores, _disc(coarse, THINNEST_MM + COARSE_MM))
    near |= _bridges(coarse.voxels, near)
    slices, rows, columns = (np.arange(size) // step for size, step in zip(ct.voxels.shape, steps, strict=True))
    body = np.empty(ct.voxels.shape, bool)
    for slab in _slabs(body):
        body[slab] = _filled((ct.voxels[slab] > SKIN_HU) & near[slices[slab]].take(rows, 1).take(columns, 2))
    return Volume(body, ct.grid)


def _bridges(dense: Bools, body: Bools) -> Bools:
    """Thin chest walls, which the opening took away: what lies within the body once its gaps are closed."""
    reach = np.ones((1, 13, 13), bool)
    closed = ndimage.minimum_filter(ndimage.maximum_filter(body, reach.shape), reach.shape)
    return ndimage.maximum_filter(closed & ~body & dense, (1, 3, 3))


def _disc(volume: Volume, radius_mm: float) -> Bools:
    """(1, rows, columns): in the slice alone, since a scan may be one slab thick."""
    spacing = volume.grid.spacing[1:]
    rows, columns = (np.arange(-(radius_mm // step), radius_mm // step + 1) * step for step in spacing - 1e-3)
    return (np.hypot(rows[:, None], columns) <= radius_mm + 0.5)[None]


def solid(mask: Volume) -> Volume:
    """Filled slice by slice, which also closes lungs and gut that the scan's end leaves open."""
    body = np.empty(mask.voxels.shape, bool)
    for slab in _slabs(body):
        body[slab] = _filled(mask.voxels[slab])
    return Volume(body, mask.grid)


def _slabs(voxels: Bools) -> list[slice]:
    """Labelling takes four bytes a voxel, so it is done a few slices at a time."""
    step = max(1, SLAB_VOXELS // voxels[0].size)
    return [slice(first, first + step) for first in range(0, len(voxels), step)]


def _filled(voxels: Bools) -> Bools:
    in_plane = np.zeros((3, 3, 3), bool)
    in_plane[1] = ndimage.generate_binary_structure(2, 1)
    air, count = ndimage.label(~np.pad(voxels, ((0, 0), (1, 1), (1, 1))), in_plane)
    is_body = np.ones(count + 1, bool)
    is_body[air[:, 0, 0]] = False
    return is_body.take(air)[:, 1:-1, 1:-1]
