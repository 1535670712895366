"""What is known of the patient. Each value may be left unknown."""

from collections.abc import Callable, Sequence
from typing import Any

from bosslib.anatomy.patient import MEASURES, Patient
from bosslib.panels.fields import ChoiceField, Field, OptionalSliderField
from bosslib.panels.panel import Section

BASICS = ("sex", "height_cm", "weight_kg")
FURTHER = tuple(fact for fact in MEASURES if fact not in BASICS)
SLIDERS = {  # where each starts, and its tooltip
    "height_cm": (170, "Standing height."),
    "weight_kg": (75, "Body weight."),
    "age_years": (50, "Age. The model covers adults."),
    "waist_cm": (95, "The girth at the top of the iliac crests."),
    "chest_cm": (100, "The girth of the chest where it is fullest."),
    "hip_cm": (102, "The girth at the buttocks."),
    "sagittal_diameter_cm": (22, "From the table to the top of the belly, at the iliac crests."),
}


class PatientFields:
    def __init__(self, section: Section, changed: Callable[[], Any] | None = None) -> None:
        self._changed = changed
        sex = ChoiceField({None: "Unknown", "F": "Female", "M": "Male"})
        self.fields: dict[str, Field] = {"sex": section.add("Sex", sex, "The patient's sex, if it is known.", changed)}
        self.add(section, BASICS[1:])

    def add(self, section: Section, facts: Sequence[str]) -> None:
        for fact in facts:
            (name, unit, low, high), (typical, tooltip) = MEASURES[fact], SLIDERS[fact]
            field = OptionalSliderField(f"{name.capitalize()}:", typical, low, high, unit)
            self.fields[fact] = section.add(name, field, tooltip, self._changed)

    def get(self) -> Patient:
        return Patient(**{fact: field.get() for fact, field in self.fields.items()})

    def set(self, patient: Patient) -> None:
        for fact, field in self.fields.items():
            field.set(getattr(patient, fact))
