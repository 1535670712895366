"""Height and weight of a body."""

import numpy as np

from bosslib.geometry.arrays import Floats
from bosslib.model.template import Template

FAT_DENSITY, LEAN_DENSITY = 0.9, 1.1  # kg/l, Siri's two compartments
LUNG_DENSITY = 0.26  # kg/l, inflated
TYPICAL_AGE = 45


def height_cm(template: Template, rest_vertices: Floats) -> float:
    """From sole to crown, for (V, 3) vertices in the rest pose."""
    return float(np.ptp(rest_vertices[template.span("skin"), 2])) / 10


def weight_kg(template: Template, rest_vertices: Floats, sex: str | None) -> float:
    """Volume times density, with Deurenberg's share of fat for the sex and BMI."""
    body, *lungs = (template.part(rest_vertices, name).volume_ml / 1000 for name in ("skin", "lung_left", "lung_right"))
    weight, maleness = body, {"F": 0, "M": 1, None: 0.5}[sex]
    height_m = height_cm(template, rest_vertices) / 100
    for _ in range(3):  # the share of fat depends on the weight itself, but weakly
        bmi = weight / height_m**2
        fat = np.clip((1.2 * bmi + 0.23 * TYPICAL_AGE - 10.8 * maleness - 5.4) / 100, 0.05, 0.6)
        weight = (body - sum(lungs)) / (fat / FAT_DENSITY + (1 - fat) / LEAN_DENSITY) + sum(lungs) * LUNG_DENSITY
    return float(weight)
