"""Estimating a default patient, and laying it over a scan."""

from dataclasses import dataclass
from pathlib import Path

from bosslib.anatomy.patient import Patient
from bosslib.estimation.default_patient import default_patient
from bosslib.files.cases import CaseFiles
from bosslib.files.model_file import read_model
from bosslib.files.results import write_result
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel
from bosslib.model.template import Template
from bosslib.progress import Progress, silent, span
from bosslib.surfaces.segmentation import Case


@dataclass(frozen=True)
class EstimateOptions:
    patient: Patient  # what it leaves unknown is taken from the case, or else is average
    on: Case | CaseFiles | None = None  # the scan to place the body on
    output: Path | None = None  # the folder to write, if any
    model: Path | None = None  # in place of the shipped one


@dataclass(frozen=True)
class EstimateResult:
    template: Template
    body: Body


def estimate(options: EstimateOptions, progress: Progress = silent) -> EstimateResult:
    progress(0.0, "Reading the model")
    model = read_model(options.model)
    if options.on:
        body, case = _placed(model, options.patient, options.on, span(progress, 0.05, 0.9))
    else:
        body, case = default_patient(model, options.patient), None
    if options.output:
        progress(0.9, "Writing the results")
        write_result(options.output, model.template, body, f"Default patient: {body.patient}", case)
    progress(1.0, "Estimated")
    return EstimateResult(model.template, body)


def _placed(model: BodyModel, patient: Patient, on: Case | CaseFiles, progress: Progress) -> tuple[Body, Case]:
    # Imported here so that an estimate without a scan starts quickly.
    from bosslib.registration.pipeline import compared_with, pose_on_scan
    from bosslib.workflows.surfaces import SurfacesOptions, make_surfaces

    given = make_surfaces(SurfacesOptions(on), span(progress, 0.0, 0.4))
    patient = patient.completed_by(given.case.stated)
    body = default_patient(model, patient, pose_on_scan(model, given.scan, patient, span(progress, 0.4, 1.0)))
    return compared_with(model.template, given.scan, body), given.case
