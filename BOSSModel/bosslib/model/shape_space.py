"""The statistical part of the model: a Gaussian over unposed shapes and the traits that go with them."""

from dataclasses import dataclass

import numpy as np

from bosslib.anatomy.patient import Patient
from bosslib.geometry.arrays import Floats

TRAIT_NOISE = np.array([0.02, 1.0, 0.1])
"""How exactly a stated sex, height and bulk hold, in the units of `traits_of`."""


def traits_of(patient: Patient, typical_height_cm: float = np.nan) -> Floats:
    """(3,) sex (-1 female, 1 male), height in mm, and bulk; NaN where unknown.

    Bulk is the radius in mm of a cylinder of water as tall and heavy as the patient. Shape follows it
    linearly, as it does not follow weight.
    """
    sex = {"F": -1.0, "M": 1.0, None: np.nan}[patient.sex]
    height_mm = 10 * (patient.height_cm or typical_height_cm)
    bulk = np.sqrt(1e6 * (patient.weight_kg or np.nan) / (np.pi * height_mm))
    return np.array([sex, 10 * (patient.height_cm or np.nan), bulk])


@dataclass(frozen=True, eq=False)
class ShapeSpace:
    """A shape is K numbers, each standard normal in the population."""

    mean: Floats  # (4P, 3) mm, in the template's patch basis
    modes: Floats  # (K, 4P, 3) mm per standard deviation, the largest first
    trait_mean: Floats  # (3,), see `traits_of`
    trait_modes: Floats  # (K, 3)
    noise_mm: float  # what the modes leave unexplained, per coefficient
    evidence: float  # how many bodies this counts as when new ones are added

    @property
    def size(self) -> int:
        """K."""
        return len(self.modes)

    def coefficients(self, shape: Floats) -> Floats:
        """(4P, 3) mm in the patch basis."""
        return self.mean + np.tensordot(shape.astype(self.modes.dtype), self.modes, 1)

    def given(self, patient: Patient) -> tuple[Floats, Floats]:
        """The (K,) mean and (K, K) precision of the shapes of people like this one."""
        traits = traits_of(patient)
        if patient.weight_kg and not patient.height_cm:
            likely_height_mm = (self.trait_mean + self.given(Patient(patient.sex))[0] @ self.trait_modes)[1]
            traits = traits_of(patient, likely_height_mm / 10)
        known = np.isfinite(traits)
        loadings = (self.trait_modes / TRAIT_NOISE)[:, known]
        precision = np.eye(len(self.modes)) + loadings @ loadings.T
        return np.linalg.solve(precision, loadings @ ((traits - self.trait_mean) / TRAIT_NOISE)[known]), precision
