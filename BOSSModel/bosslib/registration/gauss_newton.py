"""One Gauss-Newton step of the articulated fit, whatever its data are."""

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solveh_banded

from bosslib.geometry.arrays import Bools, Floats, Ints
from bosslib.model.body_model import BodyModel
from bosslib.registration.articulation import Articulation, Placed, SampledModel
from bosslib.registration.priors import Prior

Terms = tuple[Ints, Floats, Floats]
"""(m,) sample rows that should move by (m,) gaps along (m, 3) directions. Both carry the square root of the weight."""

ROOT_STEP_RADIANS, ROOT_STEP_MM = 0.3, 50.0  # damping, which holds the root where a tube or a ball leaves it free


class Freedom(Enum):
    POSE = auto()
    POSE_AND_SHAPE = auto()
    SEGMENTS = auto()  # each segment's shift and scale as well, and the turn of ribs and sternum
    BUILD = auto()  # shape, shifts and scales, with no joint turned


def free_parameters(model: BodyModel, freedom: Freedom, shown: Bools) -> Bools:
    """Local components are free only in the (S,) structures that are shown."""
    skeleton, space = model.template.skeleton, model.space
    joints = np.zeros((3, len(skeleton.names), 3), bool)
    joints[0, ~skeleton.is_shape] = joints[1, 0] = True
    joints |= freedom in (Freedom.SEGMENTS, Freedom.BUILD)
    joints[0] &= freedom is not Freedom.BUILD
    shape = np.concatenate([np.ones(len(space.modes), bool), shown.repeat([len(own.modes) for own in space.local])])
    return np.concatenate([joints.ravel(), shape & (freedom is not Freedom.POSE)])


def step(
    sampled: SampledModel, prior: Prior, articulation: Articulation, placed: Placed, terms: Sequence[Terms], free: Bools
) -> tuple[Articulation, Floats]:
    """The better articulation, and the precision of its free parameters."""
    rows = np.concatenate([term[0] for term in terms])
    directions, gaps = (np.concatenate(parts) for parts in zip(*(term[1:] for term in terms), strict=True))
    system, pull = sampled.normal_equations(placed, rows, directions, gaps, free)

    precision, prior_pull = prior.normal_equations(articulation)
    root = np.arange(3), np.arange(3) + articulation.shifts.size
    precision[root[0], root[0]] += ROOT_STEP_RADIANS**-2
    precision[root[1], root[1]] += ROOT_STEP_MM**-2
    chosen = np.flatnonzero(free[: len(precision)])
    local = np.arange(len(chosen), len(system))
    system[: len(chosen), : len(chosen)] += precision[np.ix_(chosen, chosen)]
    system[local, local] += 1
    pull += np.concatenate([prior_pull[chosen], -articulation.shape[len(prior.shape) :][free[len(precision) :]]])

    change = np.zeros(len(free))
    change[free] = _solved(system, pull, len(chosen), sampled.most_local_modes)
    return articulation.stepped(change), system


def _solved(system: Floats, pull: Floats, count: int, band: int) -> Floats:
    """The parameters after the first `count` are local modes, which meet only those of their own structure.

    So they form a narrow band, and are eliminated first at little cost.
    """
    if count == len(system):
        return cho_solve(cho_factor(system.T, check_finite=False), pull, check_finite=False)
    across, local = system[:count, count:], system[count:, count:]
    bands = [np.pad(local.diagonal(offset), (0, offset)) for offset in range(min(band, len(local)))]
    solved = solveh_banded(bands, np.column_stack([pull[count:], across.T]), lower=True, check_finite=False)
    taken = across @ solved
    whole = _solved(system[:count, :count] - taken[:, 1:], pull[:count] - taken[:, 0], count, band)
    return np.concatenate([whole, solved[:, 0] - solved[:, 1:] @ whole])
