"""Voxels as runs along the fastest axis, of which a body has a hundredth as many. Places are flat array indices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components

from bosslib.geometry.arrays import Floats, Ints
from bosslib.geometry.mesh import Mesh, graph
from bosslib.geometry.volume import Grid, Volume


def spanned(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """All the numbers of these ranges, and the range that each belongs to."""
    lengths = stops - starts
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return np.arange(len(owners)) + (stops - lengths.cumsum())[owners], owners


def runs_inside(mesh: Mesh, grid: Grid) -> tuple[Ints, Ints]:
    """The starts and stops of the runs whose voxel centres lie inside a mesh, which must be closed.

    Crossings are counted with their direction, so an arm that is pressed into the trunk leaves no hole.
    """
    depth, height, width = grid.shape
    points = grid.index(mesh.points)
    slices, faces = _planes_between(points[:, 0].take(mesh.faces.T), depth)
    corners = points.take(mesh.faces.take(faces, axis=0), axis=0)
    above = corners[..., 0] >= slices[:, None]
    next_above, rows = above[:, [1, 2, 0]], np.arange(len(faces))
    up, down = (next_above > above).argmax(axis=1), (next_above < above).argmax(axis=1)
    # Each edge is cut from its lower end, so that its two faces agree on the point to the last bit.
    first = _cut(corners[rows, up], corners[rows, (up + 1) % 3], slices)
    last = _cut(corners[rows, (down + 1) % 3], corners[rows, down], slices)

    lines, segments = _planes_between(np.stack([first[:, 0], last[:, 0]]), height)
    first, last = first[segments], last[segments]
    columns = np.ceil(_cut(first, last, lines)[:, 0]).clip(0, width).astype(np.int64)
    places = (slices[segments] * height + lines) * width + columns
    order = places.argsort()
    inside = np.where(last[:, 0] > first[:, 0], 1, -1)[order].cumsum()[:-1] != 0
    return places[order][:-1][inside], places[order][1:][inside]


def filled(mesh: Mesh, grid: Grid) -> Volume:
    """As `rasters.voxelised`, many times as fast, but only for a closed mesh."""
    bounds = np.concatenate([[0], np.column_stack(runs_inside(mesh, grid)).ravel(), [np.prod(grid.shape)]])
    return Volume(np.repeat(np.arange(len(bounds) - 1) % 2 == 1, np.diff(bounds)).reshape(grid.shape), grid)


def _planes_between(ends: Floats, count: int) -> tuple[Ints, Ints]:
    """The whole numbers below `count` that lie above the least of each column, and not above its greatest."""
    low, high = ((np.floor(end) + 1).clip(0, count).astype(np.int64) for end in (ends.min(axis=0), ends.max(axis=0)))
    return spanned(low, high)


def _cut(starts: Floats, ends: Floats, levels: Ints) -> Floats:
    """(n, d - 1): the other coordinates of (n, d) lines where their first one is at these levels."""
    steps = ends - starts
    return starts[:, 1:] + steps[:, 1:] * ((levels - starts[:, 0]) / steps[:, 0])[:, None]


def runs_of(voxels: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The value of each of n runs, and their (n + 1,) bounds."""
    flat = voxels.ravel()
    bounds = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1, [flat.size]])
    return flat[bounds[:-1]], bounds


def looked_up(table: NDArray[Any], labels: NDArray[Any]) -> NDArray[Any]:
    """`table[labels]`, a run at a time."""
    values, bounds = runs_of(labels)
    return np.repeat(table[values], np.diff(bounds)).reshape(labels.shape)


def pockets(voxels: NDArray[Any]) -> Ints:
    """The places of the zeros that are cut off from those around the border, which must all be zeros."""
    values, bounds = runs_of(voxels)
    starts, stops = bounds[:-1][values == 0], bounds[1:][values == 0]
    touching = [
        spanned(stops.searchsorted(starts + step, "right"), starts.searchsorted(stops + step))
        for step in (voxels.shape[2], voxels[0].size)
    ]
    pieces = connected_components(graph(np.hstack(touching).T, len(starts)), directed=False)[1]
    return spanned(starts[pieces != pieces[0]], stops[pieces != pieces[0]])[0]
