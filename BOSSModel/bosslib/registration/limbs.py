"""Arms up or down, legs straight, spread or bent: too far apart for Gauss-Newton, so each is tried."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial.transform import Rotation

from bosslib.anatomy.structures import SIDES
from bosslib.geometry.arrays import Floats, length
from bosslib.model.postures import posture
from bosslib.parallel import thread_map
from bosslib.registration.gauss_newton import Freedom

if TYPE_CHECKING:
    from bosslib.registration.articulated import ArticulatedFit

# Costs are mm of mean mismatch.
MISS_MM = 25.0  # the most that one point counts against a posture
UNSEEN_MM = 6.0  # a limb that is out of view: about as much as one that fits
STRAIN_MM = 0.2  # for each squared standard deviation that the joints had to leave the posture
ONE_ARM_UP_MM, LEGS_NOT_STRAIGHT_MM = 3.0, 1.0
PARTS = ("clavicula", "humerus", "femur", "tibia")


def choose_limbs(fit: ArticulatedFit, one_arm_up_mm: float = ONE_ARM_UP_MM) -> None:
    """Give each limb of the fit the posture that explains the scan best, and make that its prior."""
    start, prior, skeleton = fit.articulation, fit.prior, fit.skeleton
    trials = [("down", "straight"), ("up", "straight")]
    if np.isfinite(_mismatches(fit)[PARTS.index("tibia")]).any():
        trials = [("down", "straight"), ("up", "spread"), ("down", "bent")]
    arms, legs = (np.array([skeleton.below(f"{root}_{side}") for side in SIDES]) for root in ("clavicula", "femur"))
    # A trunk scanned with no arm in sight was scanned with the arms up.
    usual_arms = "up" if "skin" in fit.targets.names or "humerus_left" in fit.targets.scan.sought else "down"

    def attempt(trial: tuple[str, str]) -> tuple[Floats, Floats, Floats]:
        """The (2, J, 3) rotations that were reached and tried, and the (2,) costs of the arms and of the legs."""
        how_arms, how_legs = trial
        tried = posture(skeleton, how_arms, how_legs)
        changed = (tried.rotations != prior.posture.rotations).any(axis=1)[:, None]
        pose = replace(start.pose, rotations=np.where(changed, tried.rotations, start.pose.rotations))
        rival = fit.fork(replace(start, pose=pose), replace(prior, posture=tried))
        if np.isfinite(_mismatches(rival)).any():
            rival.refine(Freedom.SEGMENTS, (25, 15, 10))
        reached = rival.articulation.pose.rotations
        turns = Rotation.from_rotvec(tried.rotations).inv() * Rotation.from_rotvec(reached)
        strains = np.square(np.einsum("jd,jda->ja", turns.as_rotvec(), skeleton.axes) / skeleton.ranges).sum(axis=1)
        girdle, arm, leg, _ = _mismatches(rival)
        arm_cost = np.nan_to_num(girdle) + np.nan_to_num(arm, nan=UNSEEN_MM) + STRAIN_MM * arms @ strains
        leg_cost = np.nan_to_num(leg, nan=UNSEEN_MM) + LEGS_NOT_STRAIGHT_MM * (how_legs != "straight")
        return np.array([reached, tried.rotations]), arm_cost + 0.1 * (how_arms != usual_arms), leg_cost

    outcomes, arm_costs, leg_costs = zip(*thread_map(attempt, trials), strict=True)
    both_arms = trials[np.sum(arm_costs, axis=1).argmin()][0]
    apart = [[one_arm_up_mm * (how_arms != both_arms)] for how_arms, _ in trials]
    best = np.hstack([np.add(arm_costs, apart), leg_costs]).argmin(axis=0)
    chosen = np.array([start.pose.rotations, prior.posture.rotations])
    for joints, trial in zip([*arms, *legs], best, strict=True):
        chosen[:, joints] = outcomes[trial][:, joints]
    fit.articulation = replace(start, pose=replace(start.pose, rotations=chosen[0]))
    fit.prior = replace(prior, posture=replace(prior.posture, rotations=chosen[1]))


def _mismatches(fit: ArticulatedFit) -> Floats:
    """(parts, sides) mean mm, from each part outwards; NaN if out of view. A bone in view that was not found counts."""
    placed, cloud = fit.cloud(fit.articulation)
    matches, count = fit.matcher.match(cloud, 10.0, fit.thinning), len(cloud.points)
    misses = np.where(matches.weights > 0, np.minimum(length(matches.gaps), MISS_MM), MISS_MM)
    unseen = (fit.sought & (cloud.regions < 0) & (fit.targets.scan.view.depth(cloud.points) > 10)) / fit.thinning
    on_part = np.array([fit.on(f"{part}_left", f"{part}_right") for part in PARTS])
    on_side = np.array([placed.rest_points[:, 0] < 0, placed.rest_points[:, 0] > 0]).T
    counts = on_part * (np.bincount(matches.rows, minlength=count) + unseen) @ on_side
    sums = on_part * (np.bincount(matches.rows, misses, count) + MISS_MM * unseen) @ on_side
    return np.where(counts > 3, sums / np.maximum(counts, 1), np.nan)
