"""Completion: the measured voxels stay, and the body goes on where the scan ends."""

import json
import shutil
from dataclasses import replace

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import BONES
from bosslib.cli.main import main
from bosslib.errors import InputError
from bosslib.files.archive import opened_archive, write_archive
from bosslib.files.images import read_volume, write_nifti
from bosslib.files.kept_scan import SCAN_FILE, keep_scan, read_kept_scan
from bosslib.geometry.transforms import affine, transformed
from bosslib.geometry.volume import Grid, Volume, box_in
from bosslib.phantoms.completion_coverage import in_view
from bosslib.phantoms.synthetic import synthetic_scan
from bosslib.phantoms.voxels import LABELS, VALUES
from bosslib.surfaces.extraction import extract_surfaces
from bosslib.surfaces.field_of_view import FieldOfView
from bosslib.surfaces.segmentation import Case, Segmentation
from bosslib.workflows.complete import CompleteOptions, complete
from bosslib.workflows.register import RegisterOptions, register
from cropped_cases import PADDING_HU, narrower, within
from synthetic_bodies import ball

OWN_NAMES = {2 * value: name.replace("kidney_left", "Left Kidney") for value, name in LABELS.items() if name != "skin"}
OWN_NAMES[300] = "tumour"


@pytest.fixture(scope="module")
def torso(model):
    return synthetic_scan(model, Patient("M", 175, 85), np.random.default_rng(1))


@pytest.fixture(scope="module")
def abdomen(torso):
    """A synthetic upper abdomen in a round field of view that is too narrow: labels, CT, and the view's voxels."""
    labels, ct = torso
    liver = np.argwhere(labels.voxels == VALUES["liver"])
    middle = liver.mean(axis=0).astype(int)
    values = 2 * labels.voxels.astype(np.uint16)
    values[tuple(slice(at - 4, at + 4) for at in middle)] = 300
    box = np.s_[middle[0] - 70 : middle[0] + 30 : 2, ::2, ::2]
    labels, ct = Volume(values, labels.grid).part(box), ct.part(box)
    body = transformed(np.argwhere(ct.voxels > -400), ct.grid.index_to_ras)
    shown = within(narrower(ct.grid, body, 0.88), ct.grid)
    return Volume(labels.voxels * shown, ct.grid), Volume(np.where(shown, ct.voxels, PADDING_HU), ct.grid), shown


@pytest.fixture(scope="module")
def folder(abdomen, tmp_path_factory):
    """With `registered`, whose inputs are gone, and `completed` from that."""
    home = tmp_path_factory.mktemp("completion")
    (inputs := home / "Jane Doe").mkdir()
    write_nifti(inputs / "labels.nii.gz", abdomen[0])
    write_nifti(inputs / "ct.nii.gz", abdomen[1])
    (inputs / "labels.json").write_text(json.dumps(OWN_NAMES))
    assert main(["register", str(inputs), "-o", str(home / "registered")]) == 0
    shutil.rmtree(inputs)
    assert main(["export", str(home / "registered"), "--format", "completed", "-o", str(home / "completed")]) == 0
    return home


@pytest.fixture(scope="module")
def written(folder):
    """The labels, the mask and the CT, and the names of the labels."""
    volumes = [read_volume(folder / "completed" / f"{name}.nii.gz") for name in ("labels", "measured", "ct")]
    names = json.loads((folder / "completed" / "labels.json").read_text())
    return *volumes, {int(value): name for value, name in names.items()}


def test_the_measured_voxels_stay_as_they_were_and_padding_is_not_among_them(abdomen, written):
    (own, own_ct, shown), (labels, measured, ct, names) = abdomen, written
    box = box_in(labels.grid, own.grid)
    assert labels.part(box).grid.same_as(own.grid)
    assert np.array_equal(measured.voxels[box], shown)
    assert measured.voxels.sum() == shown.sum()
    assert np.array_equal(ct.voxels[box][shown], own_ct.voxels[shown])
    assert ct.voxels.min() > PADDING_HU
    theirs = np.where(np.isin(labels.voxels[box], list(OWN_NAMES)), labels.voxels[box], 0)
    assert np.array_equal(theirs[shown], own.voxels[shown])
    assert OWN_NAMES.items() <= names.items()


def test_another_reader_finds_the_volumes_on_one_grid(folder, written):
    for name in ("labels", "measured", "ct"):
        image = nibabel.load(folder / "completed" / f"{name}.nii.gz")
        assert image.shape == written[0].grid.shape[::-1]
        assert np.allclose(image.affine, written[0].grid.ijk_to_ras, atol=1e-3)


def test_the_whole_body_is_there_in_one_piece_under_the_users_names(written):
    labels, _, ct, names = written
    found = {names[value] for value in np.unique(labels.voxels[labels.voxels > 0])}
    assert {"skull", "foot_left", "hand_right", "urinary_bladder", "skin", "Left Kidney"} <= found
    assert "kidney_left" not in names.values()
    assert not labels.voxels[[0, -1]].any()
    sizes = np.bincount(ndimage.label(labels.voxels > 0)[0].ravel())[1:]
    assert sizes.max() > 0.995 * sizes.sum()
    assert 70 < ((ct.voxels + 1000) / 1000).sum() * ct.grid.voxel_ml / 1000 < 105  # kg, of a patient of 85


@pytest.fixture(params=[-1, 1], ids=["below", "above"])
def seam(request, torso, written):
    """Of the last measured slice's voxels: their labels; and one slice on, ours, the true ones and the true CT."""
    labels, measured, _, _ = written
    inner = np.flatnonzero(measured.voxels.any(axis=(1, 2)))[:: -request.param][0]
    index = np.insert(np.argwhere(measured.voxels[inner]), 0, inner + request.param, axis=1)
    places = transformed(index, labels.grid.index_to_ras)
    last = labels.voxels[inner][measured.voxels[inner] > 0]
    return places, last, labels.voxels[tuple(index.T)], torso[0].at(places, 0), torso[1].at(places, -1000)


def test_the_skin_crosses_the_seam_without_a_step(seam):
    _, _, ours, true_labels, true_ct = seam
    body = (true_labels > 0) | (true_ct > -400)
    assert ((ours > 0) != body).sum() < 0.02 * body.sum()  # a step of one voxel all round would be 5%


def test_the_bones_cross_the_seam_without_a_step(seam, torso, folder):
    places, last, ours, truth, _ = seam
    report = json.loads((folder / "registered" / "report.json").read_text())["structures"]
    fitted = [VALUES[name] for name in BONES if report[name]["status"] == "partial"]  # not a sliver at the view's rim
    crossing = [value for value in fitted if min((last == 2 * value).sum(), (truth == value).sum()) > 5]
    assert crossing
    for value in crossing:
        true_places = transformed(np.argwhere(torso[0].voxels == value), torso[0].grid.index_to_ras)
        assert (ours == 2 * value).sum() > 0.5 * (truth == value).sum()
        assert cKDTree(true_places).query(places[ours == 2 * value])[0].mean() < 2.0  # mm: half a voxel


def test_the_flanks_that_the_round_view_cut_off_are_back(abdomen, written):
    own, own_ct, shown = abdomen
    box = box_in(written[0].grid, own.grid)
    cut_flesh = ndimage.binary_erosion(own_ct.voxels > -400, border_value=1) | (own.voxels > 0)
    just_beyond = ndimage.binary_dilation(ndimage.binary_dilation(cut_flesh) & shown) & ~shown
    assert just_beyond.sum() > 1000
    assert (written[0].voxels[box][just_beyond] > 0).mean() > 0.85
    assert np.median(written[2].voxels[box][just_beyond]) > -150


def test_lung_that_the_round_view_cuts_open_is_within_the_skin():
    grid = Grid.covering(np.full(3, -120.0), np.full(3, 120.0), 3.0)
    _, y, x = (np.indices(grid.shape) - 40) * 3.0
    shown, lung = np.hypot(x, y) < 110, np.hypot(x - 80, y) < 45
    ct = np.where(shown, np.where(lung, -850, np.where(np.abs(y) < 80, 30, -1000)), PADDING_HU).astype(np.int16)
    segmentation = Segmentation.from_label_map(Volume((lung & shown).astype(np.uint8), grid), {1: "lung_right"})
    skin = extract_surfaces(Case("a slab", segmentation, Volume(ct, grid))).surfaces["skin"]
    assert np.abs(skin.mesh.points[~skin.cut, 1]).min() > 70


def test_the_kept_scan_names_no_file(folder):
    assert b"Jane" not in (folder / "registered" / SCAN_FILE).read_bytes()


def test_a_ct_given_later_shapes_the_skin_and_a_spacing_resamples(abdomen, folder, tmp_path):
    own, ct, _ = abdomen
    case = Case("in memory", Segmentation.from_label_map(own, OWN_NAMES))
    body = register(RegisterOptions(case)).body
    bare = complete(CompleteOptions(body, case, output=tmp_path / "bare", spacing_mm=6.0)).completion
    assert np.allclose(bare.labels.grid.spacing, 6)
    assert not (tmp_path / "bare" / "ct.nii.gz").exists()

    write_nifti(tmp_path / "ct.nii.gz", ct)
    later = complete(CompleteOptions(body, case, ct=tmp_path / "ct.nii.gz")).completion
    at_once = read_volume(folder / "completed" / "labels.nii.gz")
    assert later.labels.grid.same_as(at_once.grid)
    assert (later.labels.voxels != at_once.voxels).sum() < 0.01 * (at_once.voxels > 0).sum()


def test_what_cannot_be_completed_is_refused_and_nothing_is_written(abdomen, folder, tmp_path):
    options = CompleteOptions(folder / "registered", output=tmp_path / "out")
    write_nifti(tmp_path / "air.nii.gz", Volume(np.full(abdomen[1].grid.shape, -1000, np.int16), abdomen[1].grid))
    shutil.copy(folder / "registered" / "body.boss", tmp_path)
    for change, message in (
        ({"spacing_mm": 0.0}, "no voxel size"),
        ({"spacing_mm": 0.2}, "Give a spacing of"),
        ({"ct": tmp_path / "air.nii.gz"}, "air.nii.gz does not match"),
        ({"body": tmp_path}, "no scan to complete"),
        ({"output": folder / "registered"}, "is an input"),
    ):
        with pytest.raises(InputError, match=message):
            complete(replace(options, **change))
    assert not (tmp_path / "out").exists()
    assert (folder / "registered" / SCAN_FILE).exists()


def test_a_scan_of_meshes_is_kept_and_completed(model, tmp_path):
    liver = model.template.part(model.template.mesh.points, "liver")
    meshes = {"liver": liver, "cyst": ball(liver.points.mean(axis=0), 12.0)}
    register(RegisterOptions(Case("meshes", Segmentation(meshes=meshes)), tmp_path))
    done = complete(CompleteOptions(tmp_path, spacing_mm=4.0)).completion
    assert {done.names[value] for value in np.unique(done.labels.voxels[done.measured.voxels])} == {"liver", "cyst"}
    assert done.measured.voxels.sum() * done.measured.grid.voxel_ml == pytest.approx(liver.volume_ml, rel=0.03)


def test_a_kept_scan_whose_header_does_not_fit_its_voxels_is_damaged(abdomen, tmp_path):
    keep_scan(tmp_path, Case("", Segmentation.from_label_map(abdomen[0], {300: "tumour"})))
    with opened_archive(tmp_path / SCAN_FILE, "scan") as (header, arrays):
        masks = {f"mask{number}": arrays[f"mask{number}"] for number in range(len(header["masks"]))}
    header["masks"]["tumour"]["shape"] = [900, 900, 900]
    write_archive(tmp_path / SCAN_FILE, "scan", header, masks, compress=False)
    with pytest.raises(InputError, match="damaged"):
        read_kept_scan(tmp_path)


@given(st.integers(0, 1000))
def test_the_voxels_in_view_are_those_of_positive_depth(seed):
    random = np.random.default_rng(seed)
    grid, other = (
        Grid((9, 11, 13), affine(turn * random.uniform(1, 3, 3), random.normal(0, 2, 3)))
        for turn in Rotation.from_rotvec(random.normal(0, 0.3, (2, 3))).as_matrix()
    )
    view = replace(FieldOfView.of_grid(other), circle=(10.0, 12.0, random.uniform(3, 15)))
    assert (in_view(view, grid) != within(view, grid)).mean() < 0.003
