"""Learning each structure's own modes, from what the whole-body modes leave unexplained: one step of EM."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bosslib.geometry.arrays import Floats
from bosslib.learning.ppca import leading
from bosslib.learning.samples import Sample
from bosslib.model.basis import PatchBasis
from bosslib.model.shape_space import LocalModes, ShapeSpace
from bosslib.model.template import Template

NOISE_MM = 2.0  # of each coefficient, beyond all modes
SHOWN_SHARE = 0.3  # of its patches, for a body to count towards a structure
ANYWHERE_MM, ANY_WAY_RADIANS = 100.0, 0.3


@dataclass(frozen=True, eq=False)
class Remainder:
    """One structure of one body, less what the whole-body modes explain. Its holes are filled by the local modes."""

    coefficients: Floats  # (12p,) mm
    covariance: Floats  # (k, k) of the local components: what this body leaves open


class Explainer:
    """Shares a sample out between a rigid motion, the whole-body modes and the local modes.

    The rigid motion is free, so that a lone organ says nothing about where it lies.
    """

    def __init__(self, template: Template, space: ShapeSpace) -> None:
        self._space, self._spans = space, list(template.patch_spans.values())
        turns = ANY_WAY_RADIANS * np.cross(np.eye(3)[:, None], np.eye(3))
        rigid = affine_fields(
            template.basis,
            np.concatenate([ANYWHERE_MM * np.eye(3, 12).reshape(3, 4, 3), np.pad(turns, ((0, 0), (1, 0), (0, 0)))]),
        )
        self._whole = np.concatenate([space.modes, rigid]).reshape(len(space.modes) + 6, -1)
        self._grams: dict[int, tuple[Floats, Floats]] = {}

    def _stack(self, structure: int, seen: np.ndarray) -> tuple[Floats, Floats]:
        """The whole-body and local modes over a structure's seen patches, and their Gram matrix."""
        if seen.all() and structure in self._grams:
            return self._grams[structure]
        span, local = self._spans[structure], self._space.local[structure].modes
        modes = np.concatenate(
            [self._whole[:, 12 * span.start : 12 * span.stop], local.reshape(len(local), 12 * len(seen))]
        )
        modes = modes[:, seen.repeat(12)] / NOISE_MM
        gram = modes @ modes.T
        if seen.all():
            self._grams[structure] = modes, gram
        return modes, gram

    def __call__(self, sample: Sample) -> dict[int, Remainder]:
        """By structure, for those that the sample shows enough of."""
        count, offsets = len(self._whole), (sample.coefficients - self._space.mean).ravel()
        precision, pull, eliminated = np.eye(count), np.zeros(count), {}
        for structure, span in enumerate(self._spans):
            if (seen := sample.observed[span]).any():
                modes, gram = self._stack(structure, seen)
                products = modes @ offsets[12 * span.start : 12 * span.stop][seen.repeat(12)] / NOISE_MM
                own = np.linalg.inv(np.eye(len(gram) - count) + gram[count:, count:])
                coupling = own @ gram[count:, :count]
                precision += gram[:count, :count] - gram[:count, count:] @ coupling
                pull += products[:count] - products[count:] @ coupling
                eliminated[structure] = own, coupling, own @ products[count:]

        covariance = np.linalg.inv(precision)
        whole, remainders = covariance @ pull, {}
        left = offsets - whole @ self._whole
        for structure, (own, coupling, alone) in eliminated.items():
            span, local = self._spans[structure], self._space.local[structure].modes
            if (seen := sample.observed[span]).mean() >= SHOWN_SHARE:
                guess = np.tensordot(alone - coupling @ whole, local, 1).ravel()
                filled = np.where(seen.repeat(12), left[12 * span.start : 12 * span.stop], guess)
                remainders[structure] = Remainder(filled.astype(np.float32), own + coupling @ covariance @ coupling.T)
        return remainders


def affine_fields(basis: PatchBasis, maps: Floats) -> Floats:
    """(n, 4P, 3) the coefficients of the displacements `[1, x, y, z] @ map`, for (n, 4, 3) maps."""
    fields = maps[:, None] * basis.radii[:, None, None]
    fields[:, :, 0] = maps[:, None, 0] + basis.centres @ maps[:, 1:]
    return fields.reshape(len(maps), -1, 3)


def with_local_update(
    template: Template, space: ShapeSpace, samples: Sequence[Sample], anchored: Sequence[bool]
) -> ShapeSpace:
    """A sample with no bone to anchor it teaches the mean its form, but not its size: that must fit the rest."""
    explain = Explainer(template, space)
    rows: list[list[tuple[Floats, bool]]] = [[] for _ in space.local]
    open_questions = [own.evidence * np.eye(len(own.modes)) for own in space.local]
    for sample, is_anchored in zip(samples, anchored, strict=True):
        for structure, remainder in explain(sample).items():
            rows[structure].append((remainder.coefficients, is_anchored))
            open_questions[structure] += remainder.covariance

    stretches = affine_fields(template.basis, np.eye(12).reshape(12, 4, 3))
    mean, local = space.mean.copy(), list(space.local)
    for structure, span in enumerate(template.patch_spans.values()):
        old, own = local[structure], slice(4 * span.start, 4 * span.stop)
        if not rows[structure] or not len(old.modes):
            continue
        remainders, lone = (
            np.array([row for row, _ in rows[structure]]),
            ~np.array([flag for _, flag in rows[structure]]),
        )
        if lone.any():
            fields = np.linalg.qr(stretches[:, own].reshape(12, -1).T)[0]
            remainders[lone] -= fields @ (remainders[lone].mean(axis=0) @ fields)
        evidence = old.evidence + len(remainders)
        shift = remainders.sum(axis=0) / evidence
        before = np.linalg.cholesky(open_questions[structure]).T @ old.modes.reshape(len(old.modes), -1)
        modes = leading(np.concatenate([before, remainders - shift]) / np.sqrt(evidence), len(old.modes))
        mean[own] += shift.reshape(-1, 3)
        local[structure] = LocalModes(modes.reshape(len(modes), -1, 3).astype(np.float32), evidence, old.patients)
    return replace(space, mean=mean, local=tuple(local))
