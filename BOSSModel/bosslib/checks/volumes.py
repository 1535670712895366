"""The volumes that the model expects of a patient, and how widely they vary."""

from dataclasses import dataclass

import numpy as np

from bosslib.anatomy.patient import Patient
from bosslib.checks.limits import AMONG_VERTEBRAE, kind_of
from bosslib.geometry.mesh import Mesh
from bosslib.model.body_model import BodyModel
from bosslib.registration.spine import FULLER

LEAST_SPREADS = {
    **{"stomach": 0.55, "urinary_bladder": 0.65, "rectum": 0.55, "bowel": 0.4, "lung": 0.3},  # these fill and empty
    **{"aorta": 0.3, "esophagus": 0.3, "trachea": 0.3, "rib_11": 0.3, "rib_12": 0.45},  # segmenters end these at will
    "kidney": 0.25,  # McNally et al. 2014
}
"""The model has seen too few of these to know how they vary. Nothing varies less than a vertebra among others."""


@dataclass(frozen=True)
class Expected:
    volume_ml: float
    spread: float  # the standard deviation of the volume's logarithm

    def z_score(self, volume_ml: float) -> float:
        return float(np.log(volume_ml / self.volume_ml) / self.spread)


def expected_volumes(model: BodyModel, patient: Patient) -> dict[str, Expected]:
    """A volume changes with each vertex by its share of the surface, along its normal. So no body need be drawn."""
    template, space = model.template, model.space
    shape, precision = space.given(patient)
    body = Mesh(model.rest_vertices(shape), template.mesh.faces)
    gradient = template.basis.matrix.T @ (body.normals * body.point_areas[:, None]) / 1000  # ml for each coefficient
    covariance, expected = np.linalg.inv(precision), {}
    for (name, patches), local in zip(template.patch_spans.items(), space.local, strict=True):
        rows, volume_ml = slice(4 * patches.start, 4 * patches.stop), template.part(body.points, name).volume_ml
        whole, own = (np.tensordot(modes, gradient[rows]) for modes in (space.modes[:, rows], local.modes))
        spread = float(np.sqrt(whole @ covariance @ whole + own @ own)) / volume_ml
        least = LEAST_SPREADS.get(kind_of(name), AMONG_VERTEBRAE)
        expected[name] = Expected(volume_ml * FULLER.get(name, 1), max(spread, least))
    return expected


def reference_for(patient: Patient, model_name: str) -> str:
    """In words. Of what is known of a patient, only sex, height and weight narrow it."""
    like = Patient(patient.sex, patient.height_cm, patient.weight_kg)
    return f"the adults of {model_name}" + f", given {like}" * (like != Patient())
