"""Adding registered cases to a study, and learning its model again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bosslib.errors import InputError
from bosslib.files.body_file import BODY_FILE, read_body
from bosslib.files.study import Study
from bosslib.learning.samples import sample_of
from bosslib.learning.update import updated
from bosslib.model.body_model import BodyModel
from bosslib.progress import Progress, silent


@dataclass(frozen=True)
class AddOptions:
    results: Sequence[Path]  # folders that `register` wrote, or body files; each case is named after its own
    study: Path  # made if it does not exist
    model: Path | None = None  # what a new study starts from, in place of the shipped model


@dataclass(frozen=True)
class AddResult:
    added: tuple[str, ...]  # the names that the cases have in the study
    cases: int  # in the study now
    model: BodyModel
    model_path: Path


def add(options: AddOptions, progress: Progress = silent) -> AddResult:
    study = Study(options.study)
    progress(0.0, "Reading the cases")
    base = study.base(options.model)
    for path in options.results:  # refuse before anything is written
        if not read_body(path, base.template).observed.any():
            raise InputError(
                f"{path} is an estimate, and shows nothing of a real body. Add results of `boss register`."
            )

    study.create(options.model)
    with study.locked():
        added = [study.put(_name_of(path), read_body(path, base.template)) for path in options.results]
        count, samples = len(study.scans()), []
        for number, body in enumerate(study.bodies(base.template)):
            progress(0.1 + 0.5 * number / count, "Unposing")
            samples.append(sample_of(base.template, body))
        progress(0.6, "Learning the shape space")
        model = replace(base, space=updated(base.space, samples))
        study.write_model(model)
    progress(1.0, "Added")
    return AddResult(tuple(dict.fromkeys(added)), count, model, study.model_path)


def _name_of(path: Path) -> str:
    path = path.resolve()
    return path.parent.name if path.name == BODY_FILE else path.name.removesuffix(".boss")
