"""Each command calls its workflow and sums up the result. The imports wait, so that `boss --help` is instant."""

from __future__ import annotations

import logging
from argparse import Namespace
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import BONES, ORGANS
from bosslib.errors import InputError
from bosslib.progress import Progress

if TYPE_CHECKING:
    from bosslib.files.cases import CaseFiles
    from bosslib.model.body import Body
    from bosslib.workflows.study_model import StudyResult

MOST_REASONS = 10


def demo(given: Namespace, progress: Progress) -> str:
    """Run the whole chain on a synthetic scan."""
    from bosslib.workflows.demo import DemoOptions, demo

    result, folder = demo(DemoOptions(given.output, given.model), progress), given.output
    return "\n".join(
        [
            f"Made a synthetic scan in {folder / 'synthetic-scan'} and its surfaces in {folder / 'surfaces'}.",
            f"Registered it in {folder / 'registered'}. {_errors(result.registered.body)}",
            f"Added it to the study {folder / 'study'}.",
            f"Placed a default patient on it. {_errors(result.estimated.body)}",
            f"Look at {folder / 'registered' / 'overlay.png'} and {folder / 'default-patient' / 'overlay.png'}.",
        ]
    )


def surfaces(given: Namespace, progress: Progress) -> str:
    """Make surface models from a segmentation."""
    from bosslib.workflows.surfaces import SurfacesOptions, make_surfaces

    scan = make_surfaces(SurfacesOptions(_case_files(given), given.output), progress).scan
    cut = sum(surface.cut.any() for surface in scan.surfaces.values())
    return f"Wrote {len(scan.surfaces)} surfaces to {given.output}; the scan cuts {cut}.{_listed(scan.findings)}"


def register(given: Namespace, progress: Progress) -> str:
    """Register the template to a segmentation."""
    from bosslib.workflows.register import RegisterOptions, register

    body = register(RegisterOptions(_case_files(given), given.output, _patient(given), given.model), progress).body
    counts = ", ".join(f"{count} {status}" for status, count in Counter(body.status.values()).most_common())
    return f"Wrote {given.output}: {counts}. {_errors(body)}{_listed(body.findings)}"


def fit(given: Namespace, progress: Progress) -> str:
    """Fit the model's pose and shape to a segmentation, and predict what it does not show."""
    from bosslib.workflows.fit import FitOptions, fit

    options = FitOptions(_case_files(given), given.output, given.use, given.components, _patient(given), given.model)
    body = fit(options, progress).body
    return f"Wrote {given.output}. {_errors(body)}{_listed(body.findings)}"


def add(given: Namespace, progress: Progress) -> str:
    """Add registered cases to a study, and update its model."""
    from bosslib.workflows.add import AddOptions, add

    result = add(AddOptions(given.results, given.study, given.model, given.from_scratch), progress)
    held_back = {name: result.held_back[name] for name in result.added if name in result.held_back}
    return f"Added {', '.join(result.added)}. {_state(result)}{_reasons('is held back', held_back)}"


def remove(given: Namespace, progress: Progress) -> str:
    """Remove cases from a study, and update its model."""
    from bosslib.workflows.remove import RemoveOptions, remove

    result = remove(RemoveOptions(given.names, given.study, given.model), progress)
    return f"Removed {', '.join(result.removed)}. {_state(result)}"


def cohort(given: Namespace, progress: Progress) -> str:
    """Register a folder of cases into a study, and learn its model. Run it again to resume."""
    from bosslib.workflows.cohort import CohortOptions, cohort

    options = CohortOptions(
        given.cases, given.study, given.labels, given.model, given.from_scratch, given.jobs, given.scheduler
    )
    if given.scheduler:
        logging.disable(logging.ERROR)  # Dask logs tracebacks of what the workflow reports in one message
    result = cohort(options, progress)
    return (
        f"Registered {len(result.registered)}, skipped {len(result.skipped)}, and found "
        f"{len(result.finished_before)} done before. The log is {result.log_path}.\n{_state(result)}"
        f"{_reasons('was skipped', result.skipped)}{_reasons('is held back', result.held_back)}"
    )


def evaluate(given: Namespace, progress: Progress) -> str:
    """Measure how well a model fits and predicts cases that it did not learn from, and write a report."""
    from bosslib.workflows.evaluate import EvaluateOptions, evaluate

    options = EvaluateOptions(given.cases, given.output, given.labels, given.model, given.jobs, given.random_bodies)
    result = evaluate(options, progress)
    found = result.evaluation
    return (
        f"Evaluated {len(found.cases)}, held back {len(found.held_back)} and skipped {len(found.skipped)}. "
        f"Open {result.report_path}.{_reasons('was skipped', found.skipped)}{_reasons('is held back', found.held_back)}"
    )


def estimate(given: Namespace, progress: Progress) -> str:
    """Estimate a default patient from sex, height and weight, and place it on a scan."""
    from bosslib.workflows.estimate import EstimateOptions, estimate

    if not given.segmentation and (given.ct or given.labels):
        raise InputError("The body is placed by a segmentation of the scan. Give it with --on.")
    on = _case_files(given) if given.segmentation else None
    body = estimate(EstimateOptions(_patient(given), on, given.output, given.model), progress).body
    return f"Wrote the default patient ({body.patient}) to {given.output}. {_errors(body)}".strip()


def _case_files(given: Namespace) -> CaseFiles:
    from bosslib.files.cases import CaseFiles

    return CaseFiles(given.segmentation, given.ct, given.labels, getattr(given, "landmarks", None))


def _patient(given: Namespace) -> Patient:
    return Patient(given.sex, given.height, given.weight)


def _errors(body: Body) -> str:
    layers = {"bones": BONES, "organs": ORGANS, "skin": ("skin",)}
    errors = {
        layer: [body.errors_mm[name] for name in names if name in body.errors_mm] for layer, names in layers.items()
    }
    means = [f"{layer} {fmean(values):.1f} mm" for layer, values in errors.items() if values]
    return f"Distance to the scan: {', '.join(means)}." if means else ""


def _listed(findings: Sequence[Finding]) -> str:
    return "".join(f"\n- {finding.message}" for finding in findings)


def _state(study: StudyResult) -> str:
    if study.learned_from:
        origin = f"learned from {study.learned_from} of them{' alone' * study.from_scratch}"
    else:
        origin = f"still its base{': learning from scratch takes two cases' * study.from_scratch}"
    held_back = f", {len(study.held_back)} held back" * bool(study.held_back)
    return f"Cases in the study: {study.cases}{held_back}. Its model is {study.model_path}, {origin}."


def _reasons(verdict: str, reasons: Mapping[str, str]) -> str:
    lines = [f"\n- {name} {verdict}. {reason}" for name, reason in reasons.items()]
    return "".join(lines[:MOST_REASONS]) + f"\n- and {len(lines) - MOST_REASONS} more" * (len(lines) > MOST_REASONS)
