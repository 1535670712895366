"""Virtual cohorts."""

import csv
import json

import nibabel
import numpy as np
import pytest

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import VERTEBRAE
from bosslib.cli.main import main
from bosslib.files.meshes import read_mesh
from bosslib.geometry.contacts import encloses
from bosslib.geometry.mesh import joined
from bosslib.phantoms.mediastinum import clear_of_the_spine
from bosslib.workflows.export import ExportOptions, export
from bosslib.workflows.sample import SampleOptions, sample


def drawn(folder, arguments):
    assert main(["sample", *arguments.split(), "-o", str(folder)]) == 0
    return list(csv.DictReader((folder / "manifest.csv").read_text().splitlines()))


def liver(folder, number):
    return (folder / f"body_{number:04}/meshes/liver.ply").read_bytes()


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    return folder, drawn(folder, "--count 10 --seed 3 --jobs 2")


def test_a_body_depends_on_its_seed_and_number_alone(cohort, tmp_path):
    folder, rows = cohort
    assert drawn(tmp_path / "same", "--count 2 --seed 3 --jobs 1") == rows[:2]
    assert liver(tmp_path / "same", 2) == liver(folder, 2)
    drawn(tmp_path / "other", "--seed 4")
    assert len({liver(tmp_path / "other", 1), *(liver(folder, number) for number in range(1, 11))}) == 11


def test_the_manifest_tells_what_each_body_measures(cohort):
    folder, rows = cohort
    assert {row["sex"] for row in rows} == {"F", "M"}
    assert np.std([float(row["height_cm"]) for row in rows]) > 3
    for row in rows:
        skin = read_mesh(folder / row["name"] / "meshes/skin.ply")
        assert np.ptp(skin.points[:, 2]) / 10 == pytest.approx(float(row["height_cm"]), abs=1)
        phantom = export(ExportOptions(folder / row["name"], spacing_mm=8)).phantom
        assert phantom.mass_kg == pytest.approx(float(row["weight_kg"]), rel=0.03)
    record = json.loads((folder / "manifest.json").read_text())
    assert (record["seed"], record["synthetic"], len(record["bodies"])) == (3, True, 10)


def test_bodies_in_memory_meet_the_given_values_and_still_differ(template):
    result = sample(SampleOptions(3, patient=Patient("M", 185, 95)))
    for measured in result.patients.values():
        assert measured[:3] == ("M", pytest.approx(185, abs=1), pytest.approx(95, rel=0.03))
    assert np.ptp([template.part(body.vertices, "liver").volume_ml for body in result.bodies.values()]) > 20


def test_an_oesophagus_within_the_spine_moves_forward_and_keeps_its_volume(template):
    strayed = template.mesh.points - np.outer(template.within("esophagus"), [0, 20, 0])
    cleared = clear_of_the_spine(template, strayed)
    spine = joined([template.part(strayed, name) for name in VERTEBRAE])
    before, after = (template.part(vertices, "esophagus") for vertices in (strayed, cleared))
    assert encloses(spine, after.points).sum() < encloses(spine, before.points).sum() / 2
    assert after.volume_ml == pytest.approx(before.volume_ml, rel=0.01)


def test_a_phantom_with_raised_arms(tmp_path):
    drawn(tmp_path, "--sex f --height 5ft5in --posture arms_up --format nifti --spacing 8")
    image = nibabel.load(tmp_path / "body_0001/labels.nii.gz")
    values = {name: int(value) for value, name in json.loads((tmp_path / "body_0001/labels.json").read_text()).items()}
    hand, skull = (np.argwhere(image.get_fdata() == values[name])[:, 2].mean() for name in ("hand_left", "skull"))
    assert image.header.get_zooms() == (8, 8, 8)
    assert hand > skull
    later = export(ExportOptions(tmp_path / "body_0001", spacing_mm=8)).phantom
    assert np.array_equal(image.get_fdata().T, later.labels.voxels)


def test_a_smaller_cohort_replaces_a_larger_one_whole(tmp_path):
    drawn(tmp_path, "--count 2 --format glb")
    drawn(tmp_path, "--count 1 --format glb")
    assert [path.parent.name for path in tmp_path.glob("*/body.glb")] == ["body_0001"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--count 0", "1 to 9999"),
        ("--count 1000000000", "1 to 9999"),
        ("--seed -1", "0 or more"),
        ("--jobs 0", "1 or more"),
        ("--posture standing", "arms_down or arms_up"),
        ("--height 120", "140 to 205 cm"),
        ("--weight 232", "Give both height and weight"),
        ("--spacing 2", "has no voxels"),
        ("--format hu --spacing 0.2 --count 10 --jobs 2", "limit is 1,000 million"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(tmp_path, capfd, arguments, words):
    assert main(["sample", *arguments.split(), "-o", str(tmp_path / "cohort")]) == 2
    (message,) = [line for line in capfd.readouterr().err.splitlines() if not line.startswith("[")]
    assert words in message
    assert not list(tmp_path.iterdir())
