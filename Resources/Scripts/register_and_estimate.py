"""Register one case, add it to a study, lay a default patient over it, and save the scene.

Slicer --no-splash --no-main-window --python-script register_and_estimate.py labels.nii.gz ct.nii.gz study case.mrb
"""

import sys
import traceback
from argparse import ArgumentParser, Namespace
from pathlib import Path

import slicer

from BOSSEstimator import BOSSEstimatorLogic
from bosslib.errors import InputError
from bosslib.scene.loading import load_ct, load_segmentation
from bosslib.scene.summaries import summary
from BOSSModel import BOSSModelLogic
from BOSSRegistration import BOSSRegistrationLogic


def run(given: Namespace) -> None:
    segmentation = load_segmentation(given.segmentation, given.scene.stem, given.labels)
    ct = load_ct(given.ct, "CT")
    patient = {"sex": given.sex, "heightCm": given.height, "weightKg": given.weight}

    registration = BOSSRegistrationLogic()
    surfaces = registration.createSurfaces(segmentation, ct)
    body = registration.register(segmentation, ct, **patient)
    study = BOSSModelLogic().addToStudy([body], given.study)
    default_patient = BOSSEstimatorLogic().estimate(segmentation, ct, **patient, modelPath=study.model_path)

    segmentation.SetDisplayVisibility(False)  # the surface models show the same
    if not slicer.mrmlScene.WriteToMRB(str(given.scene.resolve())):
        raise InputError(f"{given.scene} could not be written. Check that its folder exists and has room.")
    print(*map(summary, (surfaces, body, default_patient)), sep="\n")


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("segmentation", type=Path, help="a .seg.nrrd file or a label map")
    parser.add_argument("ct", type=Path)
    parser.add_argument("study", type=Path, help="the folder of a study; it is made if it does not exist")
    parser.add_argument("scene", type=Path, help="the .mrb file to write, which also names the case")
    parser.add_argument("--labels", help="a label table, as for `boss register`")
    parser.add_argument("--sex", choices=["F", "M"])
    parser.add_argument("--height", type=float, help="cm")
    parser.add_argument("--weight", type=float, help="kg")
    try:
        run(parser.parse_args())
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    except Exception:  # Slicer would go on running
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
