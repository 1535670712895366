"""Laying a body of a given shape over a scan, by its pose alone."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from bosslib.anatomy.labels import REGIONS
from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import ORGANS, VERTEBRAE
from bosslib.geometry.arrays import Floats, dot, evenly
from bosslib.geometry.transforms import transformed
from bosslib.geometry.volume import Volume
from bosslib.model.body_model import BodyModel
from bosslib.model.postures import posture
from bosslib.model.skeleton import Pose
from bosslib.model.template import Template
from bosslib.progress import Progress, silent
from bosslib.registration.articulated import ArticulatedFit
from bosslib.registration.ct_search import search
from bosslib.registration.false_labels import without_specks
from bosslib.registration.gauss_newton import Freedom, free_parameters, step
from bosslib.registration.limbs import choose_limbs
from bosslib.registration.targets import Targets
from bosslib.surfaces.field_of_view import FieldOfView
from bosslib.surfaces.scan import Scan
from bosslib.surfaces.thresholds import scan_of

ENHANCING = tuple(name for name in ORGANS if not name.startswith("lung"))
CONTRAST_MARGIN_MM = 5.0
ONE_ARM_UP_MM = 9.0  # against that posture: unnamed bone at a shoulder tells little
FOLLOWED = 1500  # points
SPINE_NOISE_MM, OTHER_NOISE_MM = 10.0, 80.0  # of each, which is much because neighbours err alike


def pose_on_scan(model: BodyModel, coefficients: Floats, scan: Scan, progress: Progress = silent) -> Pose:
    """For the body with these (4P, 3) coefficients, on a segmentation."""
    targets = Targets(model.template, without_specks(model.template, scan))
    fit = ArticulatedFit(_about(model, coefficients), targets, Patient())
    fit.run(Freedom.POSE, progress)
    return fit.articulation.pose


def pose_on_ct(
    model: BodyModel, coefficients: Floats, masks: Mapping[str, Volume], view: FieldOfView
) -> tuple[Pose, Scan]:
    """On a CT's thresholded masks. Also returns their surfaces.

    Unnamed surfaces tell little about a body of another build. So the shape is fitted too, to learn what lies where,
    and the given body is then posed as near to that one as it can be.
    """
    own, template = _about(model, coefficients), model.template
    lying, rest = posture(template.skeleton), template.shaped(coefficients)
    vertices = template.posed(rest, lying)
    rotation, offset = search(template, vertices, masks)
    scan = scan_of({**masks, "bone": _without_contrast(template, vertices @ rotation.T + offset, masks["bone"])}, view)
    root = (template.joint_regressor @ rest)[0]
    start = Pose(
        np.vstack([Rotation.from_matrix(rotation).as_rotvec(), lying.rotations[1:]]), rotation @ root + offset - root
    )
    if not scan.surfaces:
        return start, scan
    fit = ArticulatedFit(own, Targets(template, scan), Patient())
    fit.articulation, fit.prior = replace(fit.articulation, pose=start), replace(fit.prior, table=rotation[:, 2])
    fit.refine(Freedom.POSE_AND_SHAPE, (20, 15, 10, 10), limbs=False)
    choose_limbs(fit, ONE_ARM_UP_MM)
    fit.refine(Freedom.POSE_AND_SHAPE, (10, 8, 6, 5, 4, 4, 3, 3))
    return _following(fit), scan


def _without_contrast(template: Template, vertices: Floats, bone: Volume) -> Volume:
    """Enhanced blood and gut are as dense as bone, but lie where the roughly placed (V, 3) vertices have organs."""
    places, voxels = np.argwhere(bone.voxels), bone.voxels.copy()
    points = transformed(places, bone.grid.index_to_ras)
    to_bone, to_organ = (
        cKDTree(vertices[among][::8]).query(points, eps=0.3)[0]
        for among in (template.layer("bone") & ~template.within("costal_cartilages"), template.within(*ENHANCING))
    )
    voxels[tuple(places[to_organ + CONTRAST_MARGIN_MM < to_bone].T)] = False
    return Volume(voxels, bone.grid)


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
