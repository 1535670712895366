"""Things about a case that its user should know."""

from dataclasses import dataclass, field

ALARM, NOTE, MOST = 1.0, 0.0, 10.0
"""Scores: the least that says a label is probably wrong, that of what is no fault, and the highest."""


@dataclass(frozen=True)
class Finding:
    code: str  # docs/checks.md lists them
    structures: tuple[str, ...]
    message: str
    score: float = field(default=ALARM, compare=False)  # the evidence, as a multiple of what raises an alarm

    @property
    def entry(self) -> dict[str, object]:
        """As `report.json` and `body.boss` hold it."""
        return {"code": self.code, "structures": self.structures, "message": self.message}
