"""Register each case of a folder, and save a scene of each.

Slicer --no-splash --no-main-window --python-script boss_batch.py CASES SCENES

The exit code is 0 if every case was done, 2 if any input was bad, and 1 after any other failure.
"""

import sys
import traceback
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

import slicer

from BOSSEstimator import BOSSEstimatorLogic
from bosslib.errors import InputError
from bosslib.files.atomic import replacing_output
from bosslib.files.cases import CaseFiles, read_case
from bosslib.files.cohorts import find_cases
from bosslib.scene.results import bring_forward, summary
from bosslib.scene.scans import add_case
from BOSSModel import BOSSModelLogic
from BOSSRegistration import BOSSRegistrationLogic


def process(given: Namespace, name: str, files: CaseFiles) -> None:
    slicer.mrmlScene.Clear()
    nodes = add_case(read_case(files), name)
    body = BOSSRegistrationLogic().register(nodes.source, nodes.ct)
    if given.estimate:
        BOSSEstimatorLogic().estimate(nodes.source, nodes.ct)
        bring_forward(body)
    with replacing_output(given.scenes.resolve() / f"{name}.mrb") as draft:
        if not slicer.mrmlScene.WriteToMRB(str(draft)):
            raise InputError(f"Its scene could not be written to {given.scenes}. Check that there is room.")
    if given.study:
        BOSSModelLogic().addToStudy([body], given.study)
    print(f"{name}: {summary(body)}")


def exit_code_of(name: str, work: Callable[[], int | None]) -> int:
    try:
        return work() or 0
    except (InputError, OSError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        return 2
    except Exception:  # Slicer would go on running
        print(f"{name}: {traceback.format_exc()}", file=sys.stderr)
        return 1


def process_all(given: Namespace) -> int:
    """A bad case does not stop the others."""
    cases = find_cases(given.cases, given.labels)
    codes = {exit_code_of(name, partial(process, given, name, case)) for name, case in cases.items()}
    return 1 if 1 in codes else max(codes)


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path, help="a folder of cases, as for `boss cohort`")
    parser.add_argument("scenes", type=Path, help="the folder for the .mrb files")
    parser.add_argument("--study", type=Path, help="also add the cases to this study, which is made if need be")
    parser.add_argument("--estimate", action="store_true", help="also lay a default patient over each case")
    parser.add_argument("--labels", help="a label table, as for `boss register`")
    return exit_code_of("BOSS", partial(process_all, parser.parse_args()))


if __name__ == "__main__":
    sys.exit(main())
