"""Through the command line, on real segmentations, scored by the independent scorer."""

import json
import runpy

import pytest
from PIL import Image

from bosslib.anatomy.structures import STRUCTURES
from bosslib.cli.main import main


@pytest.fixture(scope="module")
def score(data):
    scorer = runpy.run_path(str(data.parent / "tools" / "score.py"), run_name="score")
    return lambda result, case: scorer["score"](result, scorer["read_truth"](case), ["*"])


@pytest.mark.parametrize(
    ("case", "limits_mm", "findings"),
    [
        ("train/totalseg-s0004", {"bones": 0.5, "organs": 0.8}, set()),
        ("test/chest-ct", {"bones": 0.75, "organs": 1.2, "skin": 1.5}, set()),
        ("test/slab-dicom", {"bones": 0.75, "organs": 1.2}, set()),
        ("test/pants-035", {"organs": 0.8}, {("absent", "kidney_left")}),
        ("train/verse-631", {"bones": 0.5}, {("extra_vertebra", "vertebrae_T12")}),
        ("train/verse-581", {"bones": 0.5}, {("missing_vertebra", "vertebrae_T12")}),
        ("train/lungs-000", {"organs": 1.2}, set()),
    ],
)
def test_a_case_registers_within_its_limits(data, score, tmp_path, case, limits_mm, findings):
    assert main(["register", str(data / case), "-o", str(tmp_path)]) == 0
    reports = [score(tmp_path, truth) for truth in (data / case, *(data / case).glob("skin-truth"))]
    groups = {group: mm for report in reports for group, mm in report["groups"].items()}
    assert not any(report["faults"] for report in reports)
    assert {group: groups[group] for group in limits_mm if groups[group] > limits_mm[group]} == {}
    report = json.loads((tmp_path / "report.json").read_text())
    assert list(report["structures"]) == list(STRUCTURES)
    assert findings <= {(finding["code"], finding["structures"][0]) for finding in report["findings"]}


def test_a_default_patient_lies_over_a_chest_ct(data, score, tmp_path):
    case = data / "test/chest-ct"
    assert (
        main(["estimate", "--sex", "M", "--height", "175", "--weight", "75", "--on", str(case), "-o", str(tmp_path)])
        == 0
    )
    groups = score(tmp_path, case)["groups"]
    assert groups["vertebrae"] < 12  # the patient is smaller than assumed
    assert groups["organs"] < 10
    assert (90, 255, 140) in {colour for _, colour in Image.open(tmp_path / "overlay.png").getcolors(1 << 20)}
