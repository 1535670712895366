"""Learning a study's model from its cases, which `add`, `remove` and `cohort` all end with."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from bosslib.files.body_file import read_body
from bosslib.files.study import Study
from bosslib.files.study_cases import Contribution, HeldBack, StudyCases
from bosslib.learning.admission import reason_to_hold_back
from bosslib.learning.samples import Sample, sample_of
from bosslib.learning.update import from_scratch, updated
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel
from bosslib.model.template import Template
from bosslib.progress import Progress


@dataclass(frozen=True)
class StudyResult:
    cases: int  # in the study now, held back or not
    held_back: dict[str, str]  # the reason, by name
    learned_from: int  # how many cases; with none, the model is the study's base
    from_scratch: bool
    model: BodyModel
    model_path: Path


def contribution_of(template: Template, body: Body) -> Contribution:
    reason = reason_to_hold_back(body)
    return HeldBack(reason) if reason else sample_of(template, body)


def relearn(study: Study, cases: StudyCases, progress: Progress, without: Collection[str] = ()) -> StudyResult:
    """Always from the base and in the order of the scans' fingerprints, so that the study's history has no effect."""
    names, base = [name for name in cases.names() if name not in without], cases.base
    given = {}
    for number, name in enumerate(names):
        progress(0.5 * number / len(names), "Unposing")
        given[name] = _contribution(cases, name)
    admitted = {cases.scan(name): one for name, one in given.items() if isinstance(one, Sample)}
    held_back = {name: one.reason for name, one in given.items() if isinstance(one, HeldBack)}

    progress(0.5, "Learning the shape space")
    samples, alone = [admitted[scan] for scan in sorted(admitted)], study.settings.from_scratch
    if len(samples) < (2 if alone else 1):
        samples, model = [], base
    else:
        space = from_scratch(base.template, samples) if alone else updated(base.template, base.space, samples)
        model = replace(base, space=space)
    study.publish(model if samples else None, {name: held_back.get(name) for name in names})
    return StudyResult(len(names), held_back, len(samples), alone, model, study.model_path)


def _contribution(cases: StudyCases, name: str) -> Contribution:
    found, template = cases.cached(name), cases.base.template
    if found is None:
        found = contribution_of(template, read_body(cases.path(name), template))
        cases.cache(name, found)
    return found
