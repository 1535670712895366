"""Fitting pose and shape alone: how a part of a body predicts the rest, and how sure that is."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from bosslib.anatomy.patient import Patient
from bosslib.geometry.arrays import Bools, Floats, evenly
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel
from bosslib.progress import Progress, silent, span
from bosslib.registration.articulated import ArticulatedFit
from bosslib.registration.articulation import Articulation, SampledModel
from bosslib.registration.false_labels import without_specks
from bosslib.registration.gauss_newton import Freedom, free_parameters, step
from bosslib.registration.priors import Prior
from bosslib.registration.review import reviewed
from bosslib.registration.ribs import with_ribs_rejoined
from bosslib.registration.targets import Targets
from bosslib.surfaces.scan import Scan

DRAWS = 48
UNMODELLED_MM = {"bone": 1.0, "organ": 2.5, "skin": 2.0}  # along each axis: what no mode holds
VERTEX_MATCHES, VERTEX_NOISE_MM = 3000, 4.0


@dataclass(frozen=True, eq=False)
class ModelFit:
    articulation: Articulation  # with no segment shifted or scaled
    targets: Targets
    free: Bools  # the parameters that were fitted
    precision: Floats  # of those


def fit_model(model: BodyModel, scan: Scan, patient: Patient, progress: Progress = silent) -> ModelFit:
    fit = ArticulatedFit(
        model, Targets(model.template, with_ribs_rejoined(without_specks(model.template, scan))), patient
    )
    fit.run(Freedom.POSE_AND_SHAPE, span(progress, 0.0, 0.5))
    checked = reviewed(fit.targets, model.vertices(fit.articulation.shape, fit.articulation.pose))
    fit.aim_at(Targets(model.template, checked))
    progress(0.5, "Fitting the shape")
    fit.add_local_modes(model)
    fit.refine(Freedom.POSE_AND_SHAPE, (6, 5, 4, 3, 3))
    free = free_parameters(model, Freedom.POSE_AND_SHAPE, fit.targets.region_of_structure >= 0)
    return ModelFit(fit.articulation, fit.targets, free, fit.precision)


def deviations(model: BodyModel, fit: ModelFit) -> Floats:
    """(V, 3) mm: the posterior standard deviation of each vertex along R, A and S, from draws about the fit."""
    template, random = model.template, np.random.default_rng(0)
    changes = random.standard_normal((len(fit.free), DRAWS))
    changes[: -model.space.size] *= fit.free[: -model.space.size, None]  # unseen local components keep their prior
    changes[fit.free] = solve_triangular(np.linalg.cholesky(fit.precision).T, changes[fit.free], check_finite=False)

    probes = np.arange(0, len(template.mesh.points), 12)  # the deviation is smooth, so the patches carry it to the rest
    sampled, weights = SampledModel(model, probes), template.patch_weights
    centre = sampled.place(fit.articulation).points
    variances = (
        sum((sampled.place(fit.articulation.stepped(change)).points - centre) ** 2 for change in changes.T) / DRAWS
    )
    variances = weights @ (weights[probes].T @ variances / (weights[probes].sum(axis=0)[:, None] + 1e-9))
    unmodelled = np.select([template.layer(layer) for layer in UNMODELLED_MM], list(UNMODELLED_MM.values()))
    return np.sqrt(variances + unmodelled[:, None] ** 2)


def fit_to_vertices(
    model: BodyModel, body: Body, used: Bools | None = None, shape: Floats | None = None
) -> Articulation:
    """The paper's protocol (section 3.1): vertex to vertex, to a registered body's observed or (V,) used vertices.

    Given a shape, only the pose is fitted.
    """
    template, skeleton = model.template, model.template.skeleton
    vertices = evenly(np.flatnonzero(body.observed if used is None else used), VERTEX_MATCHES)
    pose = replace(body.pose, rotations=body.pose.rotations * ~skeleton.is_shape[:, None])
    prior = Prior(skeleton, pose, np.zeros_like(pose.rotations), *model.space.given(Patient()))
    start = np.zeros(0) if shape is None else shape
    articulation = Articulation.of(pose, np.pad(start, (0, model.space.size - len(start))))
    shown = np.bincount(template.owners[vertices], minlength=len(template.names)) > 0
    free = free_parameters(model, Freedom.POSE_AND_SHAPE if shape is None else Freedom.POSE, shown)

    sampled, rows = SampledModel(model, vertices), np.arange(len(vertices)).repeat(3)
    directions = np.tile(np.eye(3), (len(vertices), 1)) / VERTEX_NOISE_MM
    for _ in range(3):
        placed = sampled.place(articulation)
        gaps = body.vertices[vertices] - placed.points
        # Weighted so that the mean distance is minimised, which is what is reported, and not its square.
        roots = (1 + (np.linalg.norm(gaps, axis=1) / VERTEX_NOISE_MM) ** 2)[rows] ** -0.25
        terms = rows, directions * roots[:, None], gaps.ravel() * roots / VERTEX_NOISE_MM
        articulation = step(sampled, prior, articulation, placed, [terms], free)[0]
    return articulation
