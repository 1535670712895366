"""Registering the training cases, on all cores and resumably."""

import pickle
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bosslib.files.cases import CaseFiles
from bosslib.learning.samples import Sample
from bosslib.model.body_model import BodyModel
from bosslib.workers.local import run_locally, usable_cores
from bosslib.workers.tasks import Failure
from bosslib.workflows.cohort_case import Registered, register_case


def registered(model: Path, cases: Sequence[Path]) -> dict[str, Registered]:
    """By name. The results are kept in a folder that is named after the model's file."""
    folder = model.with_suffix("")
    folder.mkdir(exist_ok=True)
    tasks = {c.name: partial(register_case, CaseFiles(c), model) for c in cases if not (folder / c.name).exists()}
    for name, outcome in run_locally(tasks, usable_cores()):
        if isinstance(outcome, Failure):
            raise RuntimeError(f"{name}: {outcome.reason}\n{outcome.trace}")
        (folder / "draft").write_bytes(pickle.dumps(outcome))
        (folder / "draft").replace(folder / name)
    return {case.name: pickle.loads((folder / case.name).read_bytes()) for case in cases}


def admitted(results: dict[str, Registered]) -> dict[str, Sample]:
    return {name: given for name, (_, given) in results.items() if isinstance(given, Sample)}


def weighted(prior: BodyModel, whole: float, local: float) -> BodyModel:
    """The prior, with its whole-body and its local modes counting as so many real bodies."""
    own = tuple(replace(each, evidence=local) for each in prior.space.local)
    return replace(prior, space=replace(prior.space, evidence=whole, local=own))
