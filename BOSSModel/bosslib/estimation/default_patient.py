"""The body that the model expects of someone of a given sex, height and weight."""

import numpy as np

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import STRUCTURES
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel
from bosslib.model.postures import posture
from bosslib.model.skeleton import Pose


def default_patient(model: BodyModel, patient: Patient, pose: Pose | None = None) -> Body:
    """Supine with the arms down, unless a pose is given. No vertex of it is observed."""
    shape = model.space.given(patient)[0]
    pose = pose or posture(model.template.skeleton)
    vertices = model.sound_vertices(shape, pose)
    return Body(
        template=model.template.fingerprint,
        vertices=vertices,
        pose=pose,
        observed=np.zeros(len(vertices), bool),
        residuals=np.full(len(vertices), np.nan),
        status=dict.fromkeys(STRUCTURES, "inferred"),
        errors_mm={},
        patient=patient,
    )
