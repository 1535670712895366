"""The skin beyond the scan's edge. It leaves the edge without a kink, and only slowly takes the model's shape.

The model's waist and hips are those of people who stand. Lying down, flesh spreads into a plainer surface.
"""

import numpy as np
from scipy import sparse

from bosslib.geometry.arrays import Floats, dot
from bosslib.geometry.mesh import neighbour_mean
from bosslib.model.basis import factorised
from bosslib.registration.targets import Targets

REACH_MM = 90.0  # from the edge, where the model's shape has mostly taken over
HOLD = 2.5e-5  # of a vertex to its place, against the bending of its ring
SWEEPS = 100  # that even out the curvature
SHAPELY = ("vertebrae_C7", "humerus_left", "humerus_right", "tibia_left", "tibia_right")  # and what hangs from them


def with_skin_continued(targets: Targets, vertices: Floats) -> Floats:
    """(V, 3) vertices whose trunk skin beyond the view is moved along its normals, to bend like that around it."""
    template = targets.template
    if "skin" not in targets.names:
        return vertices
    span, skin = template.span("skin"), template.part(vertices, "skin")
    beyond = -targets.scan.surfaces["skin"].view.depth(skin.points) / REACH_MM
    shapely = template.skin_weights[span] @ template.skeleton.below(*SHAPELY)
    free = np.flatnonzero((beyond > 0) & (beyond < 2.5) & (shapely < 0.5))
    if not len(free):
        return vertices
    ring = neighbour_mean(skin.half_edges, len(skin.points))
    wanted = bulges = dot(skin.points - ring @ skin.points, skin.normals)
    for _ in range(SWEEPS):
        wanted = ring @ wanted
    bending = (sparse.eye_array(len(skin.points)) - ring).tocsc()[:, free]
    holds = sparse.diags_array(HOLD * (1 + beyond[free] ** 2))
    heights = factorised(bending.T @ bending + holds).solve(bending.T @ (wanted - bulges))
    vertices = vertices.copy()
    vertices[span.start + free] += heights[:, None] * skin.normals[free]
    return vertices
