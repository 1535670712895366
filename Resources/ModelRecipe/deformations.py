"""A smooth deformation prior: what a tape measure cannot tell about the inside of a body."""

import numpy as np

from bosslib.anatomy.structures import ORGANS
from bosslib.geometry.arrays import Floats
from bosslib.model.template import Template
from variations import Variations

WHOLE_TRUNK = ((220.0, 5.0), (100.0, 2.5))  # length scale and standard deviation, mm
VISCERA = ((120.0, 6.0),)
EACH_ORGAN = ((90.0, 4.0),)
WAVES = 48


class Deformations:
    """Draws from Gaussian processes, each as a sum of random plane waves. A wave's slope is known, so it is
    written straight into the patch basis."""

    def __init__(self, template: Template) -> None:
        self._basis, variations = template.basis, Variations(template)
        weights = template.patch_weights
        self._share = lambda values: weights.T @ values / weights.sum(axis=0)
        self._organs = [self._share(template.within(name)) > 0.5 for name in ORGANS]
        self._trunk = self._share(1 - variations.shares["humerus"] - variations.shares["femur"])

    def draw(self, random: np.random.Generator) -> Floats:
        """(4P, 3) mm."""
        field = sum(self._waves(*scale, np.ones(len(self._trunk), bool), random) for scale in WHOLE_TRUNK)
        field = field * self._trunk[:, None, None]
        field += sum(self._waves(*scale, np.any(self._organs, axis=0), random) for scale in VISCERA)
        field += sum(self._waves(*scale, organ, random) for scale in EACH_ORGAN for organ in self._organs)
        return field.reshape(-1, 3)

    def _waves(self, length_mm: float, spread_mm: float, patches: np.ndarray, random: np.random.Generator) -> Floats:
        frequencies = random.standard_normal((WAVES, 3)) / length_mm
        amplitudes = random.standard_normal((WAVES, 3)) * spread_mm * np.sqrt(2 / WAVES)
        phases = self._basis.centres[patches] @ frequencies.T + random.uniform(0, 2 * np.pi, WAVES)
        slopes = np.cos(phases) @ (frequencies[:, :, None] * amplitudes[:, None]).reshape(WAVES, 9)
        field = np.zeros((len(patches), 4, 3))
        field[patches, 0] = np.sin(phases) @ amplitudes
        field[patches, 1:] = slopes.reshape(-1, 3, 3) * self._basis.radii[patches, None, None]
        return field
