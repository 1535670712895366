"""Registering the template to a segmentation."""

from dataclasses import dataclass, field
from pathlib import Path

from bosslib.anatomy.patient import Patient
from bosslib.files.cases import CaseFiles
from bosslib.files.results import write_result
from bosslib.model.body import Body
from bosslib.model.template import Template
from bosslib.progress import Progress, silent, span
from bosslib.registration.pipeline import register_scan
from bosslib.registration.situs import model_for
from bosslib.surfaces.scan import Scan
from bosslib.surfaces.segmentation import Case
from bosslib.workflows.surfaces import model_and_surfaces


@dataclass(frozen=True)
class RegisterOptions:
    case: Case | CaseFiles
    output: Path | None = None  # the folder to write, if any
    patient: Patient = field(default_factory=Patient)  # takes precedence over what the case says
    model: Path | None = None  # in place of the shipped one


@dataclass(frozen=True)
class RegisterResult:
    template: Template
    body: Body
    scan: Scan


def register(options: RegisterOptions, progress: Progress = silent) -> RegisterResult:
    model, given = model_and_surfaces(options.model, options.case, span(progress, 0.0, 0.25))
    patient = options.patient.completed_by(given.case.stated, strict=False)
    body = register_scan(model_for(model, given.case), given.scan, patient, span(progress, 0.25, 0.93))
    if options.output:
        progress(0.93, "Writing the results")
        title = "Registered body"
        write_result(options.output, model.template, body, title, given.case, unused_labels=given.scan.unused_labels)
    progress(1.0, "Registered")
    return RegisterResult(model.template, body, given.scan)
