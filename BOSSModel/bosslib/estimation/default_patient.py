"""The body that is expected of someone of a given sex, height and weight."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.patient import FACTS, MEASURES, Patient
from bosslib.anatomy.structures import STRUCTURES
from bosslib.estimation.methods import DEFAULT_METHOD, predictor
from bosslib.estimation.posterior import Posterior, posterior
from bosslib.estimation.training import coefficients_of
from bosslib.estimation.uncertainty import Uncertainty
from bosslib.geometry.arrays import Bools, Floats
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel
from bosslib.model.gauge import ROOT_WEIGHT, gauge_of
from bosslib.model.postures import named_posture
from bosslib.model.shape_space import BULK
from bosslib.model.skeleton import Pose
from bosslib.model.skin_guard import guard_of


@dataclass(frozen=True, eq=False)
class Estimate:
    """A shape, in no pose yet."""

    model: BodyModel
    patient: Patient
    method: str
    coefficients: Floats  # (4P, 3) mm
    posterior: Posterior

    def posture(self, name: str = "arms_down") -> Pose:
        space = self.model.space
        bulk_mm = space.trait_mean[BULK] + self.posterior.shape @ space.trait_modes[:, BULK]
        return named_posture(self.model.template.skeleton, name, bulk_mm)

    def uncertainty(self, anchors: Bools | None = None) -> Uncertainty | None:
        """Only the default method has one. The (V,) anchors are what a scan holds in place."""
        return Uncertainty(self.model, self.patient, self.posterior, anchors) if self.method == DEFAULT_METHOD else None

    def body(self, pose: Pose, anchors: Bools | None = None) -> Body:
        """No vertex of it is observed."""
        template, uncertainty = self.model.template, self.uncertainty(anchors)
        coefficients = self.coefficients + self.model.space.correction(pose.rotations)
        vertices = template.posed(template.shaped(coefficients), pose)
        guard_of(template).cover(vertices, pose)
        return Body(
            template=template.fingerprint,
            vertices=vertices,
            pose=pose,
            observed=np.zeros(len(vertices), bool),
            residuals=np.full(len(vertices), np.nan),
            status=dict.fromkeys(STRUCTURES, "inferred"),
            errors_mm={},
            patient=self.patient,
            findings=(*self.posterior.findings, *self._unused()),
            deviations=uncertainty.deviations(pose) if uncertainty else None,
        )

    def _unused(self) -> list[Finding]:
        unused = [MEASURES[fact].name for fact in FACTS[4:] if getattr(self.patient, fact)]
        message = f"The {self.method} method takes only sex, height and weight, and left out: {', '.join(unused)}."
        return [Finding("unused_values", (), message)] if unused and self.method != DEFAULT_METHOD else []


def estimated(model: BodyModel, patient: Patient, method: str = DEFAULT_METHOD) -> Estimate:
    """The paper's methods take a missing height or weight from the posterior, and average over a missing sex."""
    belief = posterior(model, patient)
    coefficients = model.space.coefficients(belief.shape)
    if method != DEFAULT_METHOD:
        read = partial(gauge_of(model).read, coefficients, sex=patient.sex)
        height_cm = patient.height_cm or read(["stature"])[0] / 10
        measures = np.array([[height_cm, patient.weight_kg or read([ROOT_WEIGHT])[0] ** 2]])
        shapes = [predictor(model, method, sex == "M")(measures)[0] for sex in patient.sex or "FM"]
        coefficients = coefficients_of(model, np.mean(shapes, axis=0))
    return Estimate(model, patient, method, coefficients, belief)


def default_patient(model: BodyModel, patient: Patient, pose: Pose | None = None, method: str = DEFAULT_METHOD) -> Body:
    """Supine with the arms down, unless a pose is given."""
    estimate = estimated(model, patient, method)
    return estimate.body(pose or estimate.posture())
