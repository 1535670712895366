"""Drawing a virtual cohort."""

from dataclasses import dataclass, field
from pathlib import Path

from bosslib.anatomy.patient import Patient
from bosslib.files.exports import DEFAULT_SPACING_MM
from bosslib.model.body import Body
from bosslib.model.template import Template


@dataclass(frozen=True)
class SampleOptions:
    count: int = 1
    seed: int = 0
    patient: Patient = field(default_factory=Patient)  # what it leaves unknown varies as in the population
    posture: str = "arms_down"  # a name in `model.postures.POSTURES`
    output: Path | None = None  # the folder to write; without one, the bodies are returned
    format: str = "meshes"  # a name in `files.exports.FORMATS`
    spacing_mm: float = DEFAULT_SPACING_MM
    model: Path | None = None  # in place of the shipped one


@dataclass(frozen=True)
class SampleResult:
    template: Template
    patients: dict[str, Patient]  # each body's sex, height and weight as measured, by its name
    bodies: dict[str, Body]  # empty if they were written
