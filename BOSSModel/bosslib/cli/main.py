"""The `boss` command: its arguments, and how it ends."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from bosslib import __version__
from bosslib.cli import commands
from bosslib.cli.progress_bar import ProgressBar
from bosslib.errors import InputError
from bosslib.progress import Progress

SEGMENTATION_HELP = "a label map, a folder of masks or of meshes, or a case folder"


def main(arguments: Sequence[str] | None = None) -> int:
    # BOSS threads its own work, and the idle threads of BLAS would spin on the same cores. Set before numpy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    given = _parser().parse_args(arguments)
    try:
        with ProgressBar(sys.stderr) as progress:
            summary = given.run(given, progress)
    except InputError as error:
        print(f"boss: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"boss: {error}. Check the path, its permissions and the free space.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    print(summary)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="boss", description="A shape model of bones, organs and skin, for CT.")
    parser.add_argument("--version", action="version", version=__version__)
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(run: Callable[[argparse.Namespace, Progress], str], output: bool = True) -> argparse.ArgumentParser:
        own = choices.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        own.set_defaults(run=run)
        own.add_argument("--model", type=Path, metavar="FILE", help="a model.boss, in place of the shipped model")
        if output:
            own.add_argument("-o", "--output", type=Path, metavar="OUT", required=True, help="the folder to write")
        return own

    command(commands.demo)

    surfaces = command(commands.surfaces)
    surfaces.add_argument("segmentation", type=Path, metavar="SEG", help=SEGMENTATION_HELP)
    _add_scan_options(surfaces)

    register = command(commands.register)
    register.add_argument("segmentation", type=Path, metavar="SEG", help=SEGMENTATION_HELP)
    _add_scan_options(register)
    register.add_argument("--landmarks", type=Path, metavar="FILE", help="named points, as .mrk.json or .fcsv")
    _add_patient_options(register)

    fit = command(commands.fit)
    fit.add_argument("segmentation", type=Path, metavar="SEG", help=SEGMENTATION_HELP)
    _add_scan_options(fit)
    fit.add_argument(
        "--use", nargs="+", default=["*"], metavar="NAME", help="fit to these structures or patterns alone"
    )
    fit.add_argument("--components", type=int, metavar="N", help="use only the first N components")
    _add_patient_options(fit)

    add = command(commands.add, output=False)
    add.add_argument("results", type=Path, nargs="+", metavar="OUT", help="folders that `boss register` wrote")
    _add_study_options(add)

    remove = command(commands.remove, output=False)
    remove.add_argument("names", nargs="+", metavar="NAME", help="cases, as the study's cases.csv lists them")
    remove.add_argument("--study", type=Path, required=True, help="the study's folder")

    cohort = command(commands.cohort, output=False)
    _add_cohort_options(cohort)
    _add_study_options(cohort)
    cohort.add_argument("--scheduler", metavar="ADDRESS", help="run on a Dask cluster, such as tcp://HOST:8786")

    evaluate = command(commands.evaluate)
    _add_cohort_options(evaluate)
    evaluate.add_argument(
        "--random-bodies", type=int, metavar="N", help="how many synthetic bodies to check for faults"
    )

    estimate = command(commands.estimate)
    _add_patient_options(estimate)
    estimate.add_argument(
        "--on", dest="segmentation", type=Path, metavar="SEG", help=f"place it on {SEGMENTATION_HELP}"
    )
    _add_scan_options(estimate)
    return parser


def _add_cohort_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("cases", type=Path, metavar="CASES", help=f"a folder in which each is {SEGMENTATION_HELP}")
    parser.add_argument("--labels", metavar="NAME_OR_FILE", help="the label table, for label maps without their own")
    parser.add_argument("--jobs", type=int, metavar="N", help="how many cases to work on at once (default: all cores)")


def _add_study_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--study", type=Path, required=True, help="the study's folder, which is made if it is new")
    parser.add_argument(
        "--from-scratch",
        action=argparse.BooleanOptionalAction,
        help="learn from the study's cases alone, without the shipped prior; the study keeps this setting",
    )


def _add_scan_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ct", type=Path, help="the CT (an image file or a DICOM folder), for the skin and the overlay"
    )
    parser.add_argument("--labels", metavar="NAME_OR_FILE", help="the label table, if SEG does not name its labels")


def _add_patient_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sex", type=str.upper, choices=("F", "M"))
    parser.add_argument("--height", type=float, metavar="CM")
    parser.add_argument("--weight", type=float, metavar="KG")
