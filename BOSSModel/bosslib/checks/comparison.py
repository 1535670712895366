"""Each label against its structure in the articulated fit, once that has been moved and stretched onto it."""

import numpy as np
from scipy.spatial import cKDTree

from bosslib.anatomy.structures import ORGANS, RIBS
from bosslib.checks.limits import ENDS_ANYWHERE, RIB_NECK_MM
from bosslib.geometry.arrays import Floats, dot, evenly, length
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.transforms import rigid_fit
from bosslib.model.body_model import BodyModel
from bosslib.registration.matching import Matcher, geman_mcclure
from bosslib.registration.targets import Targets

SAMPLES = 16_000  # of the model's vertices, at most
SCALES_MM = (12, 8, 6, 4, 3, 3)  # the robust scale of each round
REACH = 3.0  # times that scale
NOISE_MM = 12.0  # of one vertex, as if neighbours did not err alike
BONE_FREEDOM, ORGAN_FREEDOM = (8.0, 0.08), (30.0, 0.12)  # standard deviations: mm of shift, and stretch
MODES = 12  # more would follow a fault too
PROBES = 600
WORST = 96  # the percentile of the distances that stands for a local fault
IN_VIEW_MM = 8.0


def stretched_onto_labels(model: BodyModel, targets: Targets, vertices: Floats) -> Floats:
    """(V, 3) vertices with each labelled structure under an affine map of its own, and an organ in its main modes."""
    template, labelled = model.template, np.flatnonzero(targets.regions >= 0)
    stride = max(3, len(labelled) // SAMPLES + 1)
    samples, matcher = labelled[::stride], Matcher(targets, stride, facing_mm=5.0)
    normals, result = Mesh(vertices, template.mesh.faces).normals[samples], vertices.copy()
    fields = {index: _fields(model, template.names[index], vertices) for index in np.unique(template.owners[samples])}
    for scale_mm in SCALES_MM:
        matches = matcher.match(targets.model_cloud(samples, result[samples], normals), scale_mm)
        matched = samples[matches.rows]
        # The matcher's scale follows the misfit, so alone it would let a structure grow into a leak.
        weights = matches.weights * geman_mcclure(length(matches.gaps) / (REACH * scale_mm))
        owners = np.where(matches.weights > 0, template.owners[matched], -1)
        for index, field in fields.items():
            own, span = np.flatnonzero(owners == index), template.span(template.names[index])
            rows, directions, roots = matched[own], matches.directions[own], np.sqrt(weights[own] * stride)
            design = np.einsum("nd,ndk->nk", directions, field[rows - span.start]) * roots[:, None] / NOISE_MM
            gaps = dot(directions, matches.gaps[own] + result[rows] - vertices[rows]) * roots / NOISE_MM
            amounts = np.linalg.solve(design.T @ design + np.eye(field.shape[2]), design.T @ gaps)
            result[span] = vertices[span] + (field.reshape(-1, len(amounts)) @ amounts).reshape(-1, 3)
    return result


def _fields(model: BodyModel, name: str, vertices: Floats) -> Floats:
    """(n, 3, k) mm for each standard deviation: the ways in which a structure of these (V, 3) vertices may change."""
    template, is_organ = model.template, name in ORGANS
    span, patches = template.span(name), template.patch_spans[name]
    shift_mm, stretch = ORGAN_FREEDOM if is_organ else BONE_FREEDOM
    offsets = vertices[span] - vertices[span].mean(axis=0)
    affine = np.kron(np.column_stack([np.full(len(offsets), shift_mm), stretch * offsets])[:, None], np.eye(3))
    modes = model.space.local[template.names.index(name)].modes[:MODES]
    if not (is_organ and len(modes)):
        return affine
    at_rest = template.basis.matrix[span][:, 4 * patches.start : 4 * patches.stop] @ np.hstack(list(modes))
    rotation = rigid_fit(template.mesh.points[span], vertices[span], np.ones(len(offsets)))[0]
    return np.concatenate([affine, rotation @ at_rest.reshape(len(offsets), -1, 3).swapaxes(1, 2)], axis=2)


def departures_mm(targets: Targets, stretched: Floats) -> dict[str, float]:
    """By region of the scan: how far its label and the (V, 3) stretched body lie apart, where they do so most."""
    template, found = targets.template, {}
    optional, joints = template.often_unlabelled | template.within(*ENDS_ANYWHERE), template.joint_regressor @ stretched
    for rib in RIBS:
        span = template.span(rib)
        optional[span] |= length(stretched[span] - joints[template.skeleton.index(rib)]) < RIB_NECK_MM
    for region, (name, surface) in enumerate(zip(targets.names, targets.surfaces, strict=True)):
        rows, label = np.flatnonzero(targets.regions == region), targets.cloud.points[targets.cloud.regions == region]
        if len(label) and name != "skin" and len(surface.covers) <= 2:
            due = rows[(surface.view.depth(stretched[rows]) > IN_VIEW_MM) & ~optional[rows]]
            lack = _worst(stretched[due], label) if len(due) > len(rows) / 3 and not surface.partial else 0.0
            found[name] = max(_worst(label, stretched[rows]), lack)
    return found


def _worst(points: Floats, others: Floats) -> float:
    tree = cKDTree(others, balanced_tree=False, compact_nodes=False)
    return float(np.percentile(tree.query(points[evenly(np.arange(len(points)), PROBES)], eps=0.05)[0], WORST))
