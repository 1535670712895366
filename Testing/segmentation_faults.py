"""Known faults, put into a case's labels or its header, for tests and benchmarks."""

from dataclasses import replace

import numpy as np

from bosslib.geometry.transforms import affine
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
