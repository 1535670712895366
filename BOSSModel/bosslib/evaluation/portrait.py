"""A model on its own: its modes, its variance, and the random bodies that it makes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL.Image import Image

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import BONES
from bosslib.evaluation.rendering import FRONT, SIDE, picture
from bosslib.geometry.arrays import Floats, dot, unit
from bosslib.geometry.contacts import encloses
from bosslib.geometry.fairing import face_pairs
from bosslib.model.body_model import BodyModel
from bosslib.model.measures import height_cm
from bosslib.model.postures import posture
from bosslib.model.template import Template
from bosslib.progress import Progress, silent

MODES_SHOWN, BODIES_SHOWN = 3, 8
FOLD_DEGREES = 150


class Likeness(NamedTuple):
    caption: str
    views: list[Image]


class Faults(NamedTuple):
    bone_vertices_outside: int  # of the skin
    folded_skin_edges: int
    bones_outside: str  # their names


@dataclass(frozen=True, eq=False)
class Portrait:
    whole_body_components: int
    components: int  # with the local ones
    patients: dict[str, int]  # the real ones that each structure learned from
    credits: str
    variance: dict[str, Floats]  # see `cumulative_variance`
    modes: list[Likeness]  # each at -2 and +2 standard deviations
    samples: list[Likeness]  # the first of the random bodies
    faults: list[Faults]  # of each random body


def portray(model: BodyModel, random_bodies: int, progress: Progress = silent) -> Portrait:
    template, space, random = model.template, model.space, np.random.default_rng(0)
    lying, samples, faults = posture(template.skeleton), [], []
    for number in range(1, random_bodies + 1):
        progress(number / random_bodies, "Drawing synthetic bodies")
        shape = space.draw(Patient(), random)
        vertices = model.sound_vertices(shape, lying)
        faults.append(faults_of(template, vertices))
        if number <= BODIES_SHOWN:
            samples.append(Likeness(f"Synthetic {number}, {_height(model, shape)}", [picture(template, vertices)]))
    return Portrait(
        whole_body_components=len(space.modes),
        components=space.size,
        patients={name: own.patients for name, own in zip(template.names, space.local, strict=True)},
        credits=model.credits,
        variance=cumulative_variance(model),
        modes=list(_modes(model)),
        samples=samples,
        faults=faults,
    )


def cumulative_variance(model: BodyModel) -> dict[str, Floats]:
    """(size,) percent of the vertices' variance that `model.truncated(1)`, `(2)` and so on keep, by layer."""
    template, space = model.template, model.space
    sizes = np.concatenate([np.square(own.modes).sum(axis=(1, 2)) for own in space.local])
    variances = {}
    for label, layer in {"bones": "bone", "organs": "organ", "skin": "skin"}.items():
        gram = template.basis.gram(template.layer(layer).astype(float))
        whole = [np.vdot(mode, gram @ mode) for mode in space.modes]
        along_axes = (space.local_matrix[axis::3] for axis in range(3))
        local = sum(modes.multiply(gram @ modes).sum(axis=0) for modes in along_axes)
        variances[label] = np.concatenate([whole, np.ravel(local)[np.argsort(-sizes)]])
    variances = {"whole body": np.sum(list(variances.values()), axis=0), **variances}
    return {label: 100 * np.cumsum(own) / own.sum() for label, own in variances.items() if own.any()}


def faults_of(template: Template, vertices: Floats) -> Faults:
    """Of a body's (V, 3) RAS mm vertices."""
    skin = template.part(vertices, "skin")
    is_bone = template.within(*BONES)
    outside = template.owners[is_bone][~encloses(skin, vertices[is_bone])]
    first, second = unit(skin.face_vectors)[face_pairs(skin).T]
    folded = dot(first, second) < np.cos(np.radians(FOLD_DEGREES))
    return Faults(len(outside), int(folded.sum()), " ".join(template.names[index] for index in np.unique(outside)))


def _modes(model: BodyModel) -> Iterator[Likeness]:
    lying = posture(model.template.skeleton)
    for number, direction in enumerate(np.eye(len(model.space.modes))[:MODES_SHOWN], 1):
        for deviations in (-2, 2):
            shape = deviations * direction
            vertices = model.vertices(shape, lying)
            views = [picture(model.template, vertices, view) for view in (FRONT, SIDE)]
            yield Likeness(f"Mode {number} at {deviations:+} SD, {_height(model, shape)}", views)


def _height(model: BodyModel, shape: Floats) -> str:
    return f"{height_cm(model.template, model.rest_vertices(shape)):.0f} cm"
