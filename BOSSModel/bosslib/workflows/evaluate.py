"""Evaluating a model on a folder of cases."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bosslib.errors import InputError
from bosslib.evaluation.results import RANDOM_BODIES, Evaluation, gather
from bosslib.evaluation.trials import CaseEvaluation, evaluate_case
from bosslib.files.cases import CaseFiles
from bosslib.files.cohorts import find_cases
from bosslib.files.evaluation_report import REPORT, write_report
from bosslib.files.model_file import read_model
from bosslib.progress import Progress, silent, span
from bosslib.workers.local import run_all
from bosslib.workflows.register import RegisterOptions, register


@dataclass(frozen=True)
class EvaluateOptions:
    cases: Path  # a folder of cases that the model did not learn from
    output: Path  # the folder to write
    labels: str | None = None  # for label maps without a table: a built-in one's name, or a file
    model: Path | None = None  # in place of the shipped one
    jobs: int | None = None  # processes; one a core if None
    random_bodies: int | None = None  # how many to check for faults, if not `RANDOM_BODIES`

    def __post_init__(self) -> None:
        for option, count in {"--jobs": self.jobs, "--random-bodies": self.random_bodies}.items():
            if count is not None and count < 1:
                raise InputError(f"{option} is {count}. Give 1 or more, or leave it out.")
        if self.output.is_file():  # known now, and the cases may take hours
            raise InputError(f"{self.output} is a file. Give a folder for the report.")


@dataclass(frozen=True)
class EvaluateResult:
    evaluation: Evaluation
    report_path: Path


def evaluate(options: EvaluateOptions, progress: Progress = silent) -> EvaluateResult:
    """Workers are new Python processes, so a script calls this under `if __name__ == "__main__":`."""
    found, model = find_cases(options.cases, options.labels), read_model(options.model)
    tasks = {name: partial(_register_and_evaluate, case, options.model) for name, case in found.items()}
    progress(0.0, f"Evaluating {len(tasks)} cases")
    cases, skipped = run_all(tasks, options.jobs, span(progress, 0.0, 0.85))
    if all(case.held_back for case in cases.values()):
        name = next(iter(found))
        reason = skipped.get(name) or cases[name].held_back
        raise InputError(f"No case in {options.cases} can be evaluated. The first of {len(found)}, {name}: {reason}")

    evaluation = gather(model, cases, skipped, options.random_bodies or RANDOM_BODIES, span(progress, 0.85, 0.98))
    write_report(options.output, evaluation, options.model.name if options.model else "the shipped model")
    progress(1.0, "Evaluated")
    return EvaluateResult(evaluation, options.output / REPORT)


def _register_and_evaluate(files: CaseFiles, model: Path | None) -> CaseEvaluation:
    registered = register(RegisterOptions(files, model=model))
    return evaluate_case(read_model(model), registered.body, registered.scan)
