"""Registering a folder of cases into a study, and learning its model."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path

from bosslib.errors import InputError
from bosslib.files.atomic import checksum
from bosslib.files.cases import CaseFiles
from bosslib.files.cohort_journal import Journal, Source
from bosslib.files.cohorts import find_cases
from bosslib.files.model_file import read_model
from bosslib.files.study import Study
from bosslib.files.study_cases import HeldBack, StudyCases
from bosslib.progress import Progress, silent, span
from bosslib.surfaces.corrections import Corrections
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
    corrections: Corrections = field(default_factory=Corrections)  # for every case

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
    replaced: dict[str, Path]  # by name: where the body is kept that a case's files gave before they changed
    log_path: Path


def cohort(options: CohortOptions, progress: Progress = silent) -> CohortResult:
    """Workers are new Python processes, so a script calls this under `if __name__ == "__main__":`."""
    study = Study(options.study)
    progress(0.0, "Finding the cases")
    found = {
        name: replace(files, corrections=options.corrections)
        for name, files in find_cases(options.cases, options.labels).items()
    }
    sources = {name: Source.of(name, files) for name, files in found.items()}
    base = study.base_file(options.model).resolve()
    read_model(base)  # if damaged, it would fail every case
    run = partial(_run, base=base, options=options, progress=span(progress, 0.0, 0.9))

    with ExitStack() as stack:
        ended: Iterator[Ended] | None = None
        if not study.exists:
            running = stack.enter_context(closing(run(found)))
            ended = chain(_up_to_a_success(running, options.cases), running)
        else:
            progress(0.0, "Waiting for the study")
        cases = stack.enter_context(study.editing(options.model, options.from_scratch))
        if cases.base_checksum != checksum(base):
            raise InputError(f"{study.folder} was started from another model meanwhile. Run the command again.")
        journal, finished = Journal(study.folder), set()
        if ended is None:
            finished = _finished(cases, journal, sources)
            ended = stack.enter_context(closing(run({name: found[name] for name in found if name not in finished})))

        registered, skipped, replaced = {}, {}, {}
        for name, outcome in ended:
            if isinstance(outcome, Failure):
                skipped[name] = outcome.reason
                journal.log(name, f"skipped. {outcome.reason}", outcome.trace)
                continue
            if outdated := _outdated(cases, journal, sources[name], outcome[0].scan):
                replaced[name] = cases.keep_copy(cases.by_scan[outdated])
                journal.log(name, f"has changed. Its earlier body is kept as {replaced[name]}.")
            registered[name] = _store(cases, journal, sources[name], outcome, outdated)
        if not registered and not finished:
            raise _all_failed(options.cases, skipped)
        learned = relearn(study, cases, span(progress, 0.9, 1.0))
    progress(1.0, "Learned")
    return CohortResult(
        **vars(learned),
        registered=dict(sorted(registered.items())),
        finished_before=tuple(sorted(finished)),
        skipped=dict(sorted(skipped.items())),
        replaced=dict(sorted(replaced.items())),
        log_path=journal.log_path,
    )


def _finished(cases: StudyCases, journal: Journal, sources: Mapping[str, Source]) -> set[str]:
    """Those that are in the study, and whose files have not changed since."""
    done = (source for scan in cases.by_scan for source in journal.sources_of(scan))
    return {source.name for source in done if sources.get(source.name) == source}


def _run(
    pending: Mapping[str, CaseFiles], base: Path, options: CohortOptions, progress: Progress
) -> Generator[Ended, None, None]:
    """Always with the base, never the model learned so far, so that no case depends on those before it."""
    tasks = {name: partial(register_case, files, base) for name, files in pending.items()}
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


def _outdated(cases: StudyCases, journal: Journal, source: Source, scan: str) -> str | None:
    """The study's scan that this source held before its files changed, unless another source still holds it."""
    earlier = journal.scan_at(source)
    is_shared = any(other.place != source.place for other in journal.sources_of(earlier))
    return earlier if earlier != scan and earlier in cases.by_scan and not is_shared else None


def _store(cases: StudyCases, journal: Journal, source: Source, registered: Registered, outdated: str | None) -> str:
    body, contribution = registered
    twins = [other for other in journal.sources_of(body.scan) if other.place != source.place]
    # Of the copies of one scan, the first by name counts, whichever a worker finishes first.
    if body.scan not in cases.by_scan or all(source.name <= twin.name for twin in twins):
        cases.cache(cases.put(source.name, body, supersedes=outdated), contribution)
    if outdated and outdated in cases.by_scan:  # corrected into a copy of another case
        cases.drop(cases.by_scan.pop(outdated))
    name = cases.by_scan[body.scan]
    journal.record(source, body.scan)
    event = f"held back as {name}. {contribution.reason}" if isinstance(contribution, HeldBack) else f"added as {name}."
    journal.log(source.name, event + "".join(f" The same scan as {twin.name}: it counts once." for twin in twins[:1]))
    return name
