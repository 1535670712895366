"""Adding registered cases to a study, and learning its model again."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bosslib.errors import InputError
from bosslib.files.body_file import BODY_FILE, read_body
from bosslib.files.model_file import read_model
from bosslib.files.study import Study
from bosslib.model.template import Template
from bosslib.progress import Progress, silent, span
from bosslib.workflows.study_model import StudyResult, relearn


@dataclass(frozen=True)
class AddOptions:
    results: Sequence[Path]  # folders that `register` wrote, or body files; each case is named after its own
    study: Path  # made if it does not exist
    model: Path | None = None  # what a new study starts from, in place of the shipped model
    from_scratch: bool | None = None  # learn without the base's shape space; None keeps the study's setting


@dataclass(frozen=True)
class AddResult(StudyResult):
    added: tuple[str, ...]  # the names that the cases have in the study, held back or not


def add(options: AddOptions, progress: Progress = silent) -> AddResult:
    study = Study(options.study)
    progress(0.0, "Reading the cases")
    base = read_model(study.base_file(options.model))
    scans = {path: _scan_of(path, base.template) for path in options.results}  # refuse before anything is written
    chosen: dict[str, Path] = {}
    for path in sorted(scans, key=lambda path: (_name_of(path), path)):
        chosen.setdefault(scans[path], path)

    progress(0.1, "Waiting for the study")
    with study.editing(options.model, options.from_scratch) as cases:
        cases.check_room(chosen)
        template = cases.base.template  # another writer may have made the study meanwhile
        names = {scan: cases.put(_name_of(path), read_body(path, template)) for scan, path in chosen.items()}
        learned = relearn(study, cases, span(progress, 0.2, 1.0))
    progress(1.0, "Added")
    return AddResult(**vars(learned), added=tuple(dict.fromkeys(names[scan] for scan in scans.values())))


def _scan_of(path: Path, template: Template) -> str:
    body = read_body(path, template)
    if not body.scan or not body.observed.any():
        raise InputError(
            f"{path} is an estimate or a model fit, and is no evidence of a real body. Add results of `boss register`."
        )
    return body.scan


def _name_of(path: Path) -> str:
    path = path.resolve()
    return path.parent.name if path.name == BODY_FILE else path.name.removesuffix(".boss")
