"""Learning a shape space, from scratch or as an update of another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from bosslib.geometry.arrays import Bools, Floats
from bosslib.learning.correctives import with_correctives_refined
from bosslib.learning.local import SHOWN_SHARE, with_local_update
from bosslib.learning.mirroring import Mirror
from bosslib.learning.ppca import Gaussian, pca, posterior, ppca, validated
from bosslib.learning.samples import Sample
from bosslib.model.shape_space import TRAIT_NOISE, LocalModes, ShapeSpace
from bosslib.model.template import Template

MOST_MODES = 96
TRAITS = len(TRAIT_NOISE)
NOISE_MM = 25.0
"""Far above what the modes leave unexplained, because that is not independent from one coefficient to the next."""
TRAIT_SCALE = 0.3 * NOISE_MM / TRAIT_NOISE
TORSO_SHARE = 0.55  # of all patches: a body that shows this much counts as a whole one


def learned(template: Template, samples: Sequence[Sample], local: Sequence[LocalModes], evidence: float) -> ShapeSpace:
    """From complete samples, such as a synthetic population, which together count as `evidence` bodies."""
    return _space(template, pca(_table(samples)[0], MOST_MODES), local, evidence)


def from_scratch(template: Template, samples: Sequence[Sample]) -> ShapeSpace:
    """The paper's PPCA, from two or more samples alone. The number of modes and the noise come from the data."""
    data, observed = _table(samples)
    size, noise = validated(data, observed, np.geomspace(1, MOST_MODES, 12).round().astype(int).tolist())
    fitted = ppca(data, observed, size, noise=noise, rounds=8)
    local = [LocalModes(np.empty((0, 4 * (s.stop - s.start), 3)), 0.0, 0) for s in template.patch_spans.values()]
    return _counted(template, _space(template, fitted, local, len(samples)), samples)


def updated(template: Template, space: ShapeSpace, samples: Sequence[Sample]) -> ShapeSpace:
    """Bodies that show bone update the whole-body modes. All update the modes of the structures that they show."""
    images = (image for image in map(Mirror(template), samples) if image.observed.any())
    both = [*samples, *images]
    space = with_correctives_refined(template, space, _corrected(space, both))
    both = _corrected(space, both)

    is_bone = template.patch_weights.T @ template.layer("bone") > 0
    anchored = [bool(sample.observed[is_bone].any()) for sample in both]
    if any(anchored):
        with_bone = [sample for sample, is_anchored in zip(both, anchored, strict=True) if is_anchored]
        whole = _space(
            template, _whole_body_update(space, with_bone), space.local, space.evidence + _evidence_of(samples)
        )
        space = replace(whole, correctives=space.correctives)
    return _counted(template, with_local_update(template, space, both, anchored), samples)


def _corrected(space: ShapeSpace, samples: Sequence[Sample]) -> list[Sample]:
    if not space.correctives.nnz:
        return list(samples)
    return [
        replace(s, coefficients=(s.coefficients - space.correction(s.rotations)).astype(np.float32)) for s in samples
    ]


def _whole_body_update(space: ShapeSpace, samples: Sequence[Sample]) -> Gaussian:
    """The old space joins the new samples as complete bodies, two for each mode, with its mean and covariance."""
    old = Gaussian(
        np.concatenate([space.mean.ravel(), space.trait_mean * TRAIT_SCALE]).astype(np.float32),
        np.hstack([space.modes.reshape(len(space.modes), -1), space.trait_modes * TRAIT_SCALE]).astype(np.float32),
        NOISE_MM,
    )
    data, observed = _table(samples)
    np.copyto(data, old.mean + posterior(old, data, observed)[0].astype(np.float32) @ old.modes, where=~observed)
    stand_ins = old.mean + np.float32(np.sqrt(len(old.modes))) * np.concatenate([old.modes, -old.modes])
    weights = np.concatenate([np.full(len(stand_ins), space.evidence / len(stand_ins)), np.ones(len(samples))])
    data, observed = np.concatenate([stand_ins, data]), np.concatenate([np.ones(stand_ins.shape, bool), observed])
    return ppca(data, observed, MOST_MODES, weights, NOISE_MM, rounds=3)


def _evidence_of(samples: Sequence[Sample]) -> float:
    return float(sum(min(1.0, sample.observed.mean() / TORSO_SHARE) for sample in samples))


def _counted(template: Template, space: ShapeSpace, samples: Sequence[Sample]) -> ShapeSpace:
    shown = [
        sum(bool(s.observed[span].mean() >= SHOWN_SHARE) for s in samples) for span in template.patch_spans.values()
    ]
    return replace(
        space, local=tuple(replace(own, patients=own.patients + n) for own, n in zip(space.local, shown, strict=True))
    )


def _table(samples: Sequence[Sample]) -> tuple[Floats, Bools]:
    """(N, 12P + 6) values, and which of them were observed. A trait that is unknown starts at the others' mean."""
    traits = np.ma.masked_invalid([sample.traits for sample in samples])
    data = np.empty((len(samples), samples[0].coefficients.size + TRAITS), np.float32)
    for row, sample in zip(data, samples, strict=True):
        row[:-TRAITS] = sample.coefficients.ravel()
    data[:, -TRAITS:] = traits.filled(traits.mean(axis=0).filled(0)) * TRAIT_SCALE
    return data, np.array([np.append(s.observed.repeat(12), np.isfinite(s.traits)) for s in samples])


def _space(template: Template, fitted: Gaussian, local: Sequence[LocalModes], evidence: float) -> ShapeSpace:
    """The modes are turned so that the first explain the most of what CT shows: the bones and organs of the trunk."""
    skeleton, weights = template.skeleton, template.patch_weights
    outlying = template.skin_weights @ skeleton.below(
        "skull", "humerus_left", "humerus_right", "femur_left", "femur_right"
    )
    interest = np.select([outlying > 0.5, template.layer("skin"), template.layer("organ")], [0.02, 0.06, 0.5], 1.0)
    shape_modes = fitted.modes[:, :-TRAITS]
    weighted = shape_modes * (weights.T @ interest / weights.sum(axis=0)).repeat(12).astype(np.float32)
    modes = np.linalg.eigh(weighted @ shape_modes.T)[1][:, ::-1].T @ fitted.modes
    return ShapeSpace(
        mean=fitted.mean[:-TRAITS].reshape(-1, 3),
        modes=modes[:, :-TRAITS].reshape(len(modes), -1, 3),
        local=tuple(local),
        correctives=sparse.csr_array((9 * len(skeleton.names), shape_modes.shape[1]), dtype=np.float32),
        trait_mean=fitted.mean[-TRAITS:] / TRAIT_SCALE,
        trait_modes=modes[:, -TRAITS:] / TRAIT_SCALE,
        trait_noise=TRAIT_NOISE,
        evidence=evidence,
    )
