"""Keeping a body's layers apart: bones out of each other, the bowel out of its neighbours, all within the skin."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from bosslib.geometry.arrays import Bools, Floats, unit
from bosslib.geometry.contacts import encloses, heights_above, spread
from bosslib.geometry.mesh import Mesh, neighbour_mean
from bosslib.model.template import Template
from bosslib.parallel import thread_map

THINNEST_FLESH_MM = 2.5
TOLERATED_MM = 0.3


def pushed_out(
    template: Template,
    vertices: Floats,
    movers: Sequence[str],
    obstacles: Sequence[str],
    held: Bools,
    reach_mm: float = 9.0,
    rounds: int = 3,
) -> Floats:
    """(V, 3) vertices, with those of the movers that lay inside an obstacle on its surface. The (V,) held stay."""
    vertices, moving = vertices.copy(), template.within(*movers) & ~held
    candidates = np.flatnonzero(moving)

    def intruders(name: str) -> tuple[np.ndarray, Floats, np.ndarray]:
        obstacle, span = template.part(vertices, name), template.span(name)
        low, high = obstacle.points.min(axis=0), obstacle.points.max(axis=0)
        level = candidates[(places[:, 2] > low[2]) & (places[:, 2] < high[2])]
        level = level[(level < span.start) | (level >= span.stop)]
        near = level[((vertices[level] > low) & (vertices[level] < high)).all(axis=1)]
        if not len(near):
            return near, np.empty((0, 3)), near
        heights, normals, nearest = heights_above(obstacle, vertices[near], reach_mm)
        inside = heights < -TOLERATED_MM
        shares = np.where(moving[span][nearest[inside]], 0.6, 1.1)  # two that can both give way meet in the middle
        return near[inside], (-shares * heights[inside])[:, None] * normals[inside], near[heights < 2]

    for _ in range(rounds):
        places, pushes = vertices[candidates], np.zeros_like(vertices)
        found = thread_map(intruders, obstacles)
        obstacles = [name for name, (rows, _, _) in zip(obstacles, found, strict=True) if len(rows)]
        if not obstacles:
            break
        for rows, push, _ in found:
            pushes[rows] += push
        vertices += spread(template.ring, pushes, 2) * moving[:, None]
        candidates = np.unique(np.concatenate([close for _, _, close in found]))
    return vertices


def swelling(average: sparse.csr_array, normals: Floats, needed: Floats) -> Floats:
    """(n, 3) mm: a smooth bulge of a surface, at least as high as the (n,) mm needed at each point."""
    heights = needed
    for _ in range(3 + int(min(needed.max(), 30))):
        heights = np.maximum(average @ heights, needed)
    heights = average @ heights
    bulging = np.flatnonzero(heights > 0.02)
    among, outwards = average[bulging][:, bulging], normals[bulging]
    for _ in range(3 + int(min(needed.max(), 30))):
        outwards = among @ outwards + 0.01 * outwards
    moves = np.zeros_like(normals)
    moves[bulging] = heights[bulging, None] * unit(outwards)
    return moves


def within_skin(template: Template, vertices: Floats, held: Bools) -> Floats:
    """(V, 3) vertices with nothing through the skin. It swells, or where it is (V,) held, what is below gives way."""
    vertices, span = vertices.copy(), template.span("skin")
    faces = template.part(vertices, "skin").faces
    average = neighbour_mean(Mesh(vertices[span], faces).half_edges, span.stop - span.start)
    probes = np.flatnonzero(~template.layer("skin"))[::12]
    for attempt in range(8):
        skin = Mesh(vertices[span], faces)
        heights, normals, nearest = heights_above(skin, vertices[probes], 70.0)
        # A measured skin may be thinner than any we would assume.
        wanted = np.where(held[span][nearest], 0.5, THINNEST_FLESH_MM)
        lacking = np.nan_to_num(heights + wanted, nan=-np.inf)
        # The nearest skin may be that of an arm pressed into the trunk, or of a fold.
        doubtful = np.flatnonzero(lacking > TOLERATED_MM)
        lacking[doubtful[encloses(skin, (vertices[probes] + wanted[:, None] * normals)[doubtful])]] = 0
        swells = (lacking > TOLERATED_MM) & ~held[span][nearest]
        yields = (lacking > TOLERATED_MM) & held[span][nearest] & ~held[probes]
        if attempt and not (swells | yields).any():
            break
        needed = np.zeros(len(skin.points))
        np.maximum.at(needed, nearest[swells], lacking[swells])
        vertices[span] += swelling(average, skin.normals, needed) * ~held[span, None]
        if yields.any():
            pushes = np.zeros_like(vertices)
            pushes[probes[yields]] = -lacking[yields, None] * normals[yields]
            vertices += spread(template.ring, pushes, 4) * ~held[:, None]
        if attempt:
            probes = probes[lacking > -4]
        else:  # from a thin sample to all the vertices around those that came close
            close = np.zeros(len(vertices), np.float32)
            close[probes[lacking > -7]] = 1
            probes = np.flatnonzero(template.ring @ (template.ring @ (template.ring @ close)))
    return vertices
