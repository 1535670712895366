"""The default-patient paper's Figure 3, on synthetic bodies drawn from a model."""

from typing import NamedTuple

import numpy as np

from bosslib.anatomy.patient import Patient
from bosslib.errors import InputError
from bosslib.estimation.methods import DEFAULT_METHOD, LEARNED, has_torch
from bosslib.estimation.posterior import posterior
from bosslib.estimation.training import Bodies, coefficients_of, drawn_bodies
from bosslib.geometry.arrays import Floats, evenly, length
from bosslib.model.body_model import BodyModel

FOLDS, PROBES = 10, 1000
PAPER_MM = {  # by method, for women and men, on scans of real people
    "linear": {"F": 17.8, "M": 20.8},
    "kpca-gaussian": {"F": 17.5, "M": 18.4},
    "asm": {"F": 14.7, "M": 15.8},
    "network": {"F": 14.5, "M": 15.6},
}


class MethodError(NamedTuple):
    method: str
    sex: str
    mean_mm: float  # over the skin's vertices and the test bodies
    deviation_mm: float
    bodies: int


def method_errors(model: BodyModel, fold: int = 0) -> list[MethodError]:
    """Each method learns from nine tenths of the bodies and estimates the rest. The network needs torch."""
    bodies, template, random = drawn_bodies(model), model.template, np.random.default_rng(fold)
    left_out = np.arange(len(bodies.male)) % FOLDS == fold
    basis = template.basis.matrix[evenly(np.flatnonzero(template.layer("skin")), PROBES)]
    trainers = {name: train for name, (_, train) in LEARNED.items() if name != "network" or has_torch()}

    def skins(shapes: Floats) -> Floats:
        """(n, PROBES, 3) mm, less the template."""
        return np.array([basis @ coefficients_of(model, shape) for shape in shapes])

    errors = []
    for sex in "FM":
        tested = _supported(bodies[left_out & (bodies.male == (sex == "M"))])
        local = random.standard_normal((len(tested.male), model.space.local_matrix.shape[1]))
        truth = skins(np.hstack([tested.shapes, local]))
        shapes = {name: train(bodies[~left_out], sex == "M")(tested.measures) for name, train in trainers.items()}
        shapes[DEFAULT_METHOD] = np.array(
            [[1, *posterior(model, Patient(sex, *measures)).shape] for measures in tested.measures]
        )
        for name, estimates in shapes.items():
            distances = length(skins(estimates) - truth)
            errors.append(MethodError(name, sex, float(distances.mean()), float(distances.std()), len(distances)))
    return errors


def _supported(bodies: Bodies) -> Bodies:
    def is_supported(height_cm: float, weight_kg: float) -> bool:
        try:
            return bool(Patient(None, height_cm, weight_kg))
        except InputError:
            return False

    return bodies[np.array([is_supported(*measures) for measures in bodies.measures])]
