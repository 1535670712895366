"""Specificity: how far a random structure lies from the real one most like it.

Few scans show the same part of the body, so structures are compared one by one, each after a rigid alignment.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bosslib.anatomy.patient import Patient
from bosslib.geometry.arrays import Floats, Ints, evenly, length
from bosslib.learning.unposing import unposed
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel
from bosslib.model.template import Template

PROBES, DRAWS = 100, 50


class Specificity(NamedTuple):
    cases: int  # that show the structure whole
    synthetic_mm: float  # from a random one to the nearest case's, on average
    real_mm: float | None  # from a case's to the nearest other case's, on average


def whole_shapes(template: Template, body: Body) -> dict[str, Floats]:
    """(n, 3) mm probes of each structure that the scan shows whole, unposed; NaN where not observed."""
    vertices = np.where(body.observed[:, None], unposed(template, body), np.nan).astype(np.float32)
    return {name: vertices[_probes(template, name)] for name in template.names if body.status[name] == "observed"}


def specificity(model: BodyModel, cases: Sequence[Mapping[str, Floats]]) -> dict[str, Specificity]:
    """For each structure in the `whole_shapes` of any case."""
    random, found = np.random.default_rng(0), {}
    bodies = [model.rest_vertices(model.space.draw(Patient(), random)).astype(np.float32) for _ in range(DRAWS)]
    for name in model.template.names:
        real, probes = np.array([case[name] for case in cases if name in case]), _probes(model.template, name)
        if len(real):
            synthetic = [aligned_distances(body[probes], real).min() for body in bodies]
            chosen = evenly(np.arange(len(real) if len(real) > 1 else 0), DRAWS)
            others = [aligned_distances(real[index], np.delete(real, index, 0)).min() for index in chosen]
            found[name] = Specificity(len(real), float(np.mean(synthetic)), float(np.mean(others)) if others else None)
    return found


def aligned_distances(points: Floats, others: Floats) -> Floats:
    """(N,) mean mm from (n, 3) points to each of (N, n, 3) others, rigidly aligned on the points that both have."""
    shared = np.isfinite(points + others)
    first, second = (np.where(shared, each, np.nan) for each in (points, others))
    first, second = (np.nan_to_num(each - np.nanmean(each, axis=1, keepdims=True)) for each in (first, second))
    left, _, right = np.linalg.svd(first.transpose(0, 2, 1) @ second)
    left[..., 2] *= np.linalg.det(left @ right)[:, None]  # a turn, never a mirror image
    return length(first @ left @ right - second).sum(axis=1) / shared[..., 0].sum(axis=1)


def _probes(template: Template, name: str) -> Ints:
    return evenly(np.flatnonzero(template.within(name)), PROBES)
