"""BOSS Registration, clicked through on a real case."""

import math
import re
import shutil

import numpy as np
import pytest
import slicer
from scipy.spatial import cKDTree

from bosslib.anatomy.structures import STRUCTURES
from bosslib.files.cases import CaseFiles, read_case
from bosslib.files.scene_content import Kind
from bosslib.geometry.rasters import contour
from bosslib.scene.colouring import BLUE, COLOURINGS
from bosslib.scene.folders import result_folders
from bosslib.scene.models import models_in
from bosslib.scene.results import errors_mm, segmentation_in
from BOSSModel import BOSSModelLogic
from BOSSRegistration import BOSSRegistrationLogic
from SlicerHarness.application import start
from SlicerHarness.user import (
    ModuleWindow,
    cells,
    choose,
    click_row,
    load_segmentation,
    load_volume,
    pause,
    press,
    wait_until,
)
from SlicerHarness.views import FrontView, SliceView


@pytest.fixture(scope="module")
def saved(abdomen, tmp_path_factory):
    """The scene after a user has loaded the files and pressed both buttons."""
    path = tmp_path_factory.mktemp("registered") / "scene.mrb"
    slicer.mrmlScene.Clear()
    window = ModuleWindow("BOSSRegistration")
    panel = window.panel
    load_volume(abdomen / "ct.nii.gz")
    load_segmentation(abdomen / "labels.nii.gz", "Abdomen")
    wait_until(lambda: "used" in panel.matching.widget.text)
    assert panel.ct.get().GetName() == "CT"  # the only one
    choose(panel.patient.fields["sex"], "Male")  # assumed
    press(panel, panel.surfaces_button)
    press(panel, panel.register_button)
    choose(panel.colouring, "Observed or inferred")
    window.save(path.with_name("panel.png"))
    window.close()
    assert not start().dialogs
    assert slicer.mrmlScene.WriteToMRB(str(path))
    return path


@pytest.fixture
def panel(saved, open_panel, scene):
    """It is open while the saved scene is loaded."""
    panel = open_panel("BOSSRegistration")
    assert scene.ReadFromMRB(str(saved))
    pause()
    return panel


def test_the_body_lies_on_the_scan_and_the_panel_comes_back_with_the_scene(panel, abdomen, scene, tmp_path):
    assert (panel.source.GetName(), panel.ct.get().GetName(), panel.patient.get().sex) == ("Abdomen", "CT", "M")
    assert (panel.shown.get(), panel.colouring.get()) == (Kind.REGISTERED, "Observed or inferred")
    assert "Mean distance to the scan: bone 0." in panel.summary.text
    truth, body = read_case(CaseFiles(abdomen)), panel.folder(Kind.REGISTERED)
    for name in ("liver", "spleen", "kidney_left", "kidney_right", "vertebrae_L1"):
        points = contour(truth.segmentation.masks[name]).points
        points = points[np.abs(truth.ct.grid.index(points)[:, 0] / (len(truth.ct.voxels) - 1) - 0.5) < 0.45]  # not cut
        for kind, limit_mm in {Kind.SURFACES: 2.0, Kind.REGISTERED: 3.5}.items():  # to the nearest vertex
            model = models_in(panel.folder(kind))[name]
            assert cKDTree(slicer.util.arrayFromModelPoints(model)).query(points)[0].mean() < limit_mm, (name, kind)
    assert models_in(body).keys() == STRUCTURES.keys() >= set(segmentation_in(body).GetSegmentation().GetSegmentIDs())
    assert "skull" not in errors_mm(body)
    assert {row[0]: float(row[2]) for row in cells(panel.errors) if row[2]} == pytest.approx(errors_mm(body), abs=0.051)

    count = scene.GetNumberOfNodesByClass("vtkMRMLDisplayableNode")
    assert BOSSRegistrationLogic().createSurfaces(panel.source, panel.ct.get()) is panel.folder(Kind.SURFACES)
    assert scene.GetNumberOfNodesByClass("vtkMRMLDisplayableNode") == count
    assert BOSSModelLogic().addToStudy([body], tmp_path).added == ("Abdomen",)

    scene.Clear()
    pause()
    assert (panel.source, panel.patient.get().sex, cells(panel.errors), cells(panel.matching.table)) == (
        None,
        None,
        [],
        [],
    )


def test_the_views_show_the_colouring_and_jump_to_what_is_clicked(panel, scene, tmp_path):
    coronal, front = SliceView(panel.ct.get(), "Coronal"), FrontView()
    panel.source.SetDisplayVisibility(False)

    def share_of(colour, picture):
        return (np.abs(np.asarray(picture, int) - list(colour)) < 4).all(axis=-1)

    choose(panel.colouring, "Anatomy")
    plain = front.picture()
    liver = share_of(STRUCTURES["liver"].colour, coronal.picture())
    assert np.argwhere(liver)[:, 1].mean() < liver.shape[1] / 2  # the patient's right is on the left
    choose(panel.colouring, "Distance to the scan")
    coloured = front.picture()
    coloured.save(tmp_path / "front.png")
    for colour in COLOURINGS["Distance to the scan"].classes.values():  # the legend has them all, unshaded
        assert share_of(bytes.fromhex(colour[1:]), coloured)[:, -150:].any()
    assert not np.asarray(plain)[:, -150:].any()
    assert not share_of(STRUCTURES["liver"].colour, coronal.picture()).any()

    panel.errors.widget.sortByColumn(3, panel.errors.widget.horizontalHeader().sortIndicatorOrder())
    click_row(panel.errors, "kidney_left")
    place = slicer.util.arrayFromVTKMatrix(coronal.logic.GetSliceNode().GetSliceToRAS())[:3, 3]
    kidney = slicer.util.arrayFromModelPoints(models_in(panel.folder(Kind.REGISTERED))["kidney_left"])
    assert np.linalg.norm(place - kidney.mean(axis=0)) < 15
    assert front.camera.GetFocalPoint() == pytest.approx(place, abs=0.01)

    choose(panel.shown, "Surface models")
    assert [bool(folder.GetVisibility()) for folder in result_folders()] == [True, False]
    assert cells(panel.errors)[0][1] in ("observed", "partial")
    assert share_of(STRUCTURES["kidney_left"].colour, coronal.picture()).any()
    assert not share_of(bytes.fromhex(BLUE[1:]), coronal.picture()).any()


def test_the_scan_is_completed_and_the_body_exported(panel, tmp_path):
    ct = panel.ct.get()
    view = SliceView(ct, "Coronal")
    panel.completion_spacing.set(6)
    press(panel, panel.complete_button)
    assert panel.completion.message.text.startswith("Completed to")
    completed, bounds = slicer.util.getNode("Completed CT*"), [0.0] * 6
    completed.GetRASBounds(bounds)
    assert view.logic.GetSliceNode().GetFieldOfView()[1] + 1 > bounds[5] - bounds[4] > 1500
    labels = slicer.util.getNode("Completed labels*")
    skull = slicer.util.arrayFromSegmentBinaryLabelmap(labels, "skull", completed) > 0
    assert np.median(slicer.util.arrayFromVolume(completed)[skull]) > 200
    assert panel.ct.get() is ct

    panel.export.files.spacing.set(6)
    panel.export.files.folder.set(str(tmp_path))
    press(panel, panel.export.export_button)
    assert (tmp_path / "labels.nii.gz").is_file()
    phantom = BOSSRegistrationLogic().createPhantom(panel.folder(Kind.REGISTERED), spacingMm=6)
    written = load_volume(tmp_path / "labels.nii.gz")
    liver = slicer.util.arrayFromSegmentBinaryLabelmap(phantom["Phantom labels"], "liver", written) > 0
    assert np.array_equal(liver, slicer.util.arrayFromVolume(written) == list(STRUCTURES).index("liver") + 1)


def test_the_check_finds_a_fault_and_a_click_on_it_goes_there(abdomen, open_panel, scene):
    panel, logic = open_panel("BOSSRegistration"), BOSSRegistrationLogic()
    node, ct = logic.loadCase(abdomen)
    view = SliceView(ct, "Axial")
    logic.takeFor(node, "kidney_left", "kidney_right")
    logic.takeFor(node, "kidney_right", "kidney_left")
    panel.checks.widget.collapsed = False
    press(panel, panel.checks.check_button)
    assert re.match("Alarms: [1-9]", panel.checks.message.text)
    assert {status for _, status, *_, z_score in cells(panel.checks.volumes) if z_score} == {"whole"}
    score, message = next(row for row in cells(panel.checks.findings) if "kidney" in row[1])
    assert float(score) >= 1
    click_row(panel.checks.findings, message)
    place = slicer.util.arrayFromVTKMatrix(view.logic.GetSliceNode().GetSliceToRAS())[:3, 3]
    assert min(math.dist(place, node.GetSegmentCenterRAS(name)) for name in ("kidney_left", "kidney_right")) < 25


def test_the_logic_checks_a_folder_and_writes_a_cohort(data, tmp_path):
    logic = BOSSRegistrationLogic()
    shutil.copytree(min((data / "test").glob("pelvis-*")), tmp_path / "cases" / "pelvis")
    (tmp_path / "cases" / "empty").mkdir()
    result = logic.checkCases(tmp_path / "cases", tmp_path / "report")
    assert (list(result.cases), list(result.refused)) == (["pelvis"], ["empty"])
    assert "pelvis" in result.report_path.read_text("utf-8")
    (body,) = logic.sampleCohort(1, tmp_path / "cohort", sex="M", heightCm=190, formatName="glb").values()
    assert (body.sex, body.height_cm) == ("M", pytest.approx(190, abs=1))
    assert len(list(tmp_path.glob("cohort/*/*.glb"))) == 1


def test_a_segment_is_corrected_in_the_table(blocks, open_panel):
    panel = open_panel("BOSSRegistration")
    assert cells(panel.matching.table) == [["liver", "liver", "ID"], ["spleen", "spleen", "ID"]]
    assert not panel.matching.choice.widget.enabled
    click_row(panel.matching.table, "spleen")
    choose(panel.matching.choice, "kidney_left")
    assert cells(panel.matching.table)[1] == ["spleen", "kidney_left", "choice"]
    click_row(panel.matching.table, "liver")
    assert panel.matching.choice.get() is None
    choose(panel.matching.choice, "Leave out")
    assert panel.matching.widget.text == "Structures: 1 of 2 used"
    assert list(models_in(BOSSRegistrationLogic().createSurfaces(blocks.node))) == ["kidney_left"]


def test_what_was_said_of_one_scan_is_not_kept_for_the_next(blocks, scene, open_panel):
    panel = open_panel("BOSSRegistration")
    assert panel.ct.get() is None  # its reference volume has no air, like an MR
    panel.ct.set(blocks.volume)
    panel.corrections.situs_inversus.widget.click()
    panel.patient.fields["height_cm"].widget.value = 190
    assert (panel.inputs().corrections.situs_inversus, panel.patient.get().height_cm) == (True, 190)
    panel.segmentation.set(scene.AddNewNodeByClass("vtkMRMLSegmentationNode"))
    assert (panel.ct.get(), panel.inputs().corrections.situs_inversus, panel.patient.get().height_cm) == (
        None,
        False,
        None,
    )
