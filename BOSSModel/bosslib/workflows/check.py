"""Checking the segmentation of one case, or of each in a folder."""

from dataclasses import dataclass, field
from pathlib import Path

from bosslib.anatomy.patient import Patient
from bosslib.checks.results import CaseCheck
from bosslib.files.cases import CaseFiles
from bosslib.surfaces.segmentation import Case


@dataclass(frozen=True)
class CheckOptions:
    cases: Case | CaseFiles  # one case, or `CaseFiles(folder)` for a folder of them
    output: Path | None = None  # the folder to write, if any
    patient: Patient = field(default_factory=Patient)  # of one case; takes precedence over what the case says
    model: Path | None = None  # in place of the shipped one
    jobs: int | None = None  # processes for a folder of cases; one a core if None


@dataclass(frozen=True)
class CheckResult:
    cases: dict[str, CaseCheck]  # by name, the highest score first
    refused: dict[str, str]  # of a folder of cases: the reason, by name
    report_path: Path | None
