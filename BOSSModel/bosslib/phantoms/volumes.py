"""Giving each structure of a label map the volume of its mesh, since an organ's dose is its energy over its mass.

A narrow structure misses that by several percent: through where the voxel centres happen to fall, or because a
neighbour overlaps it. Its surface is then moved in or out evenly, against the flesh alone.
"""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from bosslib.geometry.arrays import Ints
from bosslib.geometry.contacts import heights_above
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.runs import runs_of
from bosslib.geometry.transforms import transformed
from bosslib.geometry.volume import Volume
from bosslib.phantoms.voxels import LABELS, PAINTING_ORDER, VALUES

TOLERATED = 0.01  # of a structure's volume
REACH_MM = 6.0  # how far a structure may grow, or one voxel if that is more


def voxel_counts(labels: Volume) -> Ints:
    """Of each value."""
    values, bounds = runs_of(labels.voxels)
    return np.bincount(values, np.diff(bounds), len(LABELS) + 1).astype(int)


def restore_volumes(labels: Volume, meshes: Mapping[str, Mesh]) -> None:
    """In place. The grid must hold the whole of every mesh."""
    counts, grid = voxel_counts(labels), labels.grid
    layers = max(1, int(REACH_MM / grid.spacing.min() + 1e-6))
    for name in sorted(meshes.keys() - {"skin"}, key=PAINTING_ORDER.index, reverse=True):
        mesh, value = meshes[name], VALUES[name]
        lacking = round(mesh.volume_ml / grid.voxel_ml) - counts[value]
        if abs(lacking) <= TOLERATED * counts[value]:
            continue
        index = grid.index(mesh.points).astype(int)
        lows, highs = (index.min(axis=0) - layers - 1).clip(0), index.max(axis=0) + layers + 3
        part = labels.part([slice(low, high) for low, high in zip(lows, highs, strict=True)])
        own = part.voxels == value
        if lacking > 0:
            free = (part.voxels == VALUES["skin"]) & ~ndimage.binary_dilation(part.voxels == 0)
            border = np.argwhere(ndimage.binary_dilation(own, iterations=layers, mask=free) & free)
        else:
            border = np.argwhere(own & ~ndimage.binary_erosion(own))
        heights = heights_above(mesh, transformed(border, part.grid.index_to_ras))[0]
        chosen = border[np.argsort(heights * np.sign(lacking))[: abs(lacking)]]
        part.voxels[tuple(chosen.T)] = value if lacking > 0 else VALUES["skin"]
