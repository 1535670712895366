"""Fit the model's pose and shape to a segmentation, and predict what it does not show."""

from argparse import ArgumentParser, Namespace

from bosslib.cli.arguments import add_output, add_patient, patient_of
from bosslib.cli.case_arguments import add_case, case_files
from bosslib.cli.summaries import distances, listed
from bosslib.progress import Progress


def add_arguments(parser: ArgumentParser) -> None:
    add_case(parser)
    parser.add_argument(
        "--use", nargs="+", default=["*"], metavar="NAME", help="fit to these structures or patterns alone"
    )
    parser.add_argument("--components", type=int, metavar="N", help="use only the first N components")
    add_patient(parser)
    add_output(parser)


def run(given: Namespace, progress: Progress) -> str:
    from bosslib.workflows.fit import FitOptions, fit

    options = FitOptions(case_files(given), given.output, given.use, given.components, patient_of(given), given.model)
    body = fit(options, progress).body
    return f"Wrote {given.output}. {distances(body)}{listed(body.findings)}"
