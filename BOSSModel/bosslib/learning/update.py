"""Learning a shape space, from scratch or as an update of another."""

from collections.abc import Sequence

import numpy as np

from bosslib.geometry.arrays import Bools, Floats
from bosslib.learning.ppca import Gaussian, pca, posterior, ppca
from bosslib.learning.samples import Sample
from bosslib.model.shape_space import TRAIT_NOISE, ShapeSpace

MOST_MODES = 96
TRAITS = len(TRAIT_NOISE)
NOISE_MM = 25.0
"""Far above what the modes leave unexplained, because that is not independent from one coefficient to the next."""
TRAIT_SCALE = 0.3 * NOISE_MM / TRAIT_NOISE


def learned(samples: Sequence[Sample], evidence: float) -> ShapeSpace:
    """From complete samples, such as a synthetic population, which together count as `evidence` bodies."""
    return _space(pca(_table(samples)[0], MOST_MODES), evidence)


def from_scratch(samples: Sequence[Sample]) -> ShapeSpace:
    """The paper's PPCA: from these samples alone, two or more."""
    data, observed = _table(samples)
    return _space(ppca(data, observed, MOST_MODES, noise=NOISE_MM, rounds=8), len(samples))


def updated(space: ShapeSpace, samples: Sequence[Sample]) -> ShapeSpace:
    """The old space joins the new samples as complete bodies, two for each mode, with its mean and covariance."""
    if not samples:
        return space
    old = Gaussian(
        np.concatenate([space.mean.ravel(), space.trait_mean * TRAIT_SCALE]).astype(np.float32),
        np.hstack([space.modes.reshape(len(space.modes), -1), space.trait_modes * TRAIT_SCALE]).astype(np.float32),
        NOISE_MM,
    )
    data, observed = _table(samples)
    data = np.where(observed, data, old.mean + posterior(old, data, observed)[0].astype(np.float32) @ old.modes)
    stand_ins = old.mean + np.float32(np.sqrt(len(old.modes))) * np.concatenate([old.modes, -old.modes])
    weights = np.concatenate([np.full(len(stand_ins), space.evidence / len(stand_ins)), np.ones(len(samples))])
    observed = np.concatenate([np.ones(stand_ins.shape, bool), observed])
    fitted = ppca(np.concatenate([stand_ins, data]), observed, MOST_MODES, weights, NOISE_MM, rounds=4)
    return _space(fitted, space.evidence + len(samples))


def _table(samples: Sequence[Sample]) -> tuple[Floats, Bools]:
    """(N, 12P + 3) values, and which of them were observed."""
    data = np.array([np.append(s.coefficients, np.nan_to_num(s.traits) * TRAIT_SCALE) for s in samples], np.float32)
    return data, np.array([np.append(s.observed.repeat(12), np.isfinite(s.traits)) for s in samples])


def _space(fitted: Gaussian, evidence: float) -> ShapeSpace:
    mean, modes = fitted.mean, fitted.modes
    return ShapeSpace(
        mean=mean[:-TRAITS].reshape(-1, 3),
        modes=modes[:, :-TRAITS].reshape(len(modes), -1, 3),
        trait_mean=mean[-TRAITS:] / TRAIT_SCALE,
        trait_modes=modes[:, -TRAITS:] / TRAIT_SCALE,
        noise_mm=NOISE_MM,
        evidence=evidence,
    )
