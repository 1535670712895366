"""Checking the segmentation of one case, or of each in a folder."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from bosslib.anatomy.labels import meaning_of
from bosslib.anatomy.patient import Patient
from bosslib.checks.case import check_scan
from bosslib.checks.results import CaseCheck
from bosslib.errors import InputError
from bosslib.files.cases import CT_NAMES, LABEL_MAP_NAMES, CaseFiles, first_in
from bosslib.files.check_report import REPORT, check_report_fits, write_check_report
from bosslib.files.cohorts import find_cases
from bosslib.files.folders import labels_of
from bosslib.files.images import is_image
from bosslib.files.meshes import is_mesh
from bosslib.files.model_file import read_model
from bosslib.progress import Progress, silent, span
from bosslib.registration.situs import model_for
from bosslib.surfaces.segmentation import Case
from bosslib.workers.local import run_all
from bosslib.workflows.surfaces import SurfacesOptions, make_surfaces


@dataclass(frozen=True)
class CheckOptions:
    cases: Case | CaseFiles  # one case, or `CaseFiles(folder)` for a folder of them
    output: Path | None = None  # the folder to write, if any
    patient: Patient = field(default_factory=Patient)  # of one case; takes precedence over what the case says
    model: Path | None = None  # in place of the shipped one
    jobs: int | None = None  # processes for a folder of cases; one a core if None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"--jobs is {self.jobs}. Give 1 or more, or leave it out to use every core.")


@dataclass(frozen=True)
class CheckResult:
    cases: dict[str, CaseCheck]  # by name, the highest score first
    refused: dict[str, str]  # of a folder of cases: the reason, by name
    report_path: Path | None


def check(options: CheckOptions, progress: Progress = silent) -> CheckResult:
    """A folder's workers are new Python processes, so a script calls this under `if __name__ == "__main__":`."""
    given, refused = options.cases, dict[str, str]()
    path = given.segmentation if isinstance(given, CaseFiles) else None
    if path and options.output and options.output.resolve() == path.resolve():
        raise InputError(f"{path} is what is to be checked. Give the report a folder of its own.")
    if options.output:
        check_report_fits(options.output)
    if isinstance(given, CaseFiles) and _holds_cases(given.segmentation):
        cases, refused = _check_cohort(given, options, span(progress, 0.0, 0.98))
    else:
        name = given.segmentation.resolve().name if isinstance(given, CaseFiles) else given.name
        cases = {name: _check_case(given, options.patient, options.model, span(progress, 0.0, 0.98))}
    cases = dict(sorted(cases.items(), key=lambda item: (-item[1].score, -len(item[1].alarms), item[0])))
    if options.output:
        write_check_report(options.output, cases, refused)
    progress(1.0, "Checked")
    return CheckResult(cases, refused, options.output and options.output / REPORT)


def _holds_cases(path: Path) -> bool:
    """As opposed to the files of one case."""
    if not path.is_dir() or first_in(path, "segmentations", "meshes", *LABEL_MAP_NAMES, *CT_NAMES):
        return False
    inside = [each for each in path.iterdir() if not each.name.startswith(".")]
    images = [file for file in inside if is_image(file)]
    if any(map(is_mesh, inside)) or any(map(meaning_of, labels_of(images).values())):
        return False
    return bool(images) or any(each.is_dir() for each in inside)


def _check_case(given: Case | CaseFiles, patient: Patient, path: Path | None, progress: Progress = silent) -> CaseCheck:
    model, made = read_model(path), make_surfaces(SurfacesOptions(given), span(progress, 0.0, 0.4))
    patient, name = patient.completed_by(made.case.stated, strict=False), path.name if path else "the shipped model"
    return check_scan(model_for(model, made.case), name, made.case, made.scan, patient, span(progress, 0.4, 1.0))


def _check_cohort(
    given: CaseFiles, options: CheckOptions, progress: Progress
) -> tuple[dict[str, CaseCheck], dict[str, str]]:
    folder = given.segmentation
    if given.ct or options.patient != Patient():
        raise InputError(
            f"{folder} holds several cases, and --ct and a patient's values are of one. Put them in each case's "
            "folder, or in a table of the patients."
        )
    read_model(options.model)  # a mistake here would fail every case
    tasks = {
        name: partial(_check_case, replace(files, corrections=given.corrections), Patient(), options.model)
        for name, files in find_cases(folder, given.labels).items()
        if not (options.output and files.segmentation == options.output.resolve())  # an earlier report
    }
    progress(0.0, f"Checking {len(tasks)} cases")
    cases, refused = run_all(tasks, options.jobs, progress)
    if not cases:
        first = "".join(f" The first of {len(refused)}, {name}: {refused[name]}" for name in sorted(refused)[:1])
        raise InputError(f"No case in {folder} could be checked.{first}")
    return cases, refused
