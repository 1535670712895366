"""Measure how well a model fits and predicts cases that it did not learn from, and write a report."""

from argparse import ArgumentParser, Namespace

from bosslib.cli.arguments import add_cohort, add_output
from bosslib.cli.summaries import reasons
from bosslib.progress import Progress


def add_arguments(parser: ArgumentParser) -> None:
    add_cohort(parser)
    parser.add_argument("--random-bodies", type=int, metavar="N", help="how many synthetic bodies to check for faults")
    add_output(parser)


def run(given: Namespace, progress: Progress) -> str:
    from bosslib.workflows.evaluate import EvaluateOptions, evaluate

    options = EvaluateOptions(given.cases, given.output, given.labels, given.model, given.jobs, given.random_bodies)
    result = evaluate(options, progress)
    found = result.evaluation
    return (
        f"Evaluated {len(found.cases)}, held back {len(found.held_back)} and skipped {len(found.skipped)}. "
        f"Open {result.report_path}.{reasons('was skipped', found.skipped)}{reasons('is held back', found.held_back)}"
    )
