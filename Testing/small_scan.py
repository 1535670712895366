"""A small synthetic scan of four ellipsoids, on any grid. Volumes are indexed [k, j, i]."""

import numpy as np

from bosslib.geometry.transforms import affine, transformed
from bosslib.geometry.volume import Grid, Volume

ORGANS = {  # ellipsoids: TotalSegmentator's value, RAS centre and radii in mm, HU, SNOMED code and side
    "kidney_left": (3, (-62, -30, -70), (28, 25, 52), 40, "64033007", "7771000"),
    "liver": (5, (55, 18, -15), (68, 58, 66), 60, "10200004", ""),
    "lung_lower_lobe_left": (11, (-68, -8, 62), (46, 58, 62), -800, "90572001", "7771000"),
    "vertebrae_L1": (31, (0, -52, -60), (25, 27, 19), 400, "66794005", ""),
}
NAMES = {value: name for name, (value, *_) in ORGANS.items()}
GRID = Grid.from_ijk((57, 55, 73), affine(np.diag([-4.2, -3.8, 5.0]), np.array([151.0, 103, -141])))
UNEVEN_GRID = GRID.part(np.zeros(3), (113, *GRID.shape[1:]), np.array([0.5, 1, 1]))
UNEVEN_SLICES = [*range(0, 40, 2), *range(40, 70), *range(70, 113, 2)]


def labels_at(points):
    labels = np.zeros(points.shape[:-1], np.uint8)
    for value, centre, radii, *_ in ORGANS.values():
        labels[np.linalg.norm((points - centre) / radii, axis=-1) < 1] = value
    return labels


def ct_at(points):
    ct = np.where(np.linalg.norm(points[..., :2] / (140, 94), axis=-1) < 1, -90, -1000).astype(np.int16)
    labels = labels_at(points)
    for value, _, _, hounsfield, *_ in ORGANS.values():
        ct[labels == value] = hounsfield
    return ct + np.random.default_rng(0).integers(-9, 10, ct.shape, np.int16)


def places(grid):
    return transformed(np.moveaxis(np.indices(grid.shape), 0, -1), grid.index_to_ras)


def label_map(grid=GRID):
    return Volume(labels_at(places(grid)), grid)


def ct(grid=GRID):
    return Volume(ct_at(places(grid)), grid)


def masks(grid=GRID):
    labels = label_map(grid).voxels
    return {name: Volume((labels == value).astype(np.uint8), grid) for value, name in NAMES.items()}


def restored(volume, order=(2, 0, 1), signs=(-1, 1, -1)):
    """The same voxels in the same places, with their axes in another order and direction."""
    voxels = volume.voxels.transpose(order)[:: signs[0], :: signs[1], :: signs[2]]
    turned = Grid(voxels.shape, volume.grid.index_to_ras[:, [*order, 3]])
    corner = np.where(np.less(signs, 0), np.subtract(voxels.shape, 1), 0)
    return Volume(voxels, turned.part(corner, voxels.shape, np.array(signs)))


def tilted(grid=GRID, degrees=15):
    """As under a tilted gantry: the slices lean, and the table moves straight on."""
    matrix, angle = grid.index_to_ras.copy(), np.radians(degrees)
    matrix[1:3, 1] = matrix[1, 1] * np.array([np.cos(angle), np.sin(angle)])
    matrix[2, 3] -= matrix[2, 1] * grid.shape[1] / 2
    return Grid(grid.shape, matrix)


def ellipses(step=1):
    """The organs' exact outlines, in every so many of the slices."""
    turns = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    circle, heights = np.column_stack([np.cos(turns), np.sin(turns)]), places(GRID)[::step, 0, 0, 2]
    return {
        name: [
            np.column_stack([centre[:2] + circle * radii[:2] * np.sqrt(1 - share**2), np.full(len(circle), height)])
            for height in heights
            if abs(share := (height - centre[2]) / radii[2]) < 1
        ]
        for name, (_, centre, radii, *_) in ORGANS.items()
    }
