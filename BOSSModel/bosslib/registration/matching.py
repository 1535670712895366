"""The two-way data term (Eq. 2, 3 and 10): who matches whom, and how much each match counts."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bosslib.geometry.arrays import Bools, Floats, Ints, dot, length, sum_by, unit
from bosslib.parallel import thread_map
from bosslib.registration.pairing import Pairing
from bosslib.registration.targets import Cloud, Targets

NORMAL_GATE = np.cos(np.radians(75))
NOT_IN_LABEL_MM = 35.0  # a structure this far from a label that it shares may not be in it at all
FALSE_END_MM = 2.5
DISTANCE_GATE = 4.0  # times the robust scale


@dataclass(frozen=True, eq=False)
class Matches:
    """From the model to the scan, and from the scan to the model."""

    rows: Ints  # (m,) the model point of each match
    gaps: Floats  # (m, 3) mm from it to the scan's surface
    directions: Floats  # (m, 3) unit vectors along which the gaps close
    weights: Floats  # (m,) 0 to 1; 0 where a gate rejects the match
    scales: Floats  # (m,) mm, the robust scale of each match's region
    from_model: Bools  # (m,)

    def pulls(self, count: int) -> tuple[Floats, Floats]:
        """For `count` model points: the (n,) summed weights and the (n, 3) weighted mean gaps."""
        weights = sum_by(self.rows, self.weights[:, None], count)[:, 0]
        return weights, sum_by(self.rows, self.gaps * self.weights[:, None], count) / (weights[:, None] + 1e-9)


class Matcher:
    """Matches every `stride`-th vertex of the model with the scan."""

    def __init__(
        self, targets: Targets, stride: int, facing_mm: float, scan_stride: int | None = None, slack_mm: float = 0.0
    ) -> None:
        """`facing_mm` is how much farther a match is sought for the sake of a normal that agrees.

        A model point keeps its partners from one call to the next until it has moved by `slack_mm`.
        """
        self.targets = targets
        self._pairing = Pairing(targets, facing_mm, max(1, stride // 2), 2 * (scan_stride or stride), slack_mm)
        self._model_spacings = targets.spacings * np.sqrt(stride)
        self._scan_spacings = targets.spacings * np.sqrt(max(1, stride // 2) / 2)

    def fork(self) -> Matcher:
        fork = copy(self)
        fork._pairing = self._pairing.fork()
        return fork

    def match(self, model: Cloud, least_scale_mm: float, model_stride: int = 1) -> Matches:
        targets, (rows, theirs, from_model) = self.targets, self._pairing.pairs(model, model_stride)
        ours = model[rows]
        offsets, normals = theirs.points - ours.points, unit(ours.normals + theirs.normals)
        # Along the surface, a gap within the spacing of the points is only their graininess.
        across = dot(offsets, normals)[:, None] * normals
        grain = np.where(from_model, self._scan_spacings[ours.regions], self._model_spacings[ours.regions])
        overhang = np.maximum(0, 1 - grain / (length(offsets - across) + 1e-9))
        gaps = across + overhang[:, None] * (offsets - across)
        distances, outside = length(gaps), dot(offsets, ours.normals)

        passes = dot(ours.normals, theirs.normals) > NORMAL_GATE
        # A label that reaches well beyond the model is still this structure, whichever way it faces there.
        passes |= ~from_model & ~theirs.loose & (distances > 2 * grain) & (outside > -0.3 * distances)
        # What misses a cut label near the scan's edge most likely lies beyond that edge, once the label is met.
        missing = np.flatnonzero(from_model & targets.cut[ours.regions] & (distances > grain))
        unmet = self._means(ours.regions, distances, ~from_model)[ours.regions[missing]]
        leaving = missing[targets.depths(ours.points[missing], ours.regions[missing]) + 3 * unmet < distances[missing]]
        depth_of, points = partial(targets.depths, regions=ours.regions[leaving]), ours.points[leaving]
        gaps[leaving], passes[leaving], overhang[leaving] = (
            depth_of(points)[:, None] * ways_out(depth_of, points),
            True,
            1,
        )
        distances[leaving] = length(gaps[leaving])
        # What a label leaves out is drawn neither back to its end, nor in by that false end.
        passes &= ~(from_model & (ours.loose | theirs.loose) & (overhang > 0.2))
        passes &= ~(ours.loose & (outside < -FALSE_END_MM))
        passes &= ~(from_model & targets.shared[ours.regions] & (distances > NOT_IN_LABEL_MM))

        typical = np.sqrt(self._means(ours.regions, distances**2, passes))
        scales = np.maximum(least_scale_mm * targets.leeway, 3 * typical)[ours.regions]
        weights = geman_mcclure(distances / scales) * (passes & (distances < DISTANCE_GATE * scales))
        return Matches(rows, gaps, np.where(overhang[:, None] > 0, unit(gaps), normals), weights, scales, from_model)

    def _means(self, regions: Ints, values: Floats, counted: Bools) -> Floats:
        """(R,) of the counted values, region by region."""
        sums, counts = (
            np.bincount(regions, weights, len(self.targets.names)) for weights in (values * counted, counted)
        )
        return sums / np.maximum(counts, 1)


def match_all(targets: Targets, model: Cloud, least_scale_mm: float, facing_mm: float) -> Matches:
    """Once, of a cloud that has every vertex of the template."""

    def match(group: Targets) -> Matches:
        rows = np.flatnonzero(group.regions >= 0)
        matches = Matcher(group, 1, facing_mm).match(model[rows], least_scale_mm)
        return replace(matches, rows=rows[matches.rows])

    parts = (vars(matches).values() for matches in thread_map(match, targets.groups()))
    return Matches(*map(np.concatenate, zip(*parts, strict=True)))


def ways_out(depth_of: Callable[[Floats], Floats], points: Floats) -> Floats:
    """(n, 3) unit vectors from (n, 3) points towards the nearest edge of a view."""
    here, *beside = (depth_of(points + step) for step in np.eye(4, 3, -1) / 10)
    return unit(here[:, None] - np.transpose(beside))


def geman_mcclure(scaled_residuals: Floats) -> Floats:
    """The weight that makes least squares minimise the Geman-McClure loss."""
    return 1 / (1 + scaled_residuals**2) ** 2
