"""Headers that misplace the body, swapped sides and situs inversus, through the command line."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bosslib.anatomy.structures import BONES, ORGANS, mirrored_name
from bosslib.cli.main import main
from bosslib.errors import InputError
from bosslib.files.body_file import read_body
from bosslib.files.cases import CaseFiles, read_case
from bosslib.files.images import write_nifti
from bosslib.files.meshes import read_mesh, write_mesh
from bosslib.geometry.transforms import MIRROR, affine
from bosslib.geometry.volume import Grid, Volume
from bosslib.learning.admission import reason_to_hold_back
from bosslib.model.postures import posture
from bosslib.phantoms.voxels import LABELS, hounsfield, label_map
from bosslib.surfaces.corrections import Corrections
from bosslib.surfaces.plausibility import plausible_case
from bosslib.surfaces.segmentation import Case, Segmentation
from segmentation_faults import with_header, with_placeholder_spacing
from synthetic_bodies import warped

SHOWN = ("liver", "spleen", "stomach", "pancreas", "kidney", "vertebrae_T1", "vertebrae_L", "rib", "lung")
MIRRORS = {"left-right": (-1, 1, 1), "front-back": (1, -1, 1), "head-foot": (1, 1, -1)}
IN_WORDS = {"left-right": "left to right", "front-back": "front to back", "head-foot": "head to foot"}


@pytest.fixture(scope="module")
def meshes(template):
    truth = warped(template.posed(template.mesh.points, posture(template.skeleton, "up")), seed=3)
    return {name: mesh for name, mesh in template.parts(truth).items() if name.startswith(SHOWN)}


@pytest.fixture(scope="module")
def labels(meshes):
    """A synthetic upper abdomen, with thick slices."""
    low, high = (
        np.array([-200, -140, meshes["vertebrae_L4"].points[:, 2].min()]),
        np.array([200, 160, meshes["vertebrae_T10"].points[:, 2].max() + 50]),
    )
    spacing = np.array([2.0, 2.0, 3.0])
    shape = np.ceil((high - low) / spacing).astype(int)
    return label_map(meshes, Grid.from_ijk(tuple(shape[::-1]), affine(np.diag(spacing), low)))


def under(volume, linear):
    return Volume(volume.voxels, Grid(volume.grid.shape, affine(linear, np.zeros(3)) @ volume.grid.index_to_ras))


def saved(folder, labels, rename=lambda name: name, ct=None):
    folder.mkdir()
    write_nifti(folder / "labels.nii.gz", labels)
    names = {value: rename(name) for value, name in LABELS.items() if name.startswith(SHOWN)}
    (folder / "labels.json").write_text(json.dumps(names))
    if ct:
        write_nifti(folder / "ct.nii", ct)
    return folder


def run(command, case, *options):
    """The exit status, and the folder of the results."""
    output = case.with_name(f"{case.name}-{command}")
    return main([command, str(case), *options, "-o", str(output)]), output


def findings(output):
    rows = json.loads((output / "report.json").read_text())["findings"]
    return {row["code"]: set(row["structures"]) for row in rows}


def misses_mm(output, meshes, names=("liver", "kidney_left", "rib_right_12"), signs=1):
    """How far the results' bounding boxes are from those of the truth."""
    ours = [read_mesh(output / "meshes" / f"{name}.ply").points for name in names]
    theirs = [meshes[name].points * signs for name in names]
    return max(
        np.abs(end(a, axis=0) - end(b, axis=0)).max()
        for a, b in zip(ours, theirs, strict=True)
        for end in (np.min, np.max)
    )


@pytest.mark.parametrize("flip", MIRRORS)
def test_a_mirrored_header_is_refused_by_name_and_can_be_corrected(labels, meshes, tmp_path, capsys, flip):
    case = saved(tmp_path / "case", under(labels, np.diag(MIRRORS[flip])))
    status, output = run("surfaces", case)
    message = capsys.readouterr().err
    assert (status, output.exists()) == (2, False)
    assert f"mirrored {IN_WORDS[flip]}" in message
    assert f"--flip {flip}." in message
    assert run("surfaces", case, "--flip", flip)[0] == 0
    assert misses_mm(output, meshes) < 5
    assert "swapped_sides" not in findings(output)


@pytest.mark.parametrize("command", [["register"], ["fit"], ["estimate", "--sex", "F", "--on"]])
def test_every_command_refuses_a_mirror_image(labels, tmp_path, capsys, command):
    case = saved(tmp_path / "case", under(labels, np.diag(MIRROR)))
    assert main([*command, str(case), "-o", str(tmp_path / "out")]) == 2
    assert "mirrored left to right" in capsys.readouterr().err


@pytest.mark.parametrize("degrees", [(0, 0, 180), (0, 180, 0), (180, 0, 0), (0, 0, 90), (25, -15, 50)])
def test_a_patient_may_lie_any_way_round(labels, tmp_path, degrees):
    case = saved(tmp_path / "case", under(labels, Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()))
    assert plausible_case(read_case(CaseFiles(case)))[1] == []


@pytest.mark.parametrize(
    ("option", "words"), [(["--flip", "front-back"], "Leave that out"), (["--situs-inversus"], "usual sides")]
)
def test_a_needless_correction_is_refused(labels, tmp_path, capsys, option, words):
    assert run("surfaces", saved(tmp_path / "case", labels), *option)[0] == 2
    assert words in capsys.readouterr().err


def test_a_placeholder_spacing_is_refused_and_can_be_corrected(labels, meshes, tmp_path, capsys):
    header = affine(np.eye(3), labels.grid.index_to_ras[:3, 3])
    case = saved(tmp_path / "case", Volume(labels.voxels, Grid.from_ijk(labels.grid.shape, header)))
    assert run("surfaces", case)[0] == 2
    assert "1 x 1 x 1 mm is a placeholder" in capsys.readouterr().err
    status, output = run("surfaces", case, "--voxel-size", "2", "2", "3")
    assert status == 0
    assert misses_mm(output, meshes) < 5


@pytest.mark.parametrize(("unit", "mm", "as_meshes"), [("m", 1000, False), ("m", 1000, True), ("cm", 10, True)])
def test_another_unit_is_refused_and_can_be_declared(labels, meshes, tmp_path, capsys, unit, mm, as_meshes):
    case = tmp_path / "case"
    if as_meshes:
        case.mkdir()
        for name, mesh in meshes.items():
            write_mesh(case / f"{name}.ply", replace(mesh, points=mesh.points / mm))
    else:
        saved(case, under(labels, np.eye(3) / mm))
    assert run("surfaces", case)[0] == 2
    assert f"--unit {unit}." in capsys.readouterr().err
    status, output = run("surfaces", case, "--unit", unit)
    assert status == 0
    assert misses_mm(output, meshes) < 5


@pytest.mark.parametrize("ct_is_right", [True, False])
def test_the_ct_is_corrected_only_if_it_shares_the_fault(labels, tmp_path, ct_is_right):
    ct = hounsfield(labels)
    case = saved(
        tmp_path / "case", under(labels, np.diag(MIRROR)), ct=ct if ct_is_right else under(ct, np.diag(MIRROR))
    )
    corrected = plausible_case(read_case(CaseFiles(case, corrections=Corrections(flip="left-right"))))[0]
    assert corrected.ct.grid.axial().same_as(ct.grid.axial())
    assert plausible_case(corrected)[0].segmentation.grid.axial().same_as(labels.grid.axial())


def test_one_swapped_pair_is_found_and_put_right(labels, meshes, tmp_path):
    case = saved(tmp_path / "case", labels, lambda name: mirrored_name(name) if "kidney" in name else name)
    status, output = run("surfaces", case)
    assert (status, findings(output)["swapped_sides"]) == (0, {"kidney_left", "kidney_right"})
    assert misses_mm(output, meshes) < 5


@pytest.mark.parametrize(("rename", "turn", "found"), [(mirrored_name, 1, 1), (str, 1, 0), (str, [-1, -1, 1], 0)])
def test_two_lungs_alone_are_found_swapped_but_may_lie_prone(meshes, rename, turn, found):
    lungs = {rename(name): replace(mesh, points=mesh.points * turn) for name, mesh in meshes.items() if "lung" in name}
    case, said = plausible_case(Case("lungs", Segmentation(meshes=lungs)))
    assert [finding.code for finding in said] == ["swapped_sides"] * found
    assert case.segmentation.meshes["lung_left"].points == pytest.approx(meshes["lung_left"].points * turn)


def test_swapped_sides_give_a_sound_body_that_is_held_back(labels, meshes, template, tmp_path):
    case = saved(tmp_path / "case", labels, mirrored_name)
    status, output = run("register", case)
    assert status == 0
    assert findings(output)["swapped_sides"] > {"kidney_left", "lung_right", "rib_left_10"}
    assert misses_mm(output, meshes) < 5
    assert "swapped" in reason_to_hold_back(read_body(output, template))
    assert "swapped_sides" not in findings(run("surfaces", case, "--swap-sides")[1])


def test_situs_inversus_comes_back_where_it_lies_and_is_held_back(labels, meshes, template, tmp_path, capsys):
    case = saved(tmp_path / "case", under(labels, np.diag(MIRROR)), mirrored_name)
    assert run("register", case)[0] == 2
    assert "--situs-inversus" in capsys.readouterr().err
    status, output = run("register", case, "--situs-inversus")
    assert status == 0
    truth = {mirrored_name(name): mesh for name, mesh in meshes.items()}
    assert misses_mm(output, truth, ("liver", "spleen", "stomach", "kidney_left", "rib_right_12"), MIRROR) < 5
    assert set(findings(output)) == {"situs_inversus"}
    body = read_body(output, template)
    assert all(template.part(body.vertices, name).volume_ml > 0 for name in (*ORGANS, *BONES))
    assert body.vertices[template.span("heart"), 0].mean() > 0  # which the labels do not have
    assert "mirrored" in reason_to_hold_back(body)


@pytest.mark.parametrize("name", ["test/abdomen-ct-3mm", "test/flare-001", "train/totalseg-s0006"])
def test_real_cases_are_accepted_only_as_they_are(data, name):
    case = read_case(CaseFiles(data / name))
    assert plausible_case(case)[1] == []
    for faulty, words in ((with_header(case, np.diag(MIRROR)), "mirrored"), (with_placeholder_spacing(case), "holder")):
        with pytest.raises(InputError, match=words):
            plausible_case(faulty)
