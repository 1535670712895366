"""Cases as a shorter or a narrower scan would have shown them, for tests and benchmarks of completion."""

from dataclasses import replace

import numpy as np

from bosslib.geometry.transforms import transformed
from bosslib.geometry.volume import Volume, box_in
from bosslib.surfaces.field_of_view import FieldOfView

PADDING_HU = -3024


def cropped(case, view):
    """With grids that end where the view does, and with padding in their corners."""

    def box_of(grid):
        inside = within(view, grid)
        return Volume(inside, grid).cropped()

    old = case.segmentation
    shown, masks = box_of(old.grid), {}
    whole = np.zeros(old.grid.shape, bool)
    whole[box_in(old.grid, shown.grid)] = shown.voxels
    for name, mask in old.masks.items():
        if left := Volume(mask.voxels & whole[box_in(old.grid, mask.grid)], mask.grid).cropped():
            masks[name] = left
    empty = (*old.empty, *(name for name in old.masks if name not in masks))
    case = replace(case, segmentation=replace(old, masks=masks, grid=shown.grid, empty=empty))
    if not case.ct:
        return case
    shown = box_of(case.ct.grid)
    voxels = np.where(shown.voxels, case.ct.part(box_in(case.ct.grid, shown.grid)).voxels, PADDING_HU)
    return replace(case, ct=Volume(voxels, shown.grid))


def within(view, grid):
    """The voxels whose centres the view holds, point by point."""
    places = transformed(np.argwhere(np.ones((1, *grid.shape[1:]), bool)), grid.index_to_ras)
    slices = [view.depth(places + number * grid.index_to_ras[:3, 0]) > 0 for number in range(grid.shape[0])]
    return np.reshape(slices, grid.shape)


def shorter(grid, points, share, end):
    """The view of the `upper` or `lower` share of the slices that hold the (n, 3) points. It ends between two."""
    to_index, slices = np.linalg.inv(grid.index_to_ras), grid.index(points)[:, 0]
    sign = np.sign(grid.index_to_ras[2, 0]) * (1 if end == "upper" else -1)
    cut = np.floor(np.interp(share if sign < 0 else 1 - share, (0, 1), (slices.min(), slices.max()))) + 0.5
    plane = sign * grid.spacing[0] * (to_index[0] - [0, 0, 0, cut])
    return replace(FieldOfView.of_grid(grid), planes=plane[None])


def narrower(grid, points, share):
    """The round view that is this share as wide as the (n, 3) points, and centred on them."""
    view = FieldOfView.of_grid(grid)
    low, high = np.percentile(transformed(points, view.ras_to_scan)[:, 1:], (0.5, 99.5), axis=0)
    return replace(view, planes=np.empty((0, 4)), circle=(*(low + high) / 2, share * (high - low).max() / 2))
