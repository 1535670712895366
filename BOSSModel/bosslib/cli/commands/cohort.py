"""Register a folder of cases into a study, and learn its model. Run it again to resume."""

import logging
from argparse import ArgumentParser, Namespace

from bosslib.cli.arguments import add_cohort, add_study
from bosslib.cli.case_arguments import add_corrections, corrections_of
from bosslib.cli.summaries import reasons, study_state
from bosslib.progress import Progress


def add_arguments(parser: ArgumentParser) -> None:
    add_cohort(parser)
    add_study(parser)
    add_corrections(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on a Dask cluster, such as tcp://HOST:8786")


def run(given: Namespace, progress: Progress) -> str:
    from bosslib.workflows.cohort import CohortOptions, cohort

    options = CohortOptions(
        given.cases,
        given.study,
        given.labels,
        given.model,
        given.from_scratch,
        given.jobs,
        given.scheduler,
        corrections_of(given),
    )
    if given.scheduler:
        logging.disable(logging.ERROR)  # Dask logs tracebacks of what the workflow reports in one message
    result = cohort(options, progress)
    replaced = {name: f"Its earlier body is kept as {path}." for name, path in result.replaced.items()}
    return (
        f"Registered {len(result.registered)}, skipped {len(result.skipped)}, and found "
        f"{len(result.finished_before)} done before. The log is {result.log_path}.\n{study_state(result)}"
        f"{reasons('has changed', replaced)}"
        f"{reasons('was skipped', result.skipped)}{reasons('is held back', result.held_back)}"
    )
