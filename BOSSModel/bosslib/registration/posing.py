"""Laying a body of a given shape over a scan, by its pose alone."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from bosslib.anatomy.labels import REGIONS
from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import VERTEBRAE
from bosslib.geometry.arrays import Floats, dot, evenly
from bosslib.geometry.volume import Volume
from bosslib.model.body_model import BodyModel
from bosslib.model.postures import posture
from bosslib.model.skeleton import Pose
from bosslib.progress import Progress, silent
from bosslib.registration.articulated import ArticulatedFit
from bosslib.registration.ct_search import search
from bosslib.registration.false_labels import without_specks
from bosslib.registration.gauss_newton import Freedom, free_parameters, step
from bosslib.registration.limbs import choose_limbs
from bosslib.registration.targets import Targets
from bosslib.surfaces.scan import Scan

FOLLOWED = 1500  # points
SPINE_NOISE_MM, OTHER_NOISE_MM = 20.0, 80.0  # of each, which is much because neighbours err alike


def pose_on_scan(model: BodyModel, coefficients: Floats, scan: Scan, progress: Progress = silent) -> Pose:
    """For the body with these (4P, 3) coefficients, on a segmentation."""
    targets = Targets(model.template, without_specks(model.template, scan))
    fit = ArticulatedFit(_about(model, coefficients), targets, Patient())
    fit.run(Freedom.POSE, progress)
    return fit.articulation.pose


def pose_on_ct(model: BodyModel, coefficients: Floats, masks: Mapping[str, Volume], scan: Scan) -> Pose:
    """On a CT's thresholded masks and their surfaces.

    Unnamed surfaces tell little about a body of another build. So the shape is fitted too, to learn what lies where,
    and the given body is then posed as near to that one as it can be.
    """
    own, template = _about(model, coefficients), model.template
    lying, rest = posture(template.skeleton), template.shaped(coefficients)
    rotation, offset = search(template, template.posed(rest, lying), masks)
    root = (template.joint_regressor @ rest)[0]
    start = Pose(
        np.vstack([Rotation.from_matrix(rotation).as_rotvec(), lying.rotations[1:]]), rotation @ root + offset - root
    )
    if not scan.surfaces:
        return start
    fit = ArticulatedFit(own, Targets(template, scan), Patient())
    fit.articulation, fit.prior = replace(fit.articulation, pose=start), replace(fit.prior, table=rotation[:, 2])
    fit.refine(Freedom.POSE_AND_SHAPE, (20, 15, 10, 10), limbs=False)
    choose_limbs(fit)
    fit.refine(Freedom.POSE_AND_SHAPE, (10, 8, 6, 5))
    return _following(fit)


def _about(model: BodyModel, coefficients: Floats) -> BodyModel:
    """With this body as its mean."""
    return replace(model, space=replace(model.space, mean=coefficients))


def _following(fit: ArticulatedFit) -> Pose:
    """The pose that brings the mean's bones nearest the fit's, where those are in the scan."""
    sampled, template = fit.sampled, fit.model.template
    goals = sampled.place(fit.articulation).points
    noise_mm = np.where(
        template.within(*VERTEBRAE, *REGIONS["pelvis"])[sampled.vertices], SPINE_NOISE_MM, OTHER_NOISE_MM
    )
    shown = np.flatnonzero(fit.targets.scan.view.depth(goals) > 0)
    rows = evenly(shown, FOLLOWED).repeat(3)
    directions = np.tile(np.eye(3), (len(rows) // 3, 1)) / noise_mm[rows, None]
    articulation = replace(fit.articulation, shape=np.zeros_like(fit.articulation.shape))
    free = free_parameters(fit.model, Freedom.POSE, np.zeros(len(template.names), bool))
    for _ in range(2 * bool(len(rows))):
        placed = sampled.place(articulation)
        terms = rows, directions, dot((goals - placed.points)[rows], directions)
        articulation = step(sampled, fit.prior, articulation, placed, [terms], free)[0]
    return articulation.pose
