"""Remove cases from a study, and update its model."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from bosslib.cli.summaries import study_state
from bosslib.progress import Progress


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="+", metavar="NAME", help="cases, as the study's cases.csv lists them")
    parser.add_argument("--study", type=Path, required=True, help="the study's folder")


def run(given: Namespace, progress: Progress) -> str:
    from bosslib.workflows.remove import RemoveOptions, remove

    result = remove(RemoveOptions(given.names, given.study, given.model), progress)
    return f"Removed {', '.join(result.removed)}. {study_state(result)}"
