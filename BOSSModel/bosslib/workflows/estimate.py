"""Estimating a default patient, and laying it over a scan."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bosslib.anatomy.patient import Patient
from bosslib.estimation.default_patient import estimated
from bosslib.estimation.methods import DEFAULT_METHOD
from bosslib.estimation.uncertainty import Interval, OrganIntervals, Uncertainty
from bosslib.files.model_file import read_model
from bosslib.files.results import writing_result
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel
from bosslib.model.skeleton import Pose
from bosslib.model.template import Template
from bosslib.progress import Progress, silent, span

if TYPE_CHECKING:  # what reads and fits scans is imported only when there is one, so that BOSS starts quickly
    from bosslib.evaluation.comparison import Comparison
    from bosslib.files.cases import CaseFiles
    from bosslib.surfaces.segmentation import Case


@dataclass(frozen=True)
class EstimateOptions:
    patient: Patient  # what it leaves unknown is taken from the scan's files, or else stays unknown
    on: Case | CaseFiles | Path | None = None  # the scan to place it on; a path or a Case without labels is a bare CT
    output: Path | None = None  # the folder to write, if any
    model: Path | None = None  # in place of the shipped one
    method: str = DEFAULT_METHOD  # see `estimation.methods.METHODS`
    posture: str = "arms_down"  # without a scan; see `model.postures.POSTURES`
    pose: Pose | None = None  # in place of the posture, or of the placement on the scan


@dataclass(frozen=True)
class EstimateResult:
    """Only the default method has intervals, and `body.deviations`."""

    template: Template
    body: Body
    uncertainty: Uncertainty | None
    comparison: Mapping[str, Comparison] = field(default_factory=dict)  # by label; on a bare CT, only the skin

    @cached_property
    def organs(self) -> dict[str, OrganIntervals]:
        return self.uncertainty.organs(self.body) if self.uncertainty else {}

    @cached_property
    def measures_mm(self) -> dict[str, Interval]:
        return self.uncertainty.measures() if self.uncertainty else {}


def estimate(options: EstimateOptions, progress: Progress = silent) -> EstimateResult:
    progress(0.0, "Reading the model")
    model, case = read_model(options.model), None
    if options.on:
        result, case = _on_scan(model, options, options.on, span(progress, 0.05, 0.9))
    else:
        shape = estimated(model, options.patient, options.method)
        body = shape.body(options.pose or shape.posture(options.posture))
        result = EstimateResult(model.template, body, shape.uncertainty())
    if options.output:
        progress(0.9, "Writing the results")
        _write(options.output, result, options.method, case)
    progress(1.0, "Estimated")
    return result


def _on_scan(
    model: BodyModel, options: EstimateOptions, on: Case | CaseFiles | Path, progress: Progress
) -> tuple[EstimateResult, Case]:
    from bosslib.evaluation.comparison import compared
    from bosslib.files.cases import CaseFiles, read_bare_ct
    from bosslib.registration.posing import pose_on_ct, pose_on_scan
    from bosslib.registration.situs import model_for
    from bosslib.surfaces.thresholds import masks_by_threshold, scan_of
    from bosslib.workflows.surfaces import SurfacesOptions, make_surfaces

    progress(0.0, "Reading the scan")
    on = read_bare_ct(on) if isinstance(on, Path) else on
    if not isinstance(on, CaseFiles) and on.ct and not on.segmentation.labels:
        case, shape = on, estimated(model, options.patient.completed_by(on.stated), options.method)
        masks, view = masks_by_threshold(on.ct, on.name)
        progress(0.4, "Placing the body")
        pose, scan = (
            (options.pose, scan_of(masks, view)) if options.pose else pose_on_ct(model, shape.coefficients, masks, view)
        )
        scan = replace(scan, surfaces={name: own for name, own in scan.surfaces.items() if name == "skin"})
    else:
        given = make_surfaces(SurfacesOptions(on), span(progress, 0.0, 0.4))
        case, scan, model = given.case, given.scan, model_for(model, given.case)
        shape = estimated(model, options.patient.completed_by(case.stated), options.method)
        pose = options.pose or pose_on_scan(model, shape.coefficients, scan, span(progress, 0.4, 0.85))

    progress(0.85, "Comparing with the scan")
    template = model.template
    shown = template.layer("bone") & (scan.view.depth(template.posed(template.shaped(shape.coefficients), pose)) > 0)
    anchors = shown if shown.any() else None
    body, comparison = compared(template, shape.body(pose, anchors), scan)
    return EstimateResult(template, body, shape.uncertainty(anchors), comparison), case


def _write(folder: Path, result: EstimateResult, method: str, case: Case | None) -> None:
    def bounds(interval: Interval) -> list[float]:
        return [round(value, 1) for value in interval]

    intervals = {
        "measures_mm": {name: bounds(interval) for name, interval in result.measures_mm.items()},
        "volumes_ml": {name: bounds(organ.volume_ml) for name, organ in result.organs.items()},
        "centres_ras_mm": {name: list(map(bounds, organ.centre_mm)) for name, organ in result.organs.items()},
    }
    title, details = f"Default patient: {result.body.patient}", {"intervals": intervals} if result.uncertainty else {}
    with writing_result(folder, result.template, result.body, title, case, method=method, **details) as draft:
        if result.comparison:
            from bosslib.files.comparisons import write_comparison

            write_comparison(draft, result.template, result.body, result.comparison)
