"""One scan in the forms that users have, loaded by Slicer's own readers: the same surfaces, or a message."""

from dataclasses import replace

import numpy as np
import pytest
import slicer

import input_files as files
from bosslib.anatomy.structures import mirrored_name
from bosslib.errors import InputError
from bosslib.files.cases import CaseFiles, read_case
from bosslib.files.label_tables import chosen_table
from bosslib.files.scene_content import FINDINGS_TABLE
from bosslib.geometry.transforms import affine
from bosslib.geometry.volume import Grid, Volume
from bosslib.scene.cases import Inputs
from bosslib.scene.matching import name_by_table
from bosslib.scene.models import models_in
from bosslib.scene.scans import add_case
from bosslib.scene.tables import table_in
from BOSSRegistration import BOSSRegistrationLogic
from input_files import FORMS, GRID, ORGANS
from SlicerHarness.user import choose, load_segmentation, load_volume, press
from synthetic_bodies import changed

STRUCTURES = dict(zip(("kidney_left", "liver", "lung_left", "vertebrae_L1"), ORGANS.values(), strict=True))
SINGLE_FILES = [
    *("clean", "axes_in_another_order", "qform_only", "names_in_totalsegmentator_header"),
    *("fourth_axis_of_length_1", "nrrd", "names_in_slicer_colour_table", "seg_nrrd_with_layers_that_reuse_a_value"),
    *("seg_nrrd_without_layers_or_values", "names_in_spreadsheet"),
]
MESHES = ["stl_in_LPS", "ply_in_RAS", "obj_in_RAS", "vtk_in_LPS", "vtp_in_RAS"]
ONLY_BOSS_READS = [
    "scaled_integers",
    "metaimage",
    "seg_nrrd_cropped_with_only_ids_and_values",
    "sheared_sform",
    "nearly_orthonormal_sform",
    "masks_of_every_kind",
    "dicom_seg_with_gantry_tilt",
    "rtstruct",
    "moose_folder",
]


def assert_on_the_ellipsoids(source, ct=None):
    models = models_in(BOSSRegistrationLogic().createSurfaces(source, ct))
    assert models.keys() - {"skin"} == STRUCTURES.keys()
    for name, (_, centre, radii, *_) in STRUCTURES.items():
        points = slicer.util.arrayFromModelPoints(models[name])
        assert np.abs(np.linalg.norm((points - centre) / radii, axis=1) - 1).mean() * min(radii) < 1
    return models


@pytest.mark.parametrize("form", SINGLE_FILES)
def test_a_file_that_slicer_loads_as_a_segmentation(form, tmp_path):
    case = FORMS[form](tmp_path)
    node = load_segmentation(case.segmentation)
    if case.labels:
        name_by_table(node, chosen_table(case.labels))
    assert_on_the_ellipsoids(node)


@pytest.mark.parametrize("form", MESHES)
def test_meshes_that_slicer_loads_as_models(form, tmp_path):
    paths = sorted(FORMS[form](tmp_path).segmentation.iterdir())
    assert_on_the_ellipsoids([slicer.modules.models.logic().AddModel(str(path)) for path in paths][-1])


@pytest.mark.parametrize("form", ONLY_BOSS_READS)
def test_files_that_the_logic_loads(form, tmp_path):
    case = FORMS[form](tmp_path)
    assert_on_the_ellipsoids(*BOSSRegistrationLogic().loadCase(case.segmentation, case.ct, labels=case.labels))


def test_labels_that_slicer_has_rounded_down_are_refused(tmp_path):
    with pytest.raises(InputError, match="rounded down"):
        name_by_table(load_segmentation(FORMS["scaled_integers"](tmp_path).segmentation), chosen_table("total"))


def test_bare_numbers_are_never_guessed(open_panel, dialogs, tmp_path):
    load_segmentation(FORMS["clean"](tmp_path).segmentation)
    panel = open_panel("BOSSRegistration")
    assert not panel.matching.widget.collapsed
    press(panel, panel.register_button)
    assert "only numbered" in dialogs.pop()
    choose(panel.matching.built_in, "total")
    assert_on_the_ellipsoids(panel.source)


def test_the_panel_loads_a_folder_of_masks_with_its_ct(open_panel, tmp_path):
    (tmp_path / "masks").mkdir()
    panel = open_panel("BOSSRegistration")
    panel.load_folder.set(str(FORMS["masks_of_every_kind"](tmp_path / "masks").segmentation))
    panel.load_ct.set(str(files.write_nifti(tmp_path / "ct.nii", files.ct())))
    press(panel, panel.load_button)
    assert "skin" in assert_on_the_ellipsoids(panel.source, panel.ct.get())


def test_a_ct_is_matched_by_position_and_refused_if_it_lies_elsewhere_or_is_none(tmp_path):
    node, _ = BOSSRegistrationLogic().loadCase(FORMS["clean"](tmp_path).segmentation, labels="total")
    ct = files.restored(files.ct(GRID.part(np.zeros(3), (38, 37, 49), np.full(3, 1.5))))

    def loaded(volume):
        return load_volume(files.write_with_itk(tmp_path / "ct.nrrd", volume))

    skin = slicer.util.arrayFromModelPoints(assert_on_the_ellipsoids(node, loaded(ct))["skin"])
    assert np.abs(np.linalg.norm(skin[np.abs(skin[:, 2]) < 100, :2] / (140, 94), axis=1) - 1).max() < 0.05
    elsewhere = Grid(ct.grid.shape, affine(np.eye(3), [0, 0, 900]) @ ct.grid.index_to_ras)
    with pytest.raises(InputError, match="does not overlap"):
        assert_on_the_ellipsoids(node, loaded(Volume(ct.voxels, elsewhere)))
    with pytest.raises(InputError, match="no CT in Hounsfield units"):
        assert_on_the_ellipsoids(node, loaded(Volume(ct.voxels + 1100, ct.grid)))


@pytest.fixture(scope="module")
def clean(abdomen):
    return read_case(CaseFiles(abdomen))


def test_a_mirrored_header_is_refused_until_the_panel_corrects_it(clean, open_panel, dialogs):
    mirror = np.diag([1.0, -1, 1, 1])
    panel = open_panel("BOSSRegistration")
    inputs = add_case(
        changed(clean, lambda old: Volume(old.voxels, Grid(old.grid.shape, mirror @ old.grid.index_to_ras))), "A"
    )
    panel.ct.set(inputs.ct)
    press(panel, panel.surfaces_button)
    assert "front to back" in dialogs.pop()
    choose(panel.corrections.flip, "front-back")
    press(panel, panel.surfaces_button)
    liver = slicer.util.arrayFromModelPoints(models_in(panel.folder(panel.shown.get()))["liver"])
    assert clean.segmentation.masks["liver"].at(0.8 * liver + 0.2 * liver.mean(axis=0), 0).mean() > 0.5
    assert (
        Inputs(None, slicer.util.getNode("Corrected CT*")).snapshot(bare_ct=True).case().ct.grid.same_as(clean.ct.grid)
    )


def test_swapped_sides_are_a_finding(clean):
    masks = {mirrored_name(label): mask for label, mask in clean.segmentation.masks.items()}
    inputs = add_case(replace(clean, segmentation=replace(clean.segmentation, masks=masks, empty=()), ct=None), "A")
    findings = table_in(BOSSRegistrationLogic().createSurfaces(inputs.source), FINDINGS_TABLE).rows
    assert any("swapped" in row[0] and np.isfinite(row[-3:]).all() for row in findings)
