"""BOSS Estimator, clicked through."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import slicer

import small_scan
from BOSSEstimator import BOSSEstimatorLogic
from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import STRUCTURES
from bosslib.errors import InputError
from bosslib.estimation.default_patient import default_patient
from bosslib.geometry.transforms import affine
from bosslib.panels import pytorch
from bosslib.scene.estimate_content import COMPARISON_TABLE, MEASURES_TABLE, ORGANS_TABLE
from bosslib.scene.folders import result_folders
from bosslib.scene.models import models_in
from bosslib.scene.results import stored_body
from BOSSRegistration import BOSSRegistrationLogic
from other_writers import write_dicom_ct
from SlicerHarness.application import start
from SlicerHarness.user import cells, choose, load_volume, pause, press, wait_until
from SlicerHarness.views import SliceView


@pytest.fixture
def panel(open_panel):
    return open_panel("BOSSEstimator")


def rest(panel):
    wait_until(lambda: not (panel.settling.active or panel.motion.timer.active or panel.working))


def points_of(panel, name):
    return slicer.util.arrayFromModelPoints(models_in(panel.folder())[name]).copy()


def test_the_body_follows_the_sliders_at_once_and_shows_its_uncertainty(panel, model, scene):
    fields = panel.patient.fields
    assert panel.patient.get() == Patient()
    choose(fields["sex"], "Female")
    count = scene.GetNumberOfNodesByClass("vtkMRMLModelNode")
    for height in (155, 185):
        fields["height_cm"].widget.value = height
        expected = default_patient(model, Patient("F", height)).vertices[model.template.span("skin")]
        assert np.abs(points_of(panel, "skin") - expected).mean() < 0.2
    rest(panel)
    assert points_of(panel, "skin") == pytest.approx(expected, abs=0.01)
    fields["waist_cm"].widget.value = 88
    rest(panel)
    assert stored_body(panel.folder()).read(model.template).patient == Patient("F", 185, waist_cm=88)
    assert scene.GetNumberOfNodesByClass("vtkMRMLModelNode") == count
    liver, low, high = next(map(float, row[1:4]) for row in cells(panel.tables[ORGANS_TABLE]) if row[0] == "liver")
    assert 500 < low < liver < high < 4000
    assert next(float(row[1]) for row in cells(panel.tables[MEASURES_TABLE]) if row[0] == "waist") == pytest.approx(
        88, abs=1
    )
    choose(panel.colouring, "Uncertainty")
    assert scene.GetFirstNodeByClass("vtkMRMLColorLegendDisplayNode").GetTitleText() == "Uncertainty"

    top = points_of(panel, "hand_left")[:, 2].mean()
    choose(panel.posture, "Arms up")
    assert points_of(panel, "hand_left")[:, 2].mean() > top + 600
    choose(panel.method, "Linear")
    assert (panel.colouring.get(), cells(panel.tables[ORGANS_TABLE])) == ("Anatomy", [])


def test_a_value_that_the_model_does_not_cover_is_said_beside_the_slider(panel):
    panel.patient.fields["height_cm"].widget.value = 150
    before = points_of(panel, "skin")
    panel.patient.fields["weight_kg"].widget.value = 200
    rest(panel)
    assert panel.patient_section.message.text.startswith("The weight is 200 kg.")
    assert np.array_equal(points_of(panel, "skin"), before)


def test_it_is_placed_compared_moved_by_hand_and_comes_back_with_the_scene(panel, abdomen, template, scene, tmp_path):
    segmentation, ct = BOSSRegistrationLogic().loadCase(abdomen)
    view = SliceView(ct, "Coronal")
    segmentation.SetDisplayVisibility(False)
    panel.segmentation.set(segmentation)
    assert (panel.ct.get(), panel.estimate_button.text) == (ct, "Place on scan")
    choose(panel.patient.fields["sex"], "Male")  # assumed
    press(panel, panel.estimate_button)
    assert (np.abs(np.asarray(view.picture(), int) - STRUCTURES["liver"].colour) < 4).all(axis=-1).any()

    def liver():
        return next(
            (float(row[1]), float(row[2])) for row in cells(panel.tables[COMPARISON_TABLE]) if row[0] == "liver"
        )

    distance, dice = liver()
    assert distance < 20
    assert dice > 0.4

    placed, logic = points_of(panel, "liver"), BOSSEstimatorLogic()
    panel.by_hand.widget.click()
    assert logic.positionNode(panel.folder()).GetDisplayNode().GetEditorVisibility()
    slicer.util.updateTransformMatrixFromArray(logic.positionNode(panel.folder()), affine(np.eye(3), [-70, 0, 0]))
    rest(panel)
    assert liver()[1] < dice - 0.1
    assert points_of(panel, "liver") == pytest.approx(placed, abs=0.05)  # the transform alone moves it
    exported = stored_body(panel.folder()).read(template).vertices[template.span("liver")]
    assert exported == pytest.approx(np.add(placed, [-70, 0, 0]), abs=0.05)

    moved = liver()
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    scene.Clear()
    pause()
    assert (panel.patient.get(), panel.folder()) == (Patient(), None)
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    pause()
    assert (panel.patient.get().sex, liver(), panel.by_hand.get(), panel.working) == ("M", moved, True, None)
    panel.patient.fields["height_cm"].widget.value = 190
    assert 2 < np.linalg.norm(points_of(panel, "liver") - placed, axis=1).mean() < 60  # it grows where it lies

    slicer.util.updateTransformMatrixFromArray(logic.positionNode(panel.folder()), np.diag([2.0, 1, 1, 1]))
    with pytest.raises(InputError, match="does more than shift and turn"):
        stored_body(panel.folder())


def test_a_bare_ct_places_the_body(abdomen):
    logic = BOSSEstimatorLogic()
    folder = logic.estimate(None, load_volume(abdomen / "ct.nii.gz"), sex="M")  # assumed
    assert list(logic.comparison(folder)) == ["skin"]
    assert logic.comparison(folder)["skin"]["Distance (mm)"] < 30
    assert result_folders() == [folder]


def test_the_patient_is_filled_from_dicom_and_not_kept_for_the_next_ct(panel, blocks, tmp_path, monkeypatch):
    header = {"PatientSex": "F", "PatientSize": "1.62", "PatientWeight": "58", "PatientAge": "044Y"}
    write_dicom_ct(tmp_path, small_scan.ct(), slices=[0], **header)
    database = SimpleNamespace(fileForInstance={"2.25.7": str(next(tmp_path.iterdir()))}.__getitem__)
    monkeypatch.setattr(slicer, "dicomDatabase", database, raising=False)
    blocks.volume.SetAttribute("DICOM.instanceUIDs", "2.25.7 2.25.8")
    panel.ct.set(blocks.volume)
    assert panel.patient.get() == Patient("F", 162, 58, 44)
    assert panel.scan.message.text == "From the scan's files: F, 162 cm, 58 kg, 44 years."
    panel.ct.set(slicer.util.addVolumeFromArray(blocks.voxels))
    assert panel.patient.get() == Patient()


def test_torch_is_offered_only_when_the_network_is_chosen(panel, monkeypatch):
    present, asked = [], []
    monkeypatch.setattr(pytorch, "has_torch", lambda: bool(present))
    choose(panel.method, "Kernel PCA")
    for answer, installed in ((False, []), (True, ["PyTorch"])):
        start().answers.append(answer)
        choose(panel.method, "Neural network")
        assert (start().installed, start().answers, panel.method.get()) == (installed, [], "posterior")

    def install(*, askConfirmation, torchVersionRequirement):
        asked.append(askConfirmation)
        present.append(torchVersionRequirement)

    extension = SimpleNamespace(PyTorchUtilsLogic=lambda: SimpleNamespace(installTorch=install))
    monkeypatch.setitem(sys.modules, "PyTorchUtils", extension)
    choose(panel.method, "Neural network")
    assert (asked, panel.method.get()) == ([True], "network")
    panel.patient.fields["height_cm"].widget.value = 190
    wait_until(lambda: panel.working)
    assert panel.folder() is None  # the worker makes it, as torch is slow to import
