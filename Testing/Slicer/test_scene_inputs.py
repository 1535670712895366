"""One scan in the forms that users have, loaded by Slicer's own readers: the same surfaces, or a message."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
import slicer

import small_scan
from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import mirrored_name
from bosslib.errors import InputError
from bosslib.files.cases import CaseFiles, read_case
from bosslib.files.label_tables import chosen_table
from bosslib.files.scene_content import FINDINGS_TABLE, STRUCTURES_TABLE
from bosslib.geometry.transforms import affine
from bosslib.geometry.volume import Grid, Volume
from bosslib.scene.cases import Inputs
from bosslib.scene.folders import result_folders
from bosslib.scene.matching import name_by_table
from bosslib.scene.models import models_in
from bosslib.scene.scans import add_case
from bosslib.scene.tables import column_of, table_in
from bosslib.surfaces.corrections import Corrections
from BOSSRegistration import BOSSRegistrationLogic
from input_files import FORMS
from other_writers import write_meshes, write_nifti, write_with_itk
from SlicerHarness.user import cells, choose, load_segmentation, load_volume, press
from small_scan import GRID, ORGANS
from synthetic_bodies import changed

STRUCTURES = dict(zip(("kidney_left", "liver", "lung_left", "vertebrae_L1"), ORGANS.values(), strict=True))
SINGLE_FILES = [
    *("clean", "axes_in_another_order", "qform_only", "unit_declared_as_metres", "fourth_axis_of_length_1", "nrrd"),
    *("seg_nrrd_with_layers_that_reuse_a_value", "seg_nrrd_without_layers_or_values"),
    *(form for form in FORMS if form.startswith(("names_in", "codes_in"))),
]
MESHES = [form for form in FORMS if form.endswith(("_in_LPS", "_in_RAS"))]


def codes_of(folder):
    return {row[0] for row in table_in(folder, FINDINGS_TABLE).rows}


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


@pytest.mark.parametrize("form", [form for form in FORMS if form not in (*SINGLE_FILES, *MESHES[1:])])
def test_files_that_the_logic_loads(form, tmp_path):
    case = FORMS[form](tmp_path)
    assert_on_the_ellipsoids(*BOSSRegistrationLogic().loadCase(case.segmentation, case.ct, labels=case.labels))


@pytest.mark.parametrize("form", ["scaled_integers", "floats_with_nan_around"])
def test_labels_that_slicer_has_rounded_down_are_refused(form, tmp_path):
    with pytest.raises(InputError, match="rounded down"):
        name_by_table(load_segmentation(FORMS[form](tmp_path).segmentation), chosen_table("total"))


def test_models_from_files_without_a_frame_are_never_silently_turned(scene, tmp_path):
    paths = sorted(write_meshes(tmp_path, "{}.stl", frame="RAS", tagged=False).iterdir())
    logic, models = BOSSRegistrationLogic(), slicer.modules.models.logic()
    ct = load_volume(write_nifti(tmp_path / "ct.nii", small_scan.ct()))
    turned = [models.AddModel(str(path)) for path in paths][-1]
    assert codes_of(logic.createSurfaces(turned)) >= {"mesh_frame_assumed"}
    with pytest.raises(InputError, match="does not match the CT in LPS"):
        logic.createSurfaces(turned, ct)
    scene.Clear()
    declared = [models.AddModel(str(path), slicer.vtkMRMLStorageNode.CoordinateSystemRAS) for path in paths][-1]
    assert_on_the_ellipsoids(declared)
    assert "mesh_frame_assumed" not in codes_of(*result_folders())


def test_the_panel_tells_of_an_assumed_frame_and_takes_a_declared_one(open_panel, tmp_path):
    panel = open_panel("BOSSRegistration")
    write_meshes(tmp_path, "{}.stl", frame="RAS", tagged=False)
    BOSSRegistrationLogic().createSurfaces(BOSSRegistrationLogic().loadCase(tmp_path)[0])
    panel.enter()
    assert any(text.endswith("--mesh-frame is Load from files > Mesh frame.") for (text,) in cells(panel.findings))
    panel.load_folder.set(str(tmp_path))
    choose(panel.load_frame, "RAS")
    press(panel, panel.load_button)
    assert_on_the_ellipsoids(panel.source)
    assert (panel.load_frame.get(), panel.load_folder.path) == (None, None)


def test_a_mask_on_a_smaller_grid_is_still_cut_where_that_ends(tmp_path):
    for name, mask in small_scan.masks().items():
        write_nifti(tmp_path / f"{name}.nii", mask.part(np.s_[:27, :, :]) if name == "liver" else mask)
    models = models_in(BOSSRegistrationLogic().createSurfaces(*BOSSRegistrationLogic().loadCase(tmp_path)))
    assert [
        name for name in ("liver", "kidney_left") if slicer.util.arrayFromModelPointData(models[name], "cut").any()
    ] == ["liver"]


def test_bad_files_are_refused_and_leave_the_scene_empty(scene, tmp_path):
    whole = FORMS["clean"](tmp_path).segmentation
    (tmp_path / "cut.nii.gz").write_bytes(whole.read_bytes()[:900])
    (tmp_path / "empty.nrrd").touch()
    count = scene.GetNumberOfNodes()
    for path, labels, cause in [
        (write_nifti(tmp_path / "ct.nii", small_scan.ct()), "total", "is no label map"),
        (tmp_path / "cut.nii.gz", "total", "cut short"),
        (tmp_path / "empty.nrrd", "total", "empty"),
        (whole, None, "one of total"),
    ]:
        with pytest.raises(InputError, match=cause):
            BOSSRegistrationLogic().loadCase(path, labels=labels)
    assert scene.GetNumberOfNodes() == count


def test_a_segmentation_without_a_valid_position_is_refused(blocks):
    image = blocks.node.GetBinaryLabelmapInternalRepresentation("liver")
    image.SetOrigin(math.nan, 0, 0)
    with pytest.raises(InputError, match="no valid position"):
        BOSSRegistrationLogic().createSurfaces(blocks.node)


def test_a_case_folders_patient_is_read_in_any_unit(open_panel, tmp_path):
    write_nifti(tmp_path / "labels.nii", small_scan.label_map())
    (tmp_path / "patient.json").write_text('{"sex": "O", "height_cm": 1.75, "weight_kg": 0}')
    panel = open_panel("BOSSEstimator")
    panel.segmentation.set(BOSSRegistrationLogic().loadCase(tmp_path, labels="total")[0])
    assert panel.patient.get() == Patient(height_cm=175)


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
    panel.load_ct.set(str(write_nifti(tmp_path / "ct.nii", small_scan.ct())))
    press(panel, panel.load_button)
    assert "skin" in assert_on_the_ellipsoids(panel.source, panel.ct.get())


def test_a_ct_is_matched_by_position_and_refused_if_it_lies_elsewhere_or_is_none(tmp_path):
    node, _ = BOSSRegistrationLogic().loadCase(FORMS["clean"](tmp_path).segmentation, labels="total")
    ct = small_scan.restored(small_scan.ct(GRID.part(np.zeros(3), (38, 37, 49), np.full(3, 1.5))))

    def loaded(volume):
        return load_volume(write_with_itk(tmp_path / "ct.nrrd", volume))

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


def scaled(case, factors):
    matrix = np.diag([*factors, 1.0])
    return changed(case, lambda old: Volume(old.voxels, Grid(old.grid.shape, matrix @ old.grid.index_to_ras)))


def test_a_mirrored_header_is_refused_until_the_panel_corrects_it(clean, open_panel, dialogs):
    panel = open_panel("BOSSRegistration")
    inputs = add_case(scaled(clean, [1, -1, 1]), "A")
    panel.ct.set(inputs.ct)
    press(panel, panel.surfaces_button)
    assert re.search("front to back.* --flip is Advanced > Header mirrors", dialogs.pop())
    choose(panel.corrections.flip, "front-back")
    press(panel, panel.surfaces_button)
    liver = slicer.util.arrayFromModelPoints(models_in(panel.folder(panel.shown.get()))["liver"])
    assert clean.segmentation.masks["liver"].at(0.8 * liver + 0.2 * liver.mean(axis=0), 0).mean() > 0.5
    assert (
        Inputs(None, slicer.util.getNode("Corrected CT*")).snapshot(bare_ct=True).case().ct.grid.same_as(clean.ct.grid)
    )


@pytest.mark.parametrize(
    ("scale", "refusal", "corrections"),
    [
        ([1e-3] * 3, "--unit m", Corrections(unit="m")),
        ([1 / 3] * 3, "--voxel-size", Corrections(voxel_size_mm=(3, 3, 3))),
        ([1, 1, -1], "--flip head-foot", Corrections(flip="head-foot")),
        ([-1, 1, 1], "--situs-inversus", Corrections(situs_inversus=True)),
    ],
)
def test_a_wrong_scale_or_side_is_refused_until_it_is_declared(clean, scale, refusal, corrections):
    node, logic = add_case(scaled(replace(clean, ct=None), scale), "A").source, BOSSRegistrationLogic()
    with pytest.raises(InputError, match=refusal):
        logic.createSurfaces(node)
    volumes = column_of(table_in(logic.createSurfaces(node, corrections=corrections), STRUCTURES_TABLE), "Volume (ml)")
    assert volumes["spleen"] == pytest.approx(clean.segmentation.masks["spleen"].voxels.sum() * 0.027, rel=0.05)


def test_a_default_patient_is_placed_and_the_scan_completed_where_its_header_should_have_put_it(clean, open_panel):
    inputs, panel = add_case(scaled(clean, [1, -1, 1]), "A"), open_panel("BOSSEstimator")
    panel.segmentation.set(inputs.source)
    choose(panel.corrections.flip, "front-back")
    press(panel, panel.estimate_button)
    liver = clean.segmentation.masks["liver"].grid.corners.mean(axis=0)
    assert math.dist(models_in(panel.folder())["liver"].GetPolyData().GetCenter(), liver) < 40
    assert slicer.util.getNode("Corrected CT*")

    logic, corrections = BOSSRegistrationLogic(), panel.corrections.get()
    logic.register(inputs.source, corrections=corrections)
    labels = logic.complete(inputs.source, spacingMm=8, corrections=corrections)["Completed labels"]
    assert math.dist(labels.GetSegmentCenterRAS("liver"), liver) < 40


def test_swapped_sides_are_a_finding(clean):
    masks = {mirrored_name(label): mask for label, mask in clean.segmentation.masks.items()}
    inputs = add_case(replace(clean, segmentation=replace(clean.segmentation, masks=masks, empty=()), ct=None), "A")
    findings = table_in(BOSSRegistrationLogic().createSurfaces(inputs.source), FINDINGS_TABLE).rows
    assert any("swapped" in row[0] and np.isfinite(row[-3:]).all() for row in findings)
