"""Refining the rig from a cohort (the B_P, W and J of Eq. 11 and 13).

To first order, a misplaced joint or a wrong skinning weight leaves in the unposed body a displacement that is
linear in the joint's rotation matrix, as a missing pose corrective does. One regression therefore mends all three.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from bosslib.anatomy.structures import SIDES
from bosslib.geometry.arrays import Floats, length
from bosslib.learning.local import Explainer
from bosslib.learning.samples import Sample
from bosslib.model.shape_space import ShapeSpace, pose_features
from bosslib.model.template import Template

JOINTS = tuple(f"{name}_{side}" for name in ("humerus", "ulna", "femur", "tibia") for side in SIDES)
REACH_MM = 160.0
FEWEST_BODIES = 40  # mirror images included
RIDGE = 0.5
WORTHWHILE = 0.9  # of the squared error without it, in leave-one-out prediction


def with_correctives_refined(template: Template, space: ShapeSpace, samples: Sequence[Sample]) -> ShapeSpace:
    """Unchanged at every joint where the cohort is too small, or too alike in pose, to predict anything."""
    skeleton, weights = template.skeleton, template.patch_weights
    observed = np.array([sample.observed for sample in samples])
    features = np.array([pose_features(sample.rotations) for sample in samples]).reshape(len(samples), -1, 9)
    joints, near = template.joint_regressor @ template.mesh.points, {}
    for name in JOINTS:
        moving = weights.T @ (template.skin_weights @ skeleton.below(name)) / weights.sum(axis=0) > 0.02
        close = length(template.basis.centres - joints[skeleton.index(name)]) < REACH_MM
        near[skeleton.index(name)] = np.flatnonzero(moving & close & (observed.sum(axis=0) >= FEWEST_BODIES))
    patches = np.unique(np.concatenate(list(near.values())))
    if not len(patches):
        return space

    explain, spans = Explainer(template, space), list(template.patch_spans.values())
    left = np.empty((len(samples), len(patches), 12), np.float32)
    for row, sample in zip(left, samples, strict=True):
        remainder = np.full((len(sample.observed), 12), np.nan)
        for structure, found in explain(sample).items():
            remainder[spans[structure]] = found.coefficients.reshape(-1, 12)
        row[:] = np.where(sample.observed[:, None], remainder, np.nan)[patches]

    gained = sparse.lil_array(space.correctives.shape, dtype=np.float32)
    for joint, own in near.items():
        for patch in own:
            values = left[:, np.searchsorted(patches, patch)]
            known = np.isfinite(values[:, 0])
            if (
                known.sum() >= FEWEST_BODIES
                and (slopes := _predictive_slopes(features[known, joint], values[known])) is not None
            ):
                gained[9 * joint : 9 * joint + 9, 12 * patch : 12 * patch + 12] = slopes
    return replace(space, correctives=sparse.csr_array(space.correctives + gained))


def _predictive_slopes(features: Floats, values: Floats) -> Floats | None:
    """(9, 12) by ridge regression, or None if they do not predict bodies that are left out."""
    features, values = features - features.mean(axis=0), values - values.mean(axis=0)
    solver = np.linalg.solve(features.T @ features + RIDGE * np.eye(9), features.T)
    leverage = np.einsum("nf,fn->n", features, solver) + 1 / len(values)
    misses = (values - features @ (solver @ values)) / (1 - leverage[:, None])
    return solver @ values if np.square(misses).sum() < WORTHWHILE * np.square(values).sum() else None
