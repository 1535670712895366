"""Add registered cases to a study, and update its model."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from bosslib.cli.arguments import add_study
from bosslib.cli.summaries import reasons, study_state
from bosslib.progress import Progress


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("results", type=Path, nargs="+", metavar="OUT", help="folders that `boss register` wrote")
    add_study(parser)


def run(given: Namespace, progress: Progress) -> str:
    from bosslib.workflows.add import AddOptions, add

    result = add(AddOptions(given.results, given.study, given.model, given.from_scratch), progress)
    held_back = {name: result.held_back[name] for name in result.added if name in result.held_back}
    return f"Added {', '.join(result.added)}. {study_state(result)}{reasons('is held back', held_back)}"
