"""The statistical part of the model: a Gaussian over unposed shapes and the traits that go with them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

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
    trait_mean: Floats  # (3,), see `traits_of`
    trait_modes: Floats  # (K, 3)
    trait_noise: Floats  # (3,) standard deviation that the modes leave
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

    def given(self, patient: Patient) -> tuple[Floats, Floats]:
        """The (K,) mean and (K, K) precision of the whole-body shapes of people like this one."""
        traits = traits_of(patient)
        if patient.weight_kg and not patient.height_cm:
            likely_height_mm = (self.trait_mean + self.given(Patient(patient.sex))[0] @ self.trait_modes)[1]
            traits = traits_of(patient, likely_height_mm / 10)
        known = np.isfinite(traits)
        loadings = (self.trait_modes / self.trait_noise)[:, known]
        precision = np.eye(len(self.modes)) + loadings @ loadings.T
        return np.linalg.solve(precision, loadings @ ((traits - self.trait_mean) / self.trait_noise)[known]), precision

    def draw(self, patient: Patient, random: np.random.Generator) -> Floats:
        """(size,) the shape of a random person like this one."""
        mean, precision = self.given(patient)
        whole = mean + np.linalg.solve(np.linalg.cholesky(precision).T, random.standard_normal(len(mean)))
        return np.concatenate([whole, random.standard_normal(self.size - len(mean))])
