"""Fitting the model's pose and shape to some or all of a segmentation, to predict the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bosslib.anatomy.patient import Patient
from bosslib.errors import InputError
from bosslib.files.cases import CaseFiles
from bosslib.files.results import write_result
from bosslib.model.body import Body
from bosslib.model.template import Template
from bosslib.progress import Progress, silent, span
from bosslib.registration.pipeline import fit_scan
from bosslib.registration.situs import model_for
from bosslib.surfaces.segmentation import Case
from bosslib.workflows.surfaces import model_and_surfaces


@dataclass(frozen=True)
class FitOptions:
    case: Case | CaseFiles
    output: Path | None = None  # the folder to write, if any
    use: Sequence[str] = ("*",)  # structure names and shell patterns; the rest is hidden from the fit
    components: int | None = None  # all, by default
    patient: Patient = field(default_factory=Patient)  # takes precedence over what the case says
    model: Path | None = None  # in place of the shipped one


@dataclass(frozen=True)
class FitResult:
    template: Template
    body: Body  # with `deviations`, and with errors for the hidden structures too


def fit(options: FitOptions, progress: Progress = silent) -> FitResult:
    if options.components is not None and options.components < 1:
        raise InputError(f"{options.components} components are too few. Give 1 or more.")
    model, given = model_and_surfaces(options.model, options.case, span(progress, 0.0, 0.35))
    model = model.truncated(options.components) if options.components else model
    patient = options.patient.completed_by(given.case.stated, strict=False)
    body = fit_scan(model_for(model, given.case), given.scan, patient, options.use, span(progress, 0.35, 0.92))
    if options.output:
        progress(0.92, "Writing the results")
        write_result(options.output, model.template, body, "Model fit", given.case, components=model.space.size)
    progress(1.0, "Fitted")
    return FitResult(model.template, body)
