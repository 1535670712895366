"""Where each structure lies, against where all the others together put it.

The fit gives way to a misplaced organ, so its own residuals say too little. Here each is left out in turn, in a
Gaussian model of the structures' centres.
"""

from collections.abc import Collection

import numpy as np
from scipy import sparse

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import BONES, STRUCTURES
from bosslib.checks.limits import PLAY_MM, POSITION_Z, limit_for
from bosslib.geometry.arrays import Floats, dot, length
from bosslib.geometry.transforms import rigid_fit
from bosslib.model.body_model import BodyModel
from bosslib.model.template import Template
from bosslib.registration.pipeline import Articulated

CUT_PLAY = 2.0  # times as much, for a structure of which only a part is labelled
HINGED, NEAR_JOINT_MM = ("rib", "clavicula", "scapula"), 40.0
FREE_SHIFT_MM, FREE_TURN = 200.0, 0.5  # the body as a whole may lie anywhere


def misplacements(
    model: BodyModel, patient: Patient, fit: Articulated, stretched: Floats, whole: Collection[str]
) -> dict[str, tuple[float, float]]:
    """Of each whole structure: mm, and standard deviations. The (V, 3) stretched vertices lie on the labels."""
    template, (usual, precision) = model.template, model.space.given(patient)
    shown = [i for i, name in enumerate(template.names) if fit.targets.region_of_structure[i] >= 0 and name != "skin"]
    if len(shown) < 4:
        return {}
    names, sizes = [template.names[index] for index in shown], np.bincount(template.owners)
    means = sparse.csr_array((1 / sizes[template.owners], (template.owners, np.arange(len(stretched)))))[shown]
    rest, basis = means @ template.mesh.points, means @ template.basis.matrix
    modes = np.array([basis @ mode for mode in model.space.modes]).reshape(len(usual), -1).T
    probes = np.flatnonzero(fit.targets.regions >= 0)[::20]
    rotation = rigid_fit(template.mesh.points[probes], fit.vertices[probes], np.ones(len(probes)))[0]
    offsets = (means @ (stretched - fit.vertices) @ rotation).ravel() + modes @ (fit.shape - usual)

    turns = np.cross(np.eye(3)[:, None], rest - rest.mean(axis=0)).reshape(3, -1).T
    rigid = np.hstack([FREE_SHIFT_MM * np.tile(np.eye(3), (len(names), 1)), FREE_TURN * turns])
    together = modes @ np.linalg.solve(precision, modes.T) + rigid @ rigid.T
    play = np.array([limit_for(PLAY_MM, name) * (1 if name in whole else CUT_PLAY) for name in names])
    found: dict[str, tuple[float, float]] = {}
    while True:  # the worst is set aside, so that it does not cast doubt on its neighbours
        inverse = np.linalg.inv(together + np.diag(play.repeat(3) ** 2))
        pulls, own = (inverse @ offsets).reshape(-1, 3), np.einsum("iaib->iab", inverse.reshape(len(names), 3, -1, 3))
        misses = np.linalg.solve(own, pulls[..., None])[..., 0]
        scores = np.sqrt(dot(pulls, misses)) * [name not in found for name in names]
        now = {name: (float(length(misses[i])), float(scores[i])) for i, name in enumerate(names)}
        if scores.max() < POSITION_Z:
            return {name: result for name, result in (now | found).items() if name in whole}
        found[names[scores.argmax()]], play[scores.argmax()] = now[names[scores.argmax()]], FREE_SHIFT_MM


def dislocations(
    template: Template, stretched: Floats, labelled: Collection[str], whole: Collection[str]
) -> dict[tuple[str, str], float]:
    """By a whole bone and the one that it hangs from: the mm between the places that each gives their joint.

    A joint lets the fit follow a rib or a shoulder anywhere near, so their centres say too little.
    """
    skeleton, rest, gaps = template.skeleton, template.mesh.points, {}
    joints = template.joint_regressor @ rest
    bone_at = {STRUCTURES[name].joint: name for name in BONES if name in labelled}
    for name in (name for name in BONES if name.startswith(HINGED) and name in whole):
        joint = skeleton.index(STRUCTURES[name].joint)
        if parent := bone_at.get(skeleton.names[skeleton.parents[joint]]):
            places = []
            for span in (template.span(name), template.span(parent)):
                nearness = 1 / (1 + (length(rest[span] - joints[joint]) / NEAR_JOINT_MM) ** 4)
                rotation, offset = rigid_fit(rest[span], stretched[span], nearness)
                places.append(rotation @ joints[joint] + offset)
            gaps[name, parent] = float(length(places[0] - places[1]))
    return gaps
