"""The sentences with which several commands sum up their results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.structures import BONES, ORGANS

if TYPE_CHECKING:
    from bosslib.model.body import Body
    from bosslib.workflows.study_model import StudyResult

MOST_REASONS = 10


def distances(body: Body) -> str:
    layers = {"bones": BONES, "organs": ORGANS, "skin": ("skin",)}
    errors = {
        layer: [body.errors_mm[name] for name in names if name in body.errors_mm] for layer, names in layers.items()
    }
    means = [f"{layer} {fmean(values):.1f} mm" for layer, values in errors.items() if values]
    return f"Distance to the scan: {', '.join(means)}." if means else ""


def listed(findings: Sequence[Finding]) -> str:
    return "".join(f"\n- {finding.message}" for finding in findings)


def study_state(study: StudyResult) -> str:
    if study.learned_from:
        origin = f"learned from {study.learned_from} of them{' alone' * study.from_scratch}"
    else:
        origin = f"still its base{': learning from scratch takes two cases' * study.from_scratch}"
    held_back = f", {len(study.held_back)} held back" * bool(study.held_back)
    return f"Cases in the study: {study.cases}{held_back}. Its model is {study.model_path}, {origin}."


def reasons(verdict: str, by_name: Mapping[str, str]) -> str:
    lines = [f"\n- {name} {verdict}. {reason}" for name, reason in by_name.items()]
    return "".join(lines[:MOST_REASONS]) + f"\n- and {len(lines) - MOST_REASONS} more" * (len(lines) > MOST_REASONS)
