"""The statistical part of the model: a Gaussian over unposed shapes and the traits that go with them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

from bosslib.anatomy.patient import HEIGHT_RANGE_CM, Patient
from bosslib.geometry.arrays import Floats

TRAIT_NOISE = np.array([0.02, 1.0, 0.1, 1.0, 0.3, 0.1])
"""How exactly the stated traits hold, in the units of `traits_from`."""
SEX, HEIGHT, BULK, AGE, BULK_BY_SEX, LEANNESS = range(len(TRAIT_NOISE))
AVERAGE_BULK_MM, LEAST_BULK_MM = 121.0, 95.0
LEAN_PER_MILLE = 68.0  # bulk over height, below which there is little fat left to lose: a BMI of 25 at 172 cm


def bulk_mm(weight_kg: float, height_mm: float) -> float:
    """The radius of a cylinder of water as tall and heavy as someone. Shape follows it linearly, unlike weight."""
    return np.sqrt(1e6 * weight_kg / (np.pi * height_mm))


def traits_from(sex: str | None, height_mm: float, weight_kg: float, age_years: float) -> Floats:
    """(6,) sex (-1 female, 1 male), height in mm, bulk in mm, age in years, and two derived ones; NaN where unknown.

    Bulk by sex lets men and women put on weight in different places. Leanness stops the skin at the bones.
    """
    sign, bulk = {"F": -1.0, "M": 1.0, None: np.nan}[sex], bulk_mm(weight_kg, height_mm)
    return np.array([sign, height_mm, bulk, age_years, *_derived(sign, height_mm, bulk)])


def _derived(sign: Any, height_mm: Any, bulk: Any) -> tuple[Any, Any]:
    """Of numbers or of arrays."""
    return sign * (bulk - AVERAGE_BULK_MM), np.maximum(0, LEAN_PER_MILLE - 1000 * bulk / np.maximum(height_mm, 1))


def traits_of(patient: Patient) -> Floats:
    """(6,) as `traits_from`."""
    height_cm, weight_kg, age = (value or np.nan for value in (patient.height_cm, patient.weight_kg, patient.age_years))
    return traits_from(patient.sex, 10 * height_cm, weight_kg, age)


def pose_features(rotations: Floats) -> Floats:
    """(9J,) what pose correctives are linear in: each of the (J, 3) rotation vectors as a matrix, less the identity."""
    return (Rotation.from_rotvec(rotations).as_matrix() - np.eye(3)).ravel()


@dataclass(frozen=True, eq=False)
class LocalModes:
    """How one structure varies on its own, once the body as a whole is accounted for."""

    modes: Floats  # (k, 4p, 3) mm per standard deviation, over the structure's p patches
    evidence: float  # how many bodies this counts as when new ones are added
    patients: int  # the real ones that showed the structure


@dataclass(frozen=True, eq=False)
class ShapeSpace:
    """A shape is `size` numbers, each standard normal in the population: K for the whole body, then the local ones.

    A lone liver tells much about livers and nothing about where they lie. Local modes can learn from it.
    """

    mean: Floats  # (4P, 3) mm, in the template's patch basis
    modes: Floats  # (K, 4P, 3) mm per standard deviation, the largest first
    local: tuple[LocalModes, ...]  # for each structure of the template
    correctives: sparse.csr_array  # (9J, 12P): from `pose_features` to coefficients
    trait_mean: Floats  # (6,), see `traits_from`
    trait_modes: Floats  # (K, 6)
    trait_noise: Floats  # (6,) standard deviation that the modes leave
    evidence: float  # how many bodies the whole-body modes count as when new ones are added

    @property
    def size(self) -> int:
        return len(self.modes) + sum(len(own.modes) for own in self.local)

    @cached_property
    def local_matrix(self) -> sparse.csr_array:
        """(12P, size - K): the local modes as columns."""
        blocks = [own.modes.reshape(len(own.modes), 3 * own.modes.shape[1]).T for own in self.local]
        return sparse.csr_array(sparse.block_diag(blocks))

    def coefficients(self, shape: Floats, rotations: Floats | None = None) -> Floats:
        """(4P, 3) mm in the patch basis, corrected for (J, 3) joint rotations. A (K,) shape has no local part."""
        whole, local = np.split(shape, [len(self.modes)])
        coefficients = self.mean + np.tensordot(whole.astype(self.modes.dtype), self.modes, 1)
        if len(local):
            coefficients = coefficients + (self.local_matrix @ local).reshape(-1, 3)
        return coefficients + self.correction(rotations)

    def slopes(self, gradient: Floats) -> Floats:
        """(size,): how a measure changes with the shape, from how it changes with the (4P, 3) coefficients."""
        flat = gradient.ravel()
        return np.concatenate(
            [self.modes.reshape(len(self.modes), -1) @ flat.astype(np.float32), flat @ self.local_matrix]
        )

    def correction(self, rotations: Floats | None) -> Floats | float:
        """(4P, 3) mm: the pose correctives of Eq. 1."""
        if rotations is None or not self.correctives.nnz:
            return 0.0
        return (pose_features(rotations) @ self.correctives).reshape(-1, 3)

    def truncated(self, components: int) -> ShapeSpace:
        """With only so many components: those of the whole body first, then the largest local ones."""
        sizes = [np.square(own.modes).sum(axis=(1, 2)) for own in self.local]
        ranked, spare = np.append(np.inf, -np.sort(-np.concatenate(sizes))), max(0, components - len(self.modes))
        least = ranked[min(spare, len(ranked) - 1)]
        return replace(
            self,
            modes=self.modes[:components],
            local=tuple(
                replace(own, modes=own.modes[size >= least]) for own, size in zip(self.local, sizes, strict=True)
            ),
            trait_modes=self.trait_modes[:components],
            trait_noise=np.sqrt(self.trait_noise**2 + np.square(self.trait_modes[components:]).sum(axis=0)),
        )

    def given(self, patient: Patient, traits: Sequence[int] = range(len(TRAIT_NOISE))) -> tuple[Floats, Floats]:
        """The (K,) mean and (K, K) precision of the whole-body shapes of people like this one in these traits."""
        values, rows = traits_of(patient), np.eye(len(TRAIT_NOISE))
        if patient.weight_kg and not patient.height_cm:
            likely = self.trait_mean + self.given(Patient(patient.sex))[0] @ self.trait_modes
            likely_mm = max(likely[HEIGHT], 10 * HEIGHT_RANGE_CM[0])
            values = traits_from(patient.sex, likely_mm, patient.weight_kg, values[AGE])
            values[HEIGHT] = np.nan
        # Given the sex, bulk by sex is tied to bulk, even if that is unknown.
        rows[BULK_BY_SEX, BULK], values[BULK_BY_SEX] = -values[SEX], -values[SEX] * AVERAGE_BULK_MM
        known = [trait for trait in traits if np.isfinite(values[trait])]
        loadings = self.trait_modes @ rows[known].T / self.trait_noise[known]
        offsets = (values[known] - rows[known] @ self.trait_mean) / self.trait_noise[known]
        precision = np.eye(len(self.modes)) + loadings @ loadings.T
        return np.linalg.solve(precision, loadings @ offsets), precision

    def draws(self, patient: Patient, count: int, random: np.random.Generator) -> Floats:
        """(count, K) the whole-body shapes of random people like this one."""
        mean, precision = self.given(patient)
        shapes = mean + np.linalg.solve(np.linalg.cholesky(precision).T, random.standard_normal((len(mean), count))).T
        # A Gaussian knows neither that people have one sex or the other, nor how the derived traits follow.
        drawn = self.trait_mean + shapes @ self.trait_modes
        exact = drawn.copy()
        exact[:, SEX] = np.sign(drawn[:, SEX])
        exact[:, BULK] = drawn[:, BULK].clip(0 if patient.weight_kg else LEAST_BULK_MM)
        exact[:, BULK_BY_SEX], exact[:, LEANNESS] = _derived(*exact[:, [SEX, HEIGHT, BULK]].T)
        loadings = self.trait_modes / self.trait_noise
        gain = np.linalg.solve(np.eye(len(self.trait_noise)) + loadings.T @ loadings, loadings.T)
        return shapes + (exact - drawn) / self.trait_noise @ gain

    def draw(self, patient: Patient, random: np.random.Generator) -> Floats:
        """(size,) the shape of a random person like this one."""
        return np.concatenate([self.draws(patient, 1, random)[0], random.standard_normal(self.size - len(self.modes))])
