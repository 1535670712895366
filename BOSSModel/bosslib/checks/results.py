"""What the checks say of one case."""

from dataclasses import dataclass

from bosslib.anatomy.findings import ALARM, Finding


@dataclass(frozen=True)
class StructureCheck:
    status: str  # whole, cut (by the scan's edge), partial (labelled in part) or absent
    volume_ml: float | None = None  # of the label
    volume_z: float | None = None  # against `CaseCheck.reference`; only for a whole structure
    expected_ml: float | None = None  # the reference's mean, where there is a z-score


@dataclass(frozen=True)
class CaseCheck:
    findings: tuple[Finding, ...]  # the highest score first; those below `ALARM` are notes
    structures: dict[str, StructureCheck]  # those that are labelled, or should be
    reference: str  # the population of the z-scores, in words

    @property
    def alarms(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.score >= ALARM)

    @property
    def score(self) -> float:
        return max((finding.score for finding in self.findings), default=0.0)
