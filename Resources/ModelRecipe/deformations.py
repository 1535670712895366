"""A smooth deformation prior: what a tape measure cannot tell about the inside of a body."""

from fnmatch import fnmatch

import numpy as np

from bosslib.anatomy.structures import STRUCTURES
from bosslib.geometry.arrays import Floats, Ints, length, unit
from bosslib.learning.ppca import leading
from bosslib.model.shape_space import AVERAGE_BULK_MM, LocalModes
from bosslib.model.template import Template
from variations import Variations

Scales = tuple[tuple[float, float], ...]
"""Of Gaussian processes: length scale and standard deviation, in mm."""

WHOLE_TRUNK: Scales = ((220.0, 5.0), (100.0, 2.5))
VISCERA: Scales = ((130.0, 8.0),)
LOCAL: dict[str, tuple[int, Scales]] = {  # the number of modes, too. The first match holds.
    "skin": (90, ((140.0, 4.0), (60.0, 2.0))),
    "vertebrae_*": (14, ((35.0, 1.1), (14.0, 0.5))),
    "rib_*": (12, ((150.0, 5.0), (50.0, 1.5))),
    "hip_*": (32, ((90.0, 2.2), (35.0, 1.2))),
    "sacrum": (28, ((70.0, 2.2), (28.0, 1.2))),
    "scapula_*": (22, ((120.0, 4.0), (45.0, 1.5))),
    "sternum": (14, ((120.0, 3.0), (40.0, 1.2))),
    "costal_cartilages": (30, ((100.0, 3.5), (40.0, 1.8))),
    "clavicula_*": (10, ((80.0, 2.2), (30.0, 0.8))),
    "femur_*": (16, ((200.0, 2.5), (45.0, 1.1))),
    "humerus_*": (12, ((200.0, 2.5), (45.0, 0.9))),
    "skull": (12, ((110.0, 1.3),)),
    "lung_*": (48, ((120.0, 4.0), (50.0, 2.5))),
    "liver": (48, ((110.0, 6.0), (45.0, 3.5))),
    "bowel": (36, ((110.0, 7.0), (50.0, 4.0))),
    "stomach": (30, ((90.0, 8.0), (40.0, 3.5))),
    "urinary_bladder": (20, ((70.0, 7.0), (35.0, 2.5))),
    "aorta": (24, ((130.0, 4.0), (45.0, 2.0))),
    "esophagus": (14, ((110.0, 3.5), (40.0, 1.5))),
    "trachea": (12, ((100.0, 3.0), (40.0, 1.2))),
    "organ": (26, ((100.0, 6.5), (40.0, 2.5))),
    "bone": (0, ()),  # of the forearm, hand, shank and foot, which are too close under the skin to vary alone
}
BULK_PER_BREATH_MM = 24.0
WAVES, DRAWS = 48, 400


class Deformations:
    def __init__(self, template: Template) -> None:
        self._template, self._basis, variations = template, template.basis, Variations(template)
        self._organs = np.flatnonzero(self._per_patch(template.layer("organ")) > 0.5)
        self._trunk = self._per_patch(1 - variations.shares["humerus"] - variations.shares["femur"])
        self._breathing = np.array([template.basis.project(field) for field in variations.breathing().values()])
        self._fleshy = self._per_patch(
            1 - np.sum([variations.shares[name] for name in ("hand", "foot", "skull")], axis=0)
        )

    def _per_patch(self, values: np.ndarray) -> Floats:
        return self._template.patch_weights.T @ values / self._template.patch_weights.sum(axis=0)

    def draw(self, bulk_mm: float, random: np.random.Generator) -> Floats:
        """(4P, 3) mm, across structures, for a body of this bulk (see `bulk_mm`)."""
        # A heavy belly lifts the diaphragm. Without that, the lungs would grow with the girth of the chest.
        breathing = random.standard_normal(2) - [(bulk_mm - AVERAGE_BULK_MM) / BULK_PER_BREATH_MM, 0]
        field = self._waves(WHOLE_TRUNK, np.arange(len(self._trunk)), random) * self._trunk[:, None, None]
        field[self._organs] += self._waves(VISCERA, self._organs, random)
        return field.reshape(-1, 3) + np.tensordot(breathing, self._breathing, 1)

    def local_modes(self, name: str, evidence: float, random: np.random.Generator) -> LocalModes:
        count, scales = next(row for key, row in LOCAL.items() if fnmatch(name, key) or key == STRUCTURES[name].layer)
        patches = np.arange(len(self._trunk))[self._template.patch_spans[name]]
        if not count:
            return LocalModes(np.empty((0, 4 * len(patches), 3), np.float32), evidence, 0)
        draws = np.array([self._waves(scales, patches, random) for _ in range(DRAWS)])
        if name == "skin":  # flesh thickens and thins; the skin does not slide
            normals = unit(self._template.patch_weights.T @ self._template.mesh.normals)[patches, None]
            draws = draws[..., :1] * normals * ((0.4 + 0.6 * self._trunk) * self._fleshy)[patches, None, None]
        elif name.startswith(("rib", "femur", "humerus", "clavicula")):  # its head stays in its socket
            joints = self._template.joint_regressor @ self._template.mesh.points
            head = length(self._basis.centres[patches] - joints[self._template.skeleton.index(name)]).argmin()
            draws[:, :, 0] -= 0.8 * draws[:, head, None, 0]
        modes = leading(draws.reshape(DRAWS, -1) / np.sqrt(DRAWS), count)
        return LocalModes(modes.reshape(len(modes), -1, 3).astype(np.float32), evidence, 0)

    def _waves(self, scales: Scales, patches: Ints, random: np.random.Generator) -> Floats:
        """(p, 4, 3) mm: a sum of random plane waves. Their slopes are known, so they go straight into the patches."""
        lengths_mm, spreads_mm = np.repeat(scales, WAVES, axis=0).T[:, :, None]
        frequencies = random.standard_normal((len(lengths_mm), 3)) / lengths_mm
        amplitudes = random.standard_normal((len(lengths_mm), 3)) * spreads_mm * np.sqrt(2 / WAVES)
        phases = self._basis.centres[patches] @ frequencies.T + random.uniform(0, 2 * np.pi, len(lengths_mm))
        slopes = (np.cos(phases) @ (frequencies[:, :, None] * amplitudes[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
        return np.concatenate(
            [(np.sin(phases) @ amplitudes)[:, None], slopes * self._basis.radii[patches, None, None]], 1
        )
