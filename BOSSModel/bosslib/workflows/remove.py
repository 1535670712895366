"""Removing cases from a study, and learning its model again."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bosslib.errors import InputError
from bosslib.files.case_names import composed
from bosslib.files.study import LISTING, Study
from bosslib.progress import Progress, silent
from bosslib.workflows.study_model import StudyResult, relearn


@dataclass(frozen=True)
class RemoveOptions:
    names: Sequence[str]  # as the study lists them
    study: Path
    model: Path | None = None  # if given, it must be the study's base or model


@dataclass(frozen=True)
class RemoveResult(StudyResult):
    removed: tuple[str, ...]


def remove(options: RemoveOptions, progress: Progress = silent) -> RemoveResult:
    study = Study(options.study)
    if not study.exists:
        raise InputError(f"{study.folder} is no BOSS study. Give a folder that `boss add` or `boss cohort` made.")
    progress(0.0, "Waiting for the study")
    with study.editing(options.model) as cases:
        known = {composed(name): name for name in cases.names()}
        if unknown := [name for name in options.names if composed(name) not in known]:
            raise InputError(
                f"{study.folder} has no case named {', '.join(unknown)}. Give names from {study.folder / LISTING}."
            )
        names = tuple(dict.fromkeys(known[composed(name)] for name in options.names))
        # The model first: after a kill, the same command then still finds its cases.
        learned = relearn(study, cases, progress, without=set(names))
        for name in names:
            cases.drop(name)
    progress(1.0, "Removed")
    return RemoveResult(**vars(learned), removed=names)
