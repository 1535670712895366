"""The default method: the model's own distribution of shapes, given whatever is known of the patient.

Sex and age are traits of the model. Height, weight and girths are measured on the mesh, so a body meets them
even if the model's cases never stated theirs.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.patient import MEASURES, Patient
from bosslib.errors import InputError
from bosslib.geometry.arrays import Floats
from bosslib.model.body_model import BodyModel
from bosslib.model.gauge import ROOT_WEIGHT, gauge_of
from bosslib.model.shape_space import AGE, BULK_BY_SEX, LEANNESS, SEX

GAUGED = {  # each fact's measure, and how exactly it is to be met
    "height_cm": ("stature", 0.5),
    "weight_kg": (ROOT_WEIGHT, 0.004),
    "waist_cm": ("waist", 2.0),
    "chest_cm": ("chest", 2.0),
    "hip_cm": ("hip", 2.0),
    "sagittal_diameter_cm": ("sagittal_diameter", 0.7),
}
NEAR_ENOUGH = 30  # times that exactness: from there, one more step meets a measure
RARE, IMPOSSIBLE = 2.8, 5.0  # standard deviations: one in 200, and no one
USUAL_BMI = (17.0, 50.0)  # 98% of NHANES; a Gaussian does not know that weight is skewed


@dataclass(frozen=True, eq=False)
class Posterior:
    """Over the K whole-body components. The local ones stay standard normal."""

    shape: Floats  # (K,)
    covariance: Floats  # (K, K)
    given: tuple[str, ...]  # the measures that it meets
    findings: tuple[Finding, ...]  # of values that are rare


class _Evidence:
    """The patient's measures, linearised about the model's mean."""

    def __init__(self, model: BodyModel, patient: Patient) -> None:
        self._model, self._sex = model, patient.sex
        self.facts = [fact for fact in GAUGED if getattr(patient, fact)]
        self.names, self._noise = [GAUGED[f][0] for f in self.facts], np.array([GAUGED[f][1] for f in self.facts])
        self.values = np.array([_gauged(fact, getattr(patient, fact)) for fact in self.facts])
        self.mean, precision = model.space.given(patient, (SEX, AGE, BULK_BY_SEX, LEANNESS))
        self.prior = np.linalg.inv(precision)
        slopes = [gauge_of(model).slopes(name)[: len(self.mean)] for name in self.names]
        self.slopes = np.reshape(slopes, (-1, len(self.mean)))
        self.expected = self.slopes @ self.prior @ self.slopes.T + np.diag(self._noise**2)
        self.gain = np.linalg.solve(self.expected, self.slopes @ self.prior).T

    def met(self, shape: Floats, centre: Floats) -> tuple[Floats, Floats]:
        """The shape nearest the (K,) centre that meets the measures, from a guess; and the centre's misses."""
        shape, count = shape.copy(), len(centre)
        for _ in range(8):
            coefficients = self._model.space.coefficients(shape)
            misses = self.values - gauge_of(self._model).read(coefficients, self.names, self._sex)
            surprises = misses + self.slopes @ (shape[:count] - centre)
            shape[:count] = centre + self.gain @ surprises
            if (np.abs(misses) < NEAR_ENOUGH * self._noise).all():
                break
        return shape, surprises


def posterior(model: BodyModel, patient: Patient) -> Posterior:
    evidence = _Evidence(model, patient)
    shape, surprises = evidence.met(model.space.given(patient)[0], evidence.mean)
    covariance = evidence.prior - evidence.gain @ evidence.slopes @ evidence.prior
    return Posterior(shape, covariance, tuple(evidence.names), _rarities(patient, evidence, surprises))


def drawn(model: BodyModel, patient: Patient, random: np.random.Generator) -> Floats:
    """(size,) the shape of a random person who measures as the patient does."""
    shape = model.space.draw(patient, random)
    return _Evidence(model, patient).met(shape, shape[: len(model.space.modes)])[0]


def _gauged(fact: str, value: float) -> float:
    return np.sqrt(value) if fact == "weight_kg" else 10 * value


def _rarities(patient: Patient, evidence: _Evidence, surprises: Floats) -> tuple[Finding, ...]:
    """Each value is judged given those before it: a weight for that height, a waist for that weight."""
    spreads, findings = np.linalg.cholesky(evidence.expected), []
    scores = solve_triangular(spreads, surprises, lower=True) if len(surprises) else []
    for fact, score, spread_mm in zip(evidence.facts, scores, spreads.diagonal(), strict=True):
        value, (name, unit) = getattr(patient, fact), MEASURES[fact][:2]
        if abs(score) > IMPOSSIBLE and fact not in ("height_cm", "weight_kg"):
            low, high = (value + (limit - score) * spread_mm / 10 for limit in (-IMPOSSIBLE, IMPOSSIBLE))
            raise InputError(f"The {name} is {value:g} cm. With the rest, the model covers {low:.0f} to {high:.0f} cm.")
        if fact == "weight_kg" and patient.bmi:
            is_rare = not USUAL_BMI[0] <= round(patient.bmi, 1) <= USUAL_BMI[1]
        else:
            is_rare = abs(score) > RARE
        if is_rare:
            message = (
                f"The {name} of {value:g} {unit} is rare for such a patient, so the estimate is less sure. Check it."
            )
            findings.append(Finding("rare_patient", (), message))
    return tuple(findings)
