"""Known faults, put into a case's labels or its header, for tests and benchmarks."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from bosslib.geometry.arrays import evenly
from bosslib.geometry.mesh import joined
from bosslib.geometry.transforms import affine, transformed
from bosslib.geometry.volume import Volume, union
from synthetic_bodies import moved


def with_header(case, linear):
    """Under a (3, 3) linear map of space, as a wrong header would have it."""
    matrix, old = affine(np.array(linear, float), np.zeros(3)), case.segmentation
    if old.masks:
        return moved(case, matrix)
    return replace(case, segmentation=replace(old, meshes={n: m.transformed(matrix) for n, m in old.meshes.items()}))


def with_placeholder_spacing(case):
    grid = case.segmentation.grid
    return with_header(case, grid.index_to_ras[:3, :3] / grid.spacing @ np.linalg.inv(grid.index_to_ras[:3, :3]))


def with_labels(case, changes):
    """With these masks or meshes in place of its own. None removes a label, which the segmenter still knows."""
    old = case.segmentation
    kind = "masks" if old.masks else "meshes"
    shapes = {label: shape for label, shape in (getattr(old, kind) | changes).items() if shape is not None}
    empty = tuple(label for label in {*old.empty, *old.labels} if label not in shapes)
    return replace(case, segmentation=replace(old, **{kind: shapes}, empty=empty))


def shapes_of(case):
    return case.segmentation.masks or case.segmentation.meshes


def renumbered(case, series, step):
    """Each label of a series gets the name `step` places on. One that would fall off its end is removed."""
    shapes = {name: shapes_of(case)[name] for name in series if name in shapes_of(case)}
    names = {name: series.index(name) + step for name in shapes}
    return with_labels(
        case, dict.fromkeys(shapes) | {series[at]: shapes[name] for name, at in names.items() if 0 <= at < len(series)}
    )


def merged(case, label, other):
    parts = [shapes_of(case)[label], shapes_of(case)[other]]
    return with_labels(case, {label: union(parts) if case.segmentation.masks else joined(parts), other: None})


def places_in(mask, count=4000):
    """(n, 3) RAS points spread through a mask."""
    index = np.unravel_index(evenly(np.flatnonzero(mask.voxels), count), mask.voxels.shape)
    return transformed(np.transpose(index), mask.grid.index_to_ras)


def with_ball(case, label, centre, radius_mm):
    """A ball is added to a mask, as far as the grid goes."""
    grid = case.segmentation.grid
    middle, reach = grid.index(centre[None])[0], radius_mm / grid.spacing
    low, high = np.floor(middle - reach).clip(0), np.minimum(np.ceil(middle + reach) + 1, grid.shape)
    box = grid.part(low.astype(int), high - low)
    places = transformed(np.argwhere(np.ones(box.shape)), box.index_to_ras)
    ball = Volume((np.linalg.norm(places - centre, axis=1) <= radius_mm).reshape(box.shape), box)
    return with_labels(case, {label: union([case.segmentation.masks[label], ball]).cropped()})


def truncated(case, label, share, from_top):
    """Without the slices at one end of a mask that hold this share of it."""
    mask = case.segmentation.masks[label]
    axis = np.abs(mask.grid.index_to_ras[2, :3]).argmax()
    voxels = mask.voxels.copy()
    slices = np.moveaxis(voxels, axis, 0)[:: -1 if from_top == (mask.grid.index_to_ras[2, axis] > 0) else 1]
    slices[np.cumsum(slices.sum(axis=(1, 2))) <= share * voxels.sum()] = False
    return with_labels(case, {label: Volume(voxels, mask.grid).cropped()})


def shrunk(case, label, share):
    """A mask scaled about its centre to this share of its volume."""
    mask, factor = case.segmentation.masks[label], share ** (-1 / 3)
    centre = mask.grid.index(places_in(mask).mean(axis=0)[None])[0]
    voxels = ndimage.affine_transform(mask.voxels, np.full(3, factor), centre * (1 - factor), order=0)
    return with_labels(case, {label: Volume(voxels, mask.grid).cropped()})


def displaced(case, label, shift):
    """A mask moved by (3,) RAS mm, to the nearest voxel."""
    mask = case.segmentation.masks[label]
    corner = np.rint(mask.grid.index((mask.grid.index_to_ras[:3, 3] + shift)[None])[0]).astype(int)
    return with_labels(case, {label: Volume(mask.voxels, mask.grid.part(corner, mask.grid.shape))})
