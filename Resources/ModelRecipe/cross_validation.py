"""Choose how much the priors count, by three-fold cross-validation on the training cases.

    python Resources/ModelRecipe/cross_validation.py DATA --cache FOLDER

Run it after build.py, whose cache it reads. The template's mean shape has seen all the `totalseg-*` cases,
so their figures here are somewhat better than those of new patients.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bosslib.anatomy.structures import BONES, ORGANS
from bosslib.evaluation.results import gather
from bosslib.evaluation.trials import CaseEvaluation, evaluate_case
from bosslib.files.cases import CaseFiles
from bosslib.files.evaluation_report import write_report
from bosslib.files.model_file import read_model
from bosslib.geometry.arrays import Bools, length
from bosslib.learning.samples import Sample
from bosslib.learning.update import updated
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel
from bosslib.registration.model_fit import fit_to_vertices
from bosslib.workers.local import run_locally, usable_cores
from bosslib.workers.tasks import Failure
from bosslib.workflows.surfaces import SurfacesOptions, make_surfaces
from training import admitted, registered, weighted

FOLDS = 3
SETTINGS = ((10.0, 3.0), (40.0, 24.0), (160.0, 72.0))  # evidence of the whole-body and of the local prior


def fold_model(
    prior: BodyModel, samples: Mapping[str, Sample], fold: int, share: float = 1.0
) -> tuple[BodyModel, list[str]]:
    """The model that has not seen a fold, learned from a share of the other cases, and the names in the fold."""
    left_out = sorted(samples)[fold::FOLDS]
    others = [samples[name] for name in sorted(samples.keys() - set(left_out))]
    chosen = [sample for number, sample in enumerate(others) if int((number + 1) * share) > int(number * share)]
    return replace(prior, space=updated(prior.template, prior.space, chosen) if chosen else prior.space), left_out


def errors_of(model: BodyModel, name: str, body: Body) -> Iterator[tuple[str, float]]:
    """Mean vertex errors in mm, by the paper's protocol."""
    template, kind = model.template, "torsos" if name.startswith("totalseg") else "others"
    seen = {"bones": body.observed & template.within(*BONES), "organs": body.observed & template.within(*ORGANS)}
    trials: dict[str, tuple[BodyModel, Bools | None]] = {
        "25 components": (model.truncated(25), None),
        "all components": (model, None),
    }
    if kind == "torsos":
        trials["from the skeleton"] = model, seen["bones"]
    for trial, (own, used) in trials.items():
        fit = fit_to_vertices(own, body, used)
        misses = length(own.vertices(fit.shape, fit.pose) - body.vertices)
        for layer, vertices in seen.items():
            if vertices.any() and (used is None or layer == "organs"):
                yield f"{kind}, {layer}, {trial}", float(misses[vertices].mean())


def _run(data: Path, cache: Path, setting: tuple[float, float], share: float, fold: int) -> list[tuple[str, float]]:
    results = registered(cache / "prior.boss", sorted(case for case in data.glob("train/*") if case.is_dir()))
    model, left_out = fold_model(weighted(read_model(cache / "prior.boss"), *setting), admitted(results), fold, share)
    scored = [name for number, name in enumerate(left_out) if name.startswith("totalseg") or number % 5 == 0]
    return [row for name in scored for row in errors_of(model, name, results[name][0])]


def _evaluated(data: Path, cache: Path, fold: int) -> dict[str, CaseEvaluation]:
    results = registered(cache / "prior.boss", sorted(case for case in data.glob("train/*") if case.is_dir()))
    model, left_out = fold_model(weighted(read_model(cache / "prior.boss"), *SETTINGS[1]), admitted(results), fold)
    torsos = [name for name in left_out if name.startswith("totalseg")]
    scans = {name: make_surfaces(SurfacesOptions(CaseFiles(data / "train" / name))).scan for name in torsos}
    return {name: evaluate_case(model, results[name][0], scans[name]) for name in torsos}


def report(data: Path, cache: Path, folder: Path) -> None:
    """`boss evaluate` on the `totalseg-*` cases, each with the model of its fold."""
    cases = {name: case for fold in range(FOLDS) for name, case in _evaluated(data, cache, fold).items()}
    write_report(folder, gather(read_model(), cases, random_bodies=4), "three-fold cross-validation")


def main(data: Path, cache: Path, curve: bool) -> None:
    trials = [(SETTINGS[1], share) for share in (0.0, 0.5)] if curve else [(setting, 1.0) for setting in SETTINGS]
    for setting, share in trials:
        tasks, errors = (
            {str(fold): partial(_run, data, cache, setting, share, fold) for fold in range(FOLDS)},
            defaultdict(list),
        )
        for _, rows in run_locally(tasks, usable_cores()):
            if isinstance(rows, Failure):
                raise RuntimeError(rows.trace or rows.reason)
            for measure, mm in rows:
                errors[measure].append(mm)
        print(f"evidence {setting}, {share:.0%} of the training cases")
        for measure, values in sorted(errors.items()):
            print(f"  {measure:42} {np.mean(values):6.2f} ± {np.std(values):.2f} mm (n = {len(values)})", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--curve", action="store_true", help="vary the number of training cases instead")
    parser.add_argument("--report", type=Path, help="write the evaluation report of the chosen setting here instead")
    given = parser.parse_args()
    if given.report:
        report(given.data, given.cache, given.report)
    else:
        main(given.data, given.cache, given.curve)
