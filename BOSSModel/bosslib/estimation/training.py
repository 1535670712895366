"""The bodies that the default-patient paper's methods learn from: synthetic ones, drawn from a model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bosslib.anatomy.patient import Patient
from bosslib.geometry.arrays import Bools, Floats, Ints
from bosslib.model.body_model import BodyModel
from bosslib.model.gauge import ROOT_WEIGHT, gauge_of
from bosslib.model.shape_space import bulk_mm

BODIES_OF_A_SEX = 1000  # about as many as the paper had


@dataclass(frozen=True, eq=False)
class Bodies:
    """A row of `shapes` is a body's vertices in a basis: the mean body, taken once, and then the K whole-body modes."""

    male: Bools  # (N,)
    measures: Floats  # (N, 2) height in cm and weight in kg: the paper's g
    shapes: Floats  # (N, 1 + K): the paper's x
    sizes_mm: Floats  # (1 + K,) how far a unit of each column moves the body, in the root mean square

    def __getitem__(self, rows: Bools | Ints) -> Bodies:
        return Bodies(self.male[rows], self.measures[rows], self.shapes[rows], self.sizes_mm)


Predictor = Callable[[Floats], Floats]
"""From (n, 2) measures to (n, 1 + K) shapes."""


def drawn_bodies(model: BodyModel) -> Bodies:
    space, gauge, random = model.space, gauge_of(model), np.random.default_rng(0)
    count, measures, shapes = len(space.modes), [], []
    for sex in "FM":
        own, usual = space.draws(Patient(sex), BODIES_OF_A_SEX, random), space.given(Patient(sex))[0]
        height, root_weight = gauge.read(space.coefficients(usual), ("stature", ROOT_WEIGHT), sex)
        # Height and bulk are linear in the shape, which spares weighing each mesh.
        taller = (own - usual) @ gauge.slopes("stature")[:count] / height
        bulkier = ((own - usual) @ gauge.volume_slopes("skin")[:count] - taller) / 2
        heights, bulks = height * (1 + taller), bulk_mm(root_weight**2, height) * (1 + bulkier)
        measures.append(np.column_stack([heights / 10, np.pi * bulks**2 * heights / 1e6]))
        shapes.append(np.column_stack([np.ones(len(own)), own]))
    shifts = np.concatenate([_whole_mean(model)[None, ::4], space.modes[:, ::4]])
    sizes = np.sqrt(np.square(shifts).sum(axis=2).mean(axis=1)).clip(1e-6)  # learning may leave a mode empty
    return Bodies(np.repeat([False, True], BODIES_OF_A_SEX), np.concatenate(measures), np.concatenate(shapes), sizes)


def coefficients_of(model: BodyModel, shape: Floats) -> Floats:
    """(4P, 3) mm for a (1 + K,) row. Only a regression without an intercept takes the mean other than once."""
    return model.space.coefficients(shape[1:]) + (shape[0] - 1) * _whole_mean(model)


def _whole_mean(model: BodyModel) -> Floats:
    """(4P, 3) mm: the mean body's coordinates themselves, as a displacement."""
    basis = model.template.basis
    places = np.concatenate([basis.centres[:, None], basis.radii[:, None, None] * np.eye(3)], axis=1)
    return places.reshape(-1, 3) + model.space.mean
