"""Estimate a default patient from sex, height and weight, and place it on a scan."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from bosslib.cli.arguments import add_output, add_patient, patient_of
from bosslib.cli.case_arguments import SEGMENTATION_HELP, add_scan, case_files
from bosslib.cli.summaries import distances, listed
from bosslib.errors import InputError
from bosslib.progress import Progress

METHOD_HELP = "posterior (the default), linear, kpca-linear, kpca-gaussian, asm, network or sex-neutral"


def add_arguments(parser: ArgumentParser) -> None:
    add_patient(parser, girths=True)
    parser.add_argument("--method", default="posterior", type=str.lower, metavar="M", help=METHOD_HELP)
    parser.add_argument("--posture", help="without a scan: arms_down (the default) or arms_up")
    parser.add_argument(
        "--on", dest="segmentation", type=Path, metavar="SEG", help=f"place it on {SEGMENTATION_HELP}; --ct alone does"
    )
    add_scan(parser)
    add_output(parser)


def run(given: Namespace, progress: Progress) -> str:
    from bosslib.workflows.estimate import EstimateOptions, estimate

    on = case_files(given) if given.segmentation else given.ct
    if given.labels and not given.segmentation:
        raise InputError("--labels names the labels of a segmentation. Give that with --on.")
    if given.posture and on:
        raise InputError("On a scan, the body takes the patient's own posture. Leave out --posture.")
    options = EstimateOptions(
        patient_of(given), on, given.output, given.model, given.method, given.posture or "arms_down"
    )
    body = estimate(options, progress).body
    return f"Wrote the default patient ({body.patient}) to {given.output}. {distances(body)}{listed(body.findings)}"
