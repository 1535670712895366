"""Learning a study's model from its cases, which `add`, `remove` and `cohort` all end with."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from pathlib import Path

from bosslib import __version__
from bosslib.files.body_file import read_body
from bosslib.files.study import Study
from bosslib.files.study_cases import Contribution, StudyCases
from bosslib.learning.admission import reason_to_hold_back
from bosslib.learning.samples import Sample, sample_of
from bosslib.learning.update import from_scratch, updated
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel
from bosslib.model.template import Template
from bosslib.progress import Progress

SAMPLE_FIELDS = tuple(field.name for field in fields(Sample))
METHOD = " ".join((__version__, *SAMPLE_FIELDS))


@dataclass(frozen=True)
class StudyResult:
    cases: int  # in the study now, held back or not
    held_back: dict[str, str]  # the reason, by name
    learned_from: int  # how many cases; with none, the model is the study's base
    from_scratch: bool
    model: BodyModel
    model_path: Path


def contribution_of(template: Template, body: Body) -> Contribution:
    if reason := reason_to_hold_back(body):
        return Contribution(body.scan, METHOD, reason, {})
    sample = sample_of(template, body)
    return Contribution(body.scan, METHOD, None, {name: getattr(sample, name) for name in SAMPLE_FIELDS})


def relearn(
    study: Study, cases: StudyCases, base: BodyModel, progress: Progress, without: Collection[str] = ()
) -> StudyResult:
    """Always from the base and in the order of the scans' fingerprints, so that the study's history has no effect."""
    names = [name for name in cases.names() if name not in without]
    given = {}
    for number, name in enumerate(names):
        progress(0.5 * number / len(names), "Unposing")
        given[name] = _contribution(cases, name, base.template)
    admitted = {one.scan: one.sample for one in given.values() if not one.held_back}
    samples = [Sample(**admitted[scan]) for scan in sorted(admitted)]

    progress(0.5, "Learning the shape space")
    alone = study.from_scratch
    if len(samples) < (2 if alone else 1):
        samples, model = [], base
        study.restore_base()
    else:
        space = from_scratch(base.template, samples) if alone else updated(base.template, base.space, samples)
        model = replace(base, space=space)
        study.write_model(model)
    study.write_listing({name: one.held_back for name, one in given.items()})
    held_back = {name: one.held_back for name, one in given.items() if one.held_back}
    return StudyResult(len(names), held_back, len(samples), alone, model, study.model_path)


def _contribution(cases: StudyCases, name: str, template: Template) -> Contribution:
    found = cases.cached(name)
    if not found or (found.method, found.scan) != (METHOD, cases.scan(name)):
        found = contribution_of(template, read_body(cases.path(name), template))
        cases.cache(name, found)
    return found
