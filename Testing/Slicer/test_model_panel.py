"""BOSS Model, clicked through."""

import shutil

import numpy as np
import pytest
import slicer

from bosslib.anatomy.structures import STRUCTURES
from bosslib.files.scene_content import Kind
from bosslib.scene.folders import result_folders
from bosslib.scene.models import models_in
from bosslib.scene.results import stored_body
from bosslib.scene.tables import read
from BOSSModel import BOSSModelLogic
from BOSSRegistration import BOSSRegistrationLogic
from SlicerHarness.application import start
from SlicerHarness.user import cells, choose, click_row, pause, press, wait_until
from SlicerHarness.views import FrontView, SliceView


def points_of(name):
    return slicer.util.arrayFromModelPoints(models_in(*result_folders(Kind.EXPLORED))[name]).copy()


def test_the_meshes_follow_a_mode_at_once_and_the_rest_follows_later(open_panel, model, scene):
    explorer = open_panel("BOSSModel").explorer
    explorer.average_button.click()
    average, count = points_of("liver"), scene.GetNumberOfNodes()
    explorer.modes[1].widget.value = 2
    moved = points_of("liver")
    expected = model.vertices(*explorer.setting().on(model))[model.template.span("liver")]
    assert moved == pytest.approx(expected, abs=0.01)
    assert np.abs(moved - average).max() > 2
    wait_until(lambda: not explorer.settling.active)
    stored = stored_body(*result_folders()).read(model.template).vertices[model.template.span("liver")]
    assert np.abs(stored - expected).mean() < 0.1
    assert scene.GetNumberOfNodes() == count


def test_the_contours_follow_a_slider_before_it_rests(open_panel, capfd):
    view, explorer = SliceView(None, "Coronal"), open_panel("BOSSModel").explorer
    explorer.average_button.click()
    view.logic.GetSliceNode().SetFieldOfView(2000, 2000, 1)
    view.logic.GetSliceNode().JumpSliceByCentering(*points_of("liver").mean(axis=0))

    def skin():
        return (np.abs(np.asarray(view.picture(), int) - STRUCTURES["skin"].colour) < 4).all(axis=-1)

    average = skin()
    explorer.modes[0].widget.value = -3
    moving = skin()
    explorer.show()
    assert (moving & skin()).sum() > 0.9 * moving.sum() > 2 * (moving & average).sum() > 0
    assert "ERR" not in "".join(capfd.readouterr())  # as VTK logs


def test_a_new_body_is_seen_whole_and_from_the_front_wherever_the_camera_was(open_panel):
    view = FrontView()
    view.camera.SetPosition(0, 700, -1500)  # as after a small scan far down the table
    open_panel("BOSSModel").explorer.average_button.click()
    rows = np.flatnonzero(np.asarray(view.picture()).any(axis=(1, 2)))
    assert view.camera.GetCamera().GetViewPlaneNormal() == pytest.approx((0, 1, 0), abs=1e-3)
    assert 0 < rows[0] < 100 < 500 < rows[-1] < 599


def test_a_joint_moves_its_own_limb_and_the_panel_comes_back_with_the_scene(open_panel, scene, tmp_path):
    explorer = open_panel("BOSSModel").explorer
    explorer.random_button.click()
    drawn, before = explorer.setting(), {name: points_of(name) for name in ("foot_left", "foot_right", "femur_right")}
    assert (drawn.seed, np.count_nonzero(drawn.modes)) == (1, len(explorer.modes))
    choose(explorer.joint, "Right knee")
    explorer.sliders[0].widget.value = -60
    shifts = {name: np.linalg.norm(points_of(name) - points, axis=1).mean() for name, points in before.items()}
    assert shifts["foot_right"] > 300
    assert max(shifts["foot_left"], shifts["femur_right"]) < 1
    choose(explorer.joint, "Neck")
    assert explorer.sliders[0].get() == 0

    setting = explorer.setting()
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    scene.Clear()
    pause()
    assert (explorer.setting().seed, explorer.setting().angles, result_folders()) == (None, {}, [])
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    pause()
    assert explorer.setting() == setting
    explorer.straighten_button.click()
    assert points_of("foot_right") == pytest.approx(before["foot_right"], abs=1)
    assert len(result_folders()) == 1


def test_a_study_is_created_filled_plotted_and_emptied(open_panel, data, dialogs, tmp_path):
    cases, study, panel = tmp_path / "cases", tmp_path / "study", open_panel("BOSSModel")
    shutil.copytree(data / "train/verse-631", cases / "thirteen vertebrae")
    (cases / "empty").mkdir()
    assert not panel.adding.widget.visible
    panel.study.set(str(study))
    wait_until(lambda: panel.create_button.visible)
    press(panel, panel.create_button)
    assert panel.state.text == "Cases: 0."
    press(panel, panel.cohort_button)
    assert dialogs.pop() == "No folder of cases is chosen. Choose one."

    panel.folder.set(str(cases))
    press(panel, panel.cohort_button)
    assert "empty was skipped" in panel.adding.message.text
    logic = BOSSRegistrationLogic()
    logic.register(*logic.loadCase(min((data / "test").glob("pelvis-*"))))
    press(panel, panel.add_button)
    (pelvis, admitted, _), (spine, held_back, reason) = cells(panel.cases)
    assert (admitted, held_back, panel.state.text) == ("admitted", "held back", "Cases: 2, of which 1 held back.")
    assert "T13" in reason

    press(panel, panel.scores_button)
    chart = slicer.mrmlScene.GetNodeByID(start().logic.GetSelectionNode().GetActivePlotChartID())
    ((across, up, name),) = read(chart.GetPlotSeriesNode().GetTableNode()).rows
    assert name == pelvis
    assert 0.01 < np.hypot(across, up) < 4

    click_row(panel.cases, spine)
    for answer, left in ((False, 2), (True, 1)):
        start().answers.append(answer)
        press(panel, panel.remove_button)
        assert len(cells(panel.cases)) == len(BOSSModelLogic().listCases(study)) == left


def test_the_variance_plot_rises_and_is_made_once(scene):
    chart, count = BOSSModelLogic().plotVariance(), scene.GetNumberOfNodes()
    assert BOSSModelLogic().plotVariance() is chart
    assert (scene.GetNumberOfNodes(), chart.GetNumberOfPlotSeriesNodes()) == (count, 4)
    shares = np.array(read(chart.GetPlotSeriesNode().GetTableNode()).rows)[:, 1:]
    assert (np.diff(shares, axis=0) >= 0).all()
    assert ((shares[-1] > 50) & (shares[-1] <= 100)).all()


def test_the_model_card_and_a_virtual_cohort(open_panel, template, tmp_path):
    panel = open_panel("BOSSModel")
    panel.card_section.widget.collapsed = False
    assert all(text in panel.card.plainText for text in (f"{len(template.mesh.points):,} vertices", "CC BY-SA 4.0"))
    panel.cohort.count.set(2)
    choose(panel.cohort.patient.fields["sex"], "Female")
    panel.cohort.files.folder.set(str(tmp_path))
    press(panel, panel.cohort.sample_button)
    assert [row.split(",")[1] for row in (tmp_path / "manifest.csv").read_text().splitlines()] == ["sex", "F", "F"]
