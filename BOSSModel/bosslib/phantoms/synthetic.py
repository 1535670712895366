"""A synthetic scan of a body drawn from the model."""

import numpy as np
from scipy import ndimage

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import VERTEBRAE
from bosslib.geometry.volume import Grid, Volume
from bosslib.model.body_model import BodyModel
from bosslib.model.postures import posture, with_angles
from bosslib.phantoms.voxels import VALUES, hounsfield, label_map

SPACING_MM = 2.0
NOISE_HU = 12.0


def synthetic_scan(model: BodyModel, patient: Patient, random: np.random.Generator) -> tuple[Volume, Volume]:
    """The labels (as `LABELS`, without the skin) and the CT of a torso, arms up and lying slightly bent."""
    template, skeleton = model.template, model.template.skeleton
    shape = model.space.draw(patient, random)
    pose = with_angles(skeleton, posture(skeleton, arms="up"), dict.fromkeys(VERTEBRAE[12:], (0.0, 0.6, 0.3)))
    meshes = template.parts(model.sound_vertices(shape, pose))

    bottom, top = meshes["hip_left"].points[:, 2].min() - 20, meshes["vertebrae_C7"].points[:, 2].max()
    skin = meshes["skin"].points
    skin = skin[(skin[:, 2] > bottom) & (skin[:, 2] < top)]
    margin = np.array([15, 15, 0])
    labels = label_map(meshes, Grid.covering(skin.min(axis=0) - margin, skin.max(axis=0) + margin, SPACING_MM))
    ct = ndimage.gaussian_filter(hounsfield(labels).voxels, 0.6) + random.normal(0, NOISE_HU, labels.grid.shape)
    labels.voxels[labels.voxels == VALUES["skin"]] = 0
    return labels, Volume(ct.astype(np.int16), labels.grid)
