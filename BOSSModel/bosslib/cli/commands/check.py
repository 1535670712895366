"""Check a segmentation, or each in a folder of cases, for labels that are probably wrong, and write a report."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from bosslib.cli.arguments import add_output, add_patient, patient_of
from bosslib.cli.case_arguments import SEGMENTATION_HELP, add_scan, case_files
from bosslib.cli.summaries import listed, reasons
from bosslib.progress import Progress


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "segmentation", type=Path, metavar="SEG_OR_CASES", help=f"{SEGMENTATION_HELP}; or a folder of those"
    )
    add_scan(parser)
    parser.add_argument("--jobs", type=int, metavar="N", help="how many cases to work on at once (default: all cores)")
    add_patient(parser)
    add_output(parser)


def run(given: Namespace, progress: Progress) -> str:
    from bosslib.workflows.check import CheckOptions, check

    result = check(CheckOptions(case_files(given), given.output, patient_of(given), given.model, given.jobs), progress)
    alarmed = {name: case.alarms for name, case in result.cases.items() if case.alarms}
    if len(result.cases) + len(result.refused) == 1:
        alarms = next(iter(alarmed.values()), ())
        return f"Alarms: {len(alarms) or 'none'}. Open {result.report_path}.{listed(alarms)}"
    worst = {name: alarms[0].message for name, alarms in alarmed.items()}
    return (
        f"Checked {len(result.cases)}, of which {len(alarmed)} raised an alarm, and refused {len(result.refused)}. "
        f"Open {result.report_path}.{reasons('was refused', result.refused)}{reasons('needs a look', worst)}"
    )
