"""Synthetic bodies with known vertices, and scans of them, for tests and benchmarks."""

from dataclasses import replace

import numpy as np

from bosslib.geometry.rasters import contour
from bosslib.geometry.transforms import transformed
from bosslib.geometry.volume import Grid, Volume
from bosslib.phantoms.voxels import LABELS, label_map
from bosslib.surfaces.segmentation import Case, Segmentation


def warped(vertices, seed, amplitude_mm=8.0):
    """Under a smooth warp of space that no shape of the model gives: waves 25 to 60 cm long, and a stretch."""
    random = np.random.default_rng(seed)
    ways = random.standard_normal((12, 3))
    frequencies = 2 * np.pi * ways / np.linalg.norm(ways, axis=1)[:, None] / random.uniform(250, 600, (12, 1))
    waves = np.sin(vertices @ frequencies.T + random.uniform(0, 2 * np.pi, 12)) @ random.standard_normal((12, 3))
    return vertices * random.uniform(0.94, 1.06, 3) + waves * amplitude_mm / np.sqrt(18)


def scanned(meshes, spacing_mm, top=None, bottom=None, names=LABELS):
    """A case with a label map of the meshes, between two heights. `names` maps values of LABELS to label names."""
    points = np.concatenate([mesh.points for mesh in meshes.values()])
    low, high = points.min(axis=0) - 10, points.max(axis=0) + 10
    low[2], high[2] = low[2] if bottom is None else bottom, high[2] if top is None else top
    shown = points[(points[:, 2] > low[2]) & (points[:, 2] < high[2]), :2]
    low[:2], high[:2] = shown.min(axis=0) - 10, shown.max(axis=0) + 10
    labels = label_map(meshes, Grid.covering(low, high, spacing_mm))
    return Case("a synthetic scan", Segmentation.from_label_map(labels, names))


def changed(case, change):
    """The case with each of its volumes changed."""
    old = case.segmentation
    masks = {name: change(mask) for name, mask in old.masks.items()}
    grid = change(Volume(np.broadcast_to(False, old.grid.shape), old.grid)).grid
    return replace(case, segmentation=replace(old, masks=masks, grid=grid), ct=case.ct and change(case.ct))


def moved(case, motion):
    """Under a (4, 4) rigid motion of its header."""
    return changed(case, lambda old: Volume(old.voxels, Grid(old.grid.shape, motion @ old.grid.index_to_ras)))


def stored_otherwise(case):
    """With its array axes in another order, and one of them reversed."""

    def change(old):
        voxels = old.voxels.transpose(2, 0, 1)[::-1]
        turned = Grid(voxels.shape, old.grid.index_to_ras[:, [2, 0, 1, 3]])
        return Volume(voxels, turned.part(np.array([len(voxels) - 1, 0, 0]), voxels.shape, np.array([-1, 1, 1])))

    return changed(case, change)


def vertex_errors(template, body, truth, names):
    """The mean mm between corresponding vertices, over those of these structures that the scan shows."""
    shown = template.within(*names) & np.isfinite(body.residuals)
    return float(np.linalg.norm(body.vertices - truth, axis=1)[shown].mean())


def ball(centre, radius_mm):
    grid = Grid.covering(np.subtract(centre, radius_mm + 4), np.add(centre, radius_mm + 4), 1.7)
    places = transformed(np.argwhere(np.ones(grid.shape)), grid.index_to_ras)
    return contour(Volume((radius_mm + 1 - np.linalg.norm(places - centre, axis=1)).reshape(grid.shape), grid), 1)
