"""The fits and predictions that one case puts a model through."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from bosslib.anatomy.structures import BONES, ORGANS
from bosslib.evaluation.measurements import Measurement, Reference
from bosslib.evaluation.specificity import whole_shapes
from bosslib.geometry.arrays import Floats
from bosslib.learning.admission import reason_to_hold_back
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel
from bosslib.registration.model_fit import fit_to_vertices
from bosslib.registration.pipeline import fit_scan
from bosslib.surfaces.scan import Scan

CURVE_COMPONENTS = (2, 5, 10, 25, 50, 100, 300)
BOX_COMPONENTS = (10, 50)  # as in the paper's Figures 7, 9 and 10


class Protocol(StrEnum):
    VERTICES = "vertex to vertex"
    MEAN = "mean shape, pose fitted"
    METADATA = "from metadata, pose fitted"
    SKIN = "from skin, pose fitted"
    FIT = "boss fit"
    FIT_SKIN = "boss fit, skin alone"
    FIT_SKELETON = "boss fit, skeleton alone"


NEEDS = {
    Protocol.METADATA: "a known sex, height and weight",
    Protocol.SKIN: "skin, and a bone or an organ",
    Protocol.FIT_SKIN: "skin, and a bone or an organ",
    Protocol.FIT_SKELETON: "a bone and an organ",
}


class Trial(NamedTuple):
    protocol: Protocol
    components: int | None = None  # None if the model is not truncated

    @property
    def components_label(self) -> str:
        return "all" if self.components is None else str(self.components)


BASELINE = Trial(Protocol.MEAN, 0)


@dataclass(frozen=True, eq=False)
class CaseEvaluation:
    """Small, and free of the model, so that the cases of one report may each have had their own."""

    trials: dict[Trial, list[Measurement]] = field(default_factory=dict)  # those that the case allows
    shapes: dict[str, Floats] = field(default_factory=dict)  # see `whole_shapes`
    held_back: str | None = None  # the reason, if the registration is no reference to measure against


def evaluate_case(model: BodyModel, body: Body, scan: Scan) -> CaseEvaluation:
    """`body` is the registration of the scan, on the model's template."""
    if reason := reason_to_hold_back(body):
        return CaseEvaluation(held_back=reason)
    reference, trials = Reference(model.template, body), {}
    for trial, own_model, shape in _vertex_trials(model, body, reference.shown):
        fitted = fit_to_vertices(own_model, body, shape=shape)
        trials[trial] = list(reference.vertex_errors(own_model.vertices(fitted.shape, fitted.pose)))
    for trial, own_model, use in _scan_trials(model, scan, reference.shown):
        trials[trial] = list(reference.fit_errors(fit_scan(own_model, scan, body.patient, use)))
    return CaseEvaluation(trials, whole_shapes(model.template, body))


def _vertex_trials(model: BodyModel, body: Body, shown: set[str]) -> Iterator[tuple[Trial, BodyModel, Floats | None]]:
    """Each with the shape that is given, if only the pose is fitted."""
    yield BASELINE, model.truncated(1), np.zeros(1)
    for count, truncated in _truncations(model, CURVE_COMPONENTS):
        yield Trial(Protocol.VERTICES, count), truncated, None
    if body.patient.sex and body.patient.height_cm and body.patient.weight_kg:
        yield Trial(Protocol.METADATA), model.without_local_modes(), model.space.given(body.patient)[0]
    if shown > {"skin"}:
        skin = body.observed & model.template.layer("skin")
        yield Trial(Protocol.SKIN), model, fit_to_vertices(model, body, skin).shape


def _scan_trials(model: BodyModel, scan: Scan, shown: set[str]) -> Iterator[tuple[Trial, BodyModel, list[str]]]:
    """Each with the structures that the fit may use."""
    for count, truncated in _truncations(model, BOX_COMPONENTS):
        yield Trial(Protocol.FIT, count), truncated, ["*"]
    if shown > {"skin"}:
        yield Trial(Protocol.FIT_SKIN), model, ["skin"]
    if shown.intersection(BONES) and shown.intersection(ORGANS):
        labelled = {name for surface in scan.surfaces.values() for name in surface.covers}
        yield Trial(Protocol.FIT_SKELETON), model, [name for name in BONES if name in labelled]


def _truncations(model: BodyModel, counts: tuple[int, ...]) -> Iterator[tuple[int | None, BodyModel]]:
    yield from ((count, model.truncated(count)) for count in counts if count <= model.space.size)
    yield None, model
