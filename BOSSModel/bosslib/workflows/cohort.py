"""Registering a folder of cases into a study, and learning its model."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from bosslib.anatomy.patient import Patient
from bosslib.errors import InputError
from bosslib.files.cases import CaseFiles
from bosslib.files.cohort_journal import Journal, Source
from bosslib.files.cohorts import find_cases
from bosslib.files.study import Study
from bosslib.files.study_cases import StudyCases
from bosslib.progress import Progress, silent, span
from bosslib.workers.cluster import run_on_cluster
from bosslib.workers.local import run_locally, usable_cores
from bosslib.workers.tasks import Failure
from bosslib.workflows.cohort_case import Registered, register_case
from bosslib.workflows.study_model import StudyResult, relearn

Ended = tuple[str, Registered | Failure]


@dataclass(frozen=True)
class CohortOptions:
    cases: Path  # a folder of cases
    study: Path  # made if it does not exist
    labels: str | None = None  # for label maps without a table: a built-in one's name, or a file
    model: Path | None = None  # what a new study starts from, in place of the shipped model
    from_scratch: bool | None = None  # learn without the base's shape space; None keeps the study's setting
    jobs: int | None = None  # processes on this computer; one a core if None
    scheduler: str | None = None  # the address of a Dask scheduler, whose workers then do the work

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"--jobs is {self.jobs}. Give 1 or more, or leave it out to use every core.")
        if self.jobs and self.scheduler:
            raise InputError("--jobs counts processes on this computer. Leave it out with --scheduler.")
        if self.cases.resolve() == self.study.resolve():
            raise InputError(f"{self.study} is the folder of the cases. Give the study a folder of its own.")


@dataclass(frozen=True)
class CohortResult(StudyResult):
    registered: dict[str, str]  # in this run: the name in the study, by the name in the folder
    finished_before: tuple[str, ...]
    skipped: dict[str, str]  # the reason, by name
    log_path: Path


def cohort(options: CohortOptions, progress: Progress = silent) -> CohortResult:
    """Workers are new Python processes, so a script calls this under `if __name__ == "__main__":`."""
    study = Study(options.study)
    progress(0.0, "Finding the cases")
    found = find_cases(options.cases, options.labels)
    template = study.base(options.model).template.fingerprint
    sources = {name: Source.of(name, *case) for name, case in found.items()}
    finished = _finished(study, sources)
    pending = {name: case for name, case in found.items() if name not in finished}

    registered, skipped = {}, {}
    with closing(_run(pending, study, options, span(progress, 0.0, 0.9))) as ended:
        first = []
        if study.exists:
            progress(0.0, "Waiting for the study")
        else:
            first = _up_to_a_success(ended, options.cases)
        with study.editing(options.model, options.from_scratch) as cases:
            base, journal = study.base(options.model), Journal(study.folder)
            if base.template.fingerprint != template:
                raise InputError(f"{study.folder} was started with another template meanwhile. Run the command again.")
            for name, outcome in chain(first, ended):
                if isinstance(outcome, Failure):
                    skipped[name] = outcome.reason
                    journal.log(name, f"skipped. {outcome.reason}\n{outcome.trace}".strip())
                else:
                    registered[name] = _store(cases, journal, sources[name], outcome)
            if not registered and not finished:
                raise _all_failed(options.cases, skipped)
            learned = relearn(study, cases, base, span(progress, 0.9, 1.0))
    progress(1.0, "Learned")
    return CohortResult(
        **vars(learned),
        registered=dict(sorted(registered.items())),
        finished_before=tuple(sorted(finished)),
        skipped=dict(sorted(skipped.items())),
        log_path=journal.log_path,
    )


def _finished(study: Study, sources: Mapping[str, Source]) -> set[str]:
    """Those that are in the study, and whose files have not changed since."""
    journal, scans = Journal(study.folder), StudyCases(study.folder).by_scan
    return {source.name for scan in scans for source in journal.sources_of(scan) if sources.get(source.name) == source}


def _run(
    pending: Mapping[str, tuple[CaseFiles, Patient]], study: Study, options: CohortOptions, progress: Progress
) -> Generator[Ended, None, None]:
    """Always with the base, never the model learned so far, so that no case depends on those before it."""
    base = study.base_file(options.model).resolve()
    tasks = {name: partial(register_case, *case, base) for name, case in pending.items()}
    progress(0.0, f"Registering {len(tasks)} cases")
    if options.scheduler:
        outcomes = run_on_cluster(tasks, options.scheduler)
    else:
        outcomes = run_locally(tasks, options.jobs or usable_cores())
    with closing(outcomes):
        for count, (name, outcome) in enumerate(outcomes, 1):
            yield name, outcome
            progress(count / len(tasks), f"{count}/{len(tasks)} {name}{' skipped' * isinstance(outcome, Failure)}")


def _up_to_a_success(ended: Iterator[Ended], folder: Path) -> list[Ended]:
    """A new study waits for this, so that a folder of unusable cases leaves nothing behind."""
    failures: dict[str, Failure] = {}
    for name, outcome in ended:
        if not isinstance(outcome, Failure):
            return [*failures.items(), (name, outcome)]
        failures[name] = outcome
    raise _all_failed(folder, {name: failure.reason for name, failure in failures.items()})


def _all_failed(folder: Path, reasons: Mapping[str, str]) -> InputError:
    name = min(reasons)
    return InputError(f"No case in {folder} could be registered. The first of {len(reasons)}, {name}: {reasons[name]}")


def _store(cases: StudyCases, journal: Journal, source: Source, registered: Registered) -> str:
    body, contribution = registered
    outdated = journal.scan_at(source)  # what its files held before they were corrected
    if outdated == body.scan or any(other.place != source.place for other in journal.sources_of(outdated)):
        outdated = None
    twins = [other for other in journal.sources_of(body.scan) if other.place != source.place]
    # Of the copies of one scan, the first by name counts, whichever a worker finishes first.
    if body.scan not in cases.by_scan or all(source.name <= twin.name for twin in twins):
        cases.cache(cases.put(source.name, body, supersedes=outdated), contribution)
    if outdated and outdated in cases.by_scan:  # corrected into a copy of another case
        cases.drop(cases.by_scan.pop(outdated))
    name = cases.by_scan[body.scan]
    journal.record(source, body.scan)
    event = f"held back as {name}. {contribution.held_back}" if contribution.held_back else f"added as {name}."
    journal.log(source.name, event + "".join(f" The same scan as {twin.name}: it counts once." for twin in twins[:1]))
    return name
