"""The second free-form stage: every vertex onto the scan's surface, moving much as its neighbours do."""

import numpy as np
from scipy import sparse

from bosslib.geometry.arrays import Bools, Floats, dot, length
from bosslib.geometry.mesh import Mesh, neighbour_mean
from bosslib.parallel import thread_map
from bosslib.registration.matching import Matcher
from bosslib.registration.targets import Targets

ROUNDS = ((12, 4.0), (6, 3.0), (3, 2.5), (1.5, 2.0), (0.8, 2.0), (0.5, 2.0))  # smoothness; least robust scale, mm
SWEEPS = 8
SLACK_MM = 0.7
CHORD_SAG = 0.25  # flat faces lie inside a curved surface by this share of the vertex's height over its neighbours
FAIRING = 0.1
ARRIVED_MM = 0.8


def fit_detail(targets: Targets, start: Floats) -> tuple[Floats, Bools]:
    """From (V, 3) vertices near the scan's surfaces to (V, 3) vertices on them, and (V,) which got there."""
    groups, result, arrived = targets.groups(), start.copy(), np.zeros(len(start), bool)
    for group, fitted in zip(groups, thread_map(lambda group: _fitted(group, start), groups), strict=True):
        result[group.regions >= 0], arrived[group.regions >= 0] = fitted
    return result, arrived


def _fitted(targets: Targets, start: Floats) -> tuple[Floats, Bools]:
    """Of the vertices that have a region."""
    template = targets.template
    active = targets.regions >= 0
    vertices, mesh = np.flatnonzero(active), Mesh(start, template.mesh.faces).keeping(active)
    struts = (np.cumsum(active) - 1)[template.struts[active[template.struts[:, 0]]]]
    edges = mesh.half_edges
    ring = neighbour_mean(edges, len(vertices))
    coupled = neighbour_mean(np.concatenate([edges, struts, struts[:, ::-1]]), len(vertices))
    matcher = Matcher(targets, stride=1, facing_mm=2.5, slack_mm=SLACK_MM)

    origin, moved = mesh.points, np.zeros(mesh.points.shape, np.float32)
    for smoothness, scale_mm in ROUNDS:
        cloud = targets.model_cloud(vertices, mesh.points, mesh.normals)
        weights, pulls = matcher.match(cloud, scale_mm).pulls(len(vertices))
        bulge = mesh.points - ring @ mesh.points
        height = dot(bulge, mesh.normals)[:, None] * mesh.normals
        wanted = moved + pulls + CHORD_SAG * height - FAIRING * (bulge - height)
        trust = (weights / (weights + smoothness))[:, None].astype(np.float32)
        drawn = (trust * wanted).astype(np.float32)
        yielding = sparse.csr_array(
            (coupled.data * np.repeat(1 - trust, np.diff(coupled.indptr)), coupled.indices, coupled.indptr),
            coupled.shape,
        )
        for _ in range(SWEEPS):
            moved = yielding @ moved
            moved += drawn
        mesh = Mesh(origin + moved, mesh.faces)
    return mesh.points, (weights > 0.5) & (length(pulls) < ARRIVED_MM)
