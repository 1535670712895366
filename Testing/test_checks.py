"""Faults put into a synthetic abdomen, and the report. Testing/Benchmarks/checks.py does this on real cases."""

import csv
import json
from dataclasses import replace
from html.parser import HTMLParser

import nibabel
import numpy as np
import pytest

import segmentation_faults as faults
from bosslib.anatomy.findings import Finding
from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import VERTEBRAE
from bosslib.checks.results import CaseCheck, StructureCheck
from bosslib.checks.volumes import expected_volumes, reference_for
from bosslib.cli.main import main
from bosslib.files.atomic import replacing_results
from bosslib.files.cases import CaseFiles, read_case
from bosslib.files.check_report import write_check_report
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.transforms import transformed
from bosslib.geometry.volume import Volume
from bosslib.phantoms.voxels import LABELS
from bosslib.surfaces.sides import with_sides_exchanged
from bosslib.workflows.check import CheckOptions, check
from synthetic_bodies import scanned, warped

RIBS = {side: tuple(f"rib_{side}_{number}" for number in range(8, 13)) for side in ("left", "right")}
ORGANS = ("liver", "spleen", "kidney_left", "kidney_right", "pancreas", "lung_left", "lung_right")


@pytest.fixture(scope="module")
def abdomen(template):
    """From T7 to the sacrum, so that the lung is cut."""
    vertices = warped(template.mesh.points, seed=3, amplitude_mm=4)
    names = (*VERTEBRAE[12:], "sacrum", *RIBS["left"], *RIBS["right"], *ORGANS)
    return scanned(
        {name: template.part(vertices, name) for name in names},
        2.0,
        top=vertices[template.span("vertebrae_T7"), 2].mean(),
        names={value: name for value, name in LABELS.items() if name in names},
    )


@pytest.fixture(scope="module")
def clean(abdomen):
    return checked(abdomen)


def checked(case):
    (result,) = check(CheckOptions(case)).cases.values()
    return result


def alarms(result):
    return {(finding.code, finding.structures[0]) for finding in result.alarms}


def centre(case, label):
    return faults.places_in(case.segmentation.masks[label]).mean(axis=0)


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def save_mask(path, mask):
    path.parent.mkdir(parents=True, exist_ok=True)
    mask = mask.padded(30)
    nibabel.Nifti1Image(mask.voxels.astype(np.uint8), mask.grid.index_to_ras).to_filename(path)


def test_a_sound_case_raises_no_alarm_and_a_cut_organ_has_no_z_score(clean):
    assert alarms(clean) == set()
    lung, liver = clean.structures["lung_left"], clean.structures["liver"]
    assert (lung.status, lung.volume_z, lung.expected_ml) == ("cut", None, None)
    assert liver.status == "whole"
    assert abs(liver.volume_z) < 1.5
    assert clean.reference == "the adults of the shipped model"


def test_a_rib_may_stop_short_of_the_spine_and_an_unknown_label_is_listed(abdomen):
    rib = abdomen.segmentation.masks["rib_left_10"]
    index = np.argwhere(rib.voxels)
    from_spine = np.linalg.norm(transformed(index, rib.grid.index_to_ras) - centre(abdomen, "vertebrae_T10"), axis=1)
    neck = np.zeros_like(rib.voxels)
    neck[tuple(index[from_spine < from_spine.min() + 38].T)] = True
    changes = {"rib_left_10": Volume(rib.voxels & ~neck, rib.grid), "implant": Volume(neck, rib.grid)}
    result = checked(faults.with_labels(abdomen, changes))
    assert alarms(result) == set()
    assert ["implant" in finding.message for finding in result.findings if finding.code == "unused_labels"] == [True]


def test_each_fault_of_an_organ_raises_one_alarm(abdomen):
    case = faults.with_ball(abdomen, "kidney_right", centre(abdomen, "kidney_right") + np.array([0, 90, -50]), 7)
    case = faults.with_ball(case, "spleen", centre(abdomen, "spleen") + np.array([15, 55, 0]), 30)
    case = faults.truncated(case, "liver", 0.4, from_top=False)
    case = faults.displaced(faults.shrunk(case, "pancreas", 0.2), "kidney_left", [0, 35, -55])
    result = checked(case)
    assert alarms(result) == {
        ("stray_islands", "kidney_right"),
        ("implausible_shape", "spleen"),
        ("cut_label", "liver"),
        ("implausible_size", "pancreas"),
        ("implausible_position", "kidney_left"),
    }
    assert (result.structures["liver"].status, result.structures["liver"].volume_z) == ("partial", None)
    assert [finding.score for finding in result.findings] == sorted((f.score for f in result.findings), reverse=True)


def test_each_fault_of_a_bone_raises_one_alarm(abdomen):
    case = faults.with_labels(faults.merged(abdomen, "rib_left_9", "rib_left_10"), {"rib_right_11": None})
    case = faults.shrunk(faults.truncated(case, "vertebrae_L4", 0.4, from_top=True), "vertebrae_L1", 0.55)
    case = faults.displaced(case, "rib_right_10", [0, 0, -25])
    case = replace(case, segmentation=with_sides_exchanged(case.segmentation, {"kidney_left", "kidney_right"}))
    result = checked(case)
    assert alarms(result) == {
        ("label_spans_bones", "rib_left_9"),
        ("absent", "rib_right_11"),
        ("cut_label", "vertebrae_L4"),
        ("implausible_size", "vertebrae_L1"),
        ("implausible_position", "rib_right_10"),
        ("swapped_sides", "kidney_left"),
    }
    assert result.structures["rib_right_11"] == StructureCheck("absent")


@pytest.mark.parametrize(
    ("series", "step", "code", "words"),
    [(VERTEBRAE, -1, "vertebra_numbering", "one below"), (RIBS["left"], 1, "rib_numbering", "vertebra above")],
)
def test_the_series_that_is_numbered_one_off_is_told(abdomen, series, step, code, words):
    (finding,) = [one for one in checked(faults.renumbered(abdomen, series, step)).alarms if "numbering" in one.code]
    assert finding.code == code
    assert words in finding.message
    assert set(finding.structures) <= set(series)


def test_the_reference_is_the_spread_of_the_bodies_that_the_model_draws(model):
    patient, random = Patient("F", 160, 55), np.random.default_rng(0)
    mean, precision = model.space.given(patient)
    shapes = np.hstack(
        [
            random.multivariate_normal(mean, np.linalg.inv(precision), 60),
            random.standard_normal((60, model.space.size - len(mean))),
        ]
    )
    liver, expected = (
        model.template.part(model.template.mesh.points, "liver"),
        expected_volumes(model, patient)["liver"],
    )
    span = model.template.span("liver")
    z = [expected.z_score(Mesh(model.rest_vertices(shape)[span], liver.faces).volume_ml) for shape in shapes]
    assert (np.mean(z), np.std(z)) == pytest.approx((0, 1), abs=0.35)
    assert expected.volume_ml < expected_volumes(model, Patient("M", 185, 100))["liver"].volume_ml
    assert min(each.spread for each in expected_volumes(model, patient).values()) >= 0.1
    assert str(patient) in reference_for(patient, "a model")


def test_a_cohort_is_ranked_and_a_bad_case_does_not_stop_it(abdomen, tmp_path, capsys):
    cases, report = tmp_path / "cases", tmp_path / "cases" / "report"
    for name, case in (("a sound", abdomen), ("b small", faults.shrunk(abdomen, "liver", 0.2))):
        save_mask(cases / name / "liver.nii.gz", case.segmentation.masks["liver"])
    (cases / "a sound" / "patient.json").write_text(json.dumps({"sex": "F"}))
    (cases / "c broken.nii.gz").touch()
    write_check_report(report, {}, {})  # an earlier one, which is no case
    assert main(["check", str(cases), "-o", str(report), "--jobs", "1"]) == 0
    assert "Checked 2, of which 1 raised an alarm, and refused 1" in capsys.readouterr().out
    verdicts = [(row["case"], row["verdict"]) for row in rows_of(report / "cases.csv")]
    assert verdicts == [("c broken", "refused"), ("b small", "look"), ("a sound", "sound")]
    assert [(row["case"], row["code"]) for row in rows_of(report / "findings.csv")] == [("b small", "implausible_size")]
    small, sound = rows_of(report / "structures.csv")
    assert float(small["volume_z"]) < -3.5
    assert sound["reference"].startswith(small["reference"] + ", given F")


def test_a_report_leaves_other_results_and_the_users_files_alone(abdomen, tmp_path, capsys):
    masks, out = tmp_path / "masks", tmp_path / "out"
    save_mask(masks / "spleen.nii.gz", abdomen.segmentation.masks["spleen"])
    with replacing_results(out) as draft:
        (draft / "body.boss").write_text("registered")
    assert main(["check", str(masks), "-o", str(out)]) == 0
    assert (out / "body.boss").read_text() == "registered"
    (out / "cases.csv").write_text("edited")
    assert main(["check", str(tmp_path / "never read"), "-o", str(out)]) == 2
    assert "cases.csv has changed" in capsys.readouterr().err
    assert (out / "cases.csv").read_text() == "edited"


def test_names_stay_text_in_the_report(tmp_path):
    name, texts, tags = "=1+1 <b>&amp;", [], set()
    case = CaseCheck((Finding("absent", ("liver",), "<i>none</i>", 2.0),), {"liver": StructureCheck("absent")}, "<u>")
    write_check_report(tmp_path, {name: case}, {"<s>": "<em>"})
    parser = HTMLParser()
    parser.handle_data, parser.handle_starttag = texts.append, lambda tag, _: tags.add(tag)
    parser.feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert {name, "<i>none</i>", "<s>", "<em>"} <= set(texts)
    assert not tags & {"b", "i", "u", "s", "em"}
    assert rows_of(tmp_path / "findings.csv")[0]["case"] == "'" + name


def test_a_real_spine_is_sound_until_it_is_renumbered(data):
    case = read_case(CaseFiles(data / "train" / "verse-010"))
    assert alarms(checked(case)) == set()
    assert "vertebra_numbering" in {finding.code for finding in checked(faults.renumbered(case, VERTEBRAE, -1)).alarms}
