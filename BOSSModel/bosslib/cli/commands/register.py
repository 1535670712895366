"""Register the template to a segmentation."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from bosslib.cli.arguments import add_output, add_patient, patient_of
from bosslib.cli.case_arguments import add_case, case_files
from bosslib.cli.summaries import distances, listed
from bosslib.progress import Progress


def add_arguments(parser: ArgumentParser) -> None:
    add_case(parser)
    parser.add_argument("--landmarks", type=Path, metavar="FILE", help="named points, as .mrk.json or .fcsv")
    add_patient(parser)
    add_output(parser)


def run(given: Namespace, progress: Progress) -> str:
    from bosslib.workflows.register import RegisterOptions, register

    body = register(RegisterOptions(case_files(given), given.output, patient_of(given), given.model), progress).body
    counts = ", ".join(f"{count} {status}" for status, count in Counter(body.status.values()).most_common())
    return f"Wrote {given.output}: {counts}. {distances(body)}{listed(body.findings)}"
