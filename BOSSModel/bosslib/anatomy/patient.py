"""What is known of a patient."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace

from bosslib.errors import InputError

HEIGHT_RANGE_CM = (140.0, 205.0)
BMI_RANGE = (15.0, 55.0)


@dataclass(frozen=True)
class Patient:
    """Any of these may be unknown."""

    sex: str | None = None  # F or M
    height_cm: float | None = None
    weight_kg: float | None = None

    def __post_init__(self) -> None:
        if self.sex not in (None, "F", "M"):
            raise InputError(f"The sex is {self.sex!r}. Give F or M.")
        low, high = HEIGHT_RANGE_CM
        if self.height_cm is not None and not low <= self.height_cm <= high:
            raise InputError(f"The height is {self.height_cm:g} cm. The model covers adults of {low:g} to {high:g} cm.")
        lightest = BMI_RANGE[0] * ((self.height_cm or low) / 100) ** 2
        heaviest = BMI_RANGE[1] * ((self.height_cm or high) / 100) ** 2
        if self.weight_kg is not None and not lightest <= self.weight_kg <= heaviest:
            raise InputError(
                f"The weight is {self.weight_kg:g} kg. The model covers a BMI of {BMI_RANGE[0]:g} to "
                f"{BMI_RANGE[1]:g}, which here is {lightest:.0f} to {heaviest:.0f} kg."
            )

    def __str__(self) -> str:
        known = self.sex, self.height_cm and f"{self.height_cm:g} cm", self.weight_kg and f"{self.weight_kg:g} kg"
        return ", ".join(str(text) for text in known if text) or "sex, height and weight unknown"

    def completed_by(self, other: Patient) -> Patient:
        """With the other's values where this one has none."""
        return replace(other, **{name: value for name, value in asdict(self).items() if value is not None})
