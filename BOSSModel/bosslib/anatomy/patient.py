"""What is known of a patient, and who said so."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from bosslib.anatomy.units import amount_of, sex_of
from bosslib.errors import InputError

HEIGHT_RANGE_CM = (140.0, 205.0)
BMI_RANGE = (15.0, 55.0)


class Measure(NamedTuple):
    name: str  # for messages
    unit: str
    low: float  # the range that the model covers
    high: float


MEASURES = {
    "age_years": Measure("age", "years", 18, 110),
    "height_cm": Measure("height", "cm", *HEIGHT_RANGE_CM),
    "weight_kg": Measure("weight", "kg", 29, 232),
    "waist_cm": Measure("waist", "cm", 50, 180),
    "chest_cm": Measure("chest", "cm", 60, 180),
    "hip_cm": Measure("hip", "cm", 65, 190),
    "sagittal_diameter_cm": Measure("sagittal diameter", "cm", 10, 45),
}
FACTS = ("sex", *MEASURES)


class Statement(NamedTuple):
    """A value as a file or a user wrote it. It is read only if nothing overrules it."""

    text: str
    source: str


Statements = Mapping[str, Statement]
"""By the names in `FACTS`."""


@dataclass(frozen=True)
class Patient:
    """Any of these may be unknown."""

    sex: str | None = None  # F or M
    height_cm: float | None = None
    weight_kg: float | None = None
    age_years: float | None = None
    waist_cm: float | None = None  # girth at the top of the iliac crests
    chest_cm: float | None = None  # girth where it is fullest
    hip_cm: float | None = None  # girth at the buttocks
    sagittal_diameter_cm: float | None = None  # from the table to the top of the belly, at the iliac crests
    sources: Mapping[str, str] = field(default_factory=dict, compare=False)  # what was written, and where

    def __post_init__(self) -> None:
        if self.sex not in (None, "F", "M"):
            raise InputError(f"The sex is {self.sex!r}. Give F or M.")
        for fact, (name, unit, low, high) in MEASURES.items():
            if (value := getattr(self, fact)) is not None and not low <= value <= high:
                raise InputError(
                    f"The {name} is {value:g} {unit}. The model covers adults, with {low:g} to {high:g} {unit}."
                )
        if self.bmi and not BMI_RANGE[0] <= round(self.bmi, 1) <= BMI_RANGE[1]:
            lightest, heaviest = (bmi * (self.weight_kg or 0) / self.bmi for bmi in BMI_RANGE)
            raise InputError(
                f"The weight is {self.weight_kg:g} kg. The model covers a BMI of {BMI_RANGE[0]:g} to "
                f"{BMI_RANGE[1]:g}, which at {self.height_cm:g} cm is {lightest:.0f} to {heaviest:.0f} kg."
            )

    def __str__(self) -> str:
        texts = [self.sex] if self.sex else []
        for fact in ("height_cm", "weight_kg", "age_years", *list(MEASURES)[3:]):
            if value := getattr(self, fact):
                name, unit = MEASURES[fact][:2]
                texts.append(f"{name} " * (fact not in FACTS[:4]) + f"{value:.4g} {unit}")
        return ", ".join(texts) or "sex, height and weight unknown"

    @property
    def bmi(self) -> float | None:
        return self.weight_kg / (self.height_cm / 100) ** 2 if self.height_cm and self.weight_kg else None

    def completed_by(self, stated: Statements, strict: bool = True) -> Patient:
        """With the stated values where this one has none.

        Unless `strict`, a value that the model does not cover is left unknown. A child is refused either way.
        """
        patient = self
        for fact in FACTS:
            if getattr(self, fact) is not None or fact not in stated:
                continue
            text, source = stated[fact]
            value: Any = None
            try:
                value = sex_of(text) if fact == "sex" else amount_of(text, MEASURES[fact].unit, MEASURES[fact].name)
                patient, reading = replace(patient, **{fact: value}), _reading(fact, value)
            except InputError as error:
                if strict or (fact == "age_years" and value and value < MEASURES[fact].low):
                    raise InputError(f"{error} It comes from {source}: correct or overrule it.") from error
                reading = f"unknown. {error}"
            patient = replace(patient, sources={**patient.sources, fact: f"{source}: {text!r}, read as {reading}"})
        return patient


def _reading(fact: str, value: str | float | None) -> str:
    return "unknown" if value is None else str(value) if fact == "sex" else f"{value:g} {MEASURES[fact].unit}"


def statements(source: str, values: Mapping[str, object]) -> dict[str, Statement]:
    """Of the values that are not None."""
    return {fact: Statement(str(value), source) for fact, value in values.items() if value is not None}
