"""A label map and a CT-like image of a body."""

from collections.abc import Mapping

import numpy as np

from bosslib.anatomy.structures import STRUCTURES
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.rasters import voxelised
from bosslib.geometry.volume import Grid, Volume, box_in
from bosslib.parallel import thread_map

LABELS = dict(enumerate(STRUCTURES, 1))
"""The value of each structure in BOSS's own label maps."""

HOUNSFIELD = {"air": -1000, "lung": -780, "soft_tissue": 45, "blood": 60, "cartilage": 120, "bone": 550}
FLESH_HU = -40  # fat and muscle, which the model does not tell apart
_PAINTED_FIRST = ("skin", "bowel", "lung_left", "lung_right")


def label_map(meshes: Mapping[str, Mesh], grid: Grid) -> Volume:
    """Where structures overlap, bone wins over organs, and they over lungs, bowel and the flesh within the skin."""

    def mask_of(name: str) -> Volume | None:
        index = grid.index(meshes[name].points)
        low, high = np.floor(index.min(axis=0)).clip(0), np.minimum(np.ceil(index.max(axis=0)) + 1, grid.shape)
        return voxelised(meshes[name], grid.part(low.astype(int), high - low)) if (high > low).all() else None

    order = [name for name in _PAINTED_FIRST if name in meshes]
    order += sorted(meshes.keys() - set(order), key=lambda name: (STRUCTURES[name].layer == "bone", name))
    labels, values = np.zeros(grid.shape, np.uint8), {name: value for value, name in LABELS.items()}
    for name, mask in zip(order, thread_map(mask_of, order), strict=True):
        if mask:
            labels[box_in(grid, mask.grid)][mask.voxels] = values[name]
    return Volume(labels, grid)


def hounsfield(labels: Volume) -> Volume:
    """One typical CT number for each tissue of a `label_map`."""
    table = [FLESH_HU if name == "skin" else HOUNSFIELD[STRUCTURES[name].tissue] for name in LABELS.values()]
    return Volume(np.array([HOUNSFIELD["air"], *table], np.int16)[labels.voxels], labels.grid)
