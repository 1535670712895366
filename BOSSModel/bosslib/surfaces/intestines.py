"""The rectum and the bowel's envelope, which segmenters do not label as such."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from bosslib.geometry.arrays import Floats, length
from bosslib.geometry.rasters import closed, dilated
from bosslib.geometry.transforms import transformed
from bosslib.geometry.volume import Volume, box_in

ENVELOPE_SPACING_MM = 4.5
ENVELOPE_GAP_MM = 30.0  # radius of the ball that closes the loops
RECTUM_LENGTH_MM = 95.0  # in a straight line from its lower end


def rectum_in(colon: Volume, masks: Mapping[str, Volume]) -> Volume | None:
    """The lower end of a colon label, if that reaches the floor of a pelvis in view."""
    if not {"hip_left", "hip_right", "sacrum"} <= masks.keys():
        return None
    left, right, sacrum = (_points(masks[name], 2) for name in ("hip_left", "hip_right", "sacrum"))
    hips, across = np.concatenate([left, right]), left.mean(axis=0) - right.mean(axis=0)
    # The ischial tuberosities: of the hips' points near the midline, those farthest from the top of the sacrum.
    down = _long_axis(hips - np.outer(hips @ across, across) / (across @ across))
    down *= np.sign(down @ (hips.mean(axis=0) - sacrum.mean(axis=0)))
    if np.ptp(hips @ down) < 120:
        return None
    floor = hips[hips @ down > (hips @ down).max() - 25].mean(axis=0)
    points = _points(colon, 1)
    to_floor = length(points - floor)
    if to_floor.min() > 55:
        return None
    end = points[to_floor.argmin()]
    near = points[length(points - end) < RECTUM_LENGTH_MM]
    grid = colon.grid.around(near)
    low = np.zeros(grid.shape, bool)
    low[tuple(np.rint(grid.index(near)).astype(int).T)] = True
    pieces = ndimage.label(low)[0]
    return Volume(pieces == pieces[tuple(np.rint(grid.index(end)).astype(int))], grid).cropped()


def envelope(intestines: Volume, rectum: Volume | None, others: list[Volume]) -> Volume | None:
    """One smooth mask around the loops, which keeps out of the other structures."""
    steps = np.maximum(1, np.rint(ENVELOPE_SPACING_MM / intestines.grid.spacing)).astype(int)
    loops = intestines.voxels.copy()
    if rectum:
        loops[box_in(intestines.grid, rectum.grid)] &= ~rectum.voxels
    coarse = Volume(loops, intestines.grid).part([slice(None, None, step) for step in steps])
    if not coarse.voxels.any():
        return None
    hull = closed(coarse, ENVELOPE_GAP_MM).padded(1)
    filled = np.argwhere(hull.voxels)
    places = np.rint(intestines.grid.index(transformed(filled, hull.grid.index_to_ras))).astype(int)
    taken = np.zeros(intestines.voxels.shape, bool)
    for other in others:
        _paint(taken, box_in(intestines.grid, other.grid), other.voxels)
    hull.voxels[tuple(filled[taken[tuple(places.T)]].T)] = False
    return dilated(dilated(hull, -ENVELOPE_SPACING_MM * 1.1), ENVELOPE_SPACING_MM * 1.1).cropped()


def _paint(canvas: np.ndarray, box: tuple[slice, ...], mask: np.ndarray) -> None:
    """Add a mask whose box may reach beyond the canvas."""
    inside = tuple(slice(*np.clip([s.start, s.stop], 0, size)) for s, size in zip(box, canvas.shape, strict=True))
    if canvas[inside].size:
        canvas[inside] |= mask[
            tuple(slice(i.start - s.start, i.stop - s.start) for i, s in zip(inside, box, strict=True))
        ]


def _points(mask: Volume, step: int) -> Floats:
    sparse = mask.part([slice(None, None, step)] * 3)
    return transformed(np.argwhere(sparse.voxels), sparse.grid.index_to_ras)


def _long_axis(points: Floats) -> Floats:
    return np.linalg.eigh(np.cov(points.T))[1][:, -1]
