"""Estimate a default patient from sex, height and weight, and place it on a scan."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from bosslib.cli.arguments import add_output, add_patient, patient_of
from bosslib.cli.case_arguments import SEGMENTATION_HELP, add_scan, case_files
from bosslib.cli.summaries import distances
from bosslib.errors import InputError
from bosslib.progress import Progress


def add_arguments(parser: ArgumentParser) -> None:
    add_patient(parser)
    parser.add_argument("--on", dest="segmentation", type=Path, metavar="SEG", help=f"place it on {SEGMENTATION_HELP}")
    add_scan(parser)
    add_output(parser)


def run(given: Namespace, progress: Progress) -> str:
    from bosslib.workflows.estimate import EstimateOptions, estimate

    if not given.segmentation and (given.ct or given.labels):
        raise InputError("The body is placed by a segmentation of the scan. Give it with --on.")
    on = case_files(given) if given.segmentation else None
    body = estimate(EstimateOptions(patient_of(given), on, given.output, given.model), progress).body
    return f"Wrote the default patient ({body.patient}) to {given.output}. {distances(body)}".strip()
