"""The three panels, clicked through."""

from functools import partial
from importlib import import_module

import pytest
import qt
import slicer
from PySide6 import QtWidgets

from bosslib.scene.folders import Kind, result_folders
from bosslib.scene.loading import load_ct, load_segmentation
from bosslib.scene.models import models_in
from SlicerHarness.python_qt import unwrapped
from SlicerHarness.scripted_module import ModuleDescription

MODULES = ["BOSSModel", "BOSSRegistration", "BOSSEstimator"]


@pytest.fixture
def open_panel():
    windows = []

    def opened(name):
        window = qt.QWidget()
        window.setLayout(qt.QVBoxLayout())
        widget = getattr(import_module(name), f"{name}Widget")(window)
        widget.setup()
        window.resize(460, 380)
        window.show()
        windows.append(window)
        return widget.panel

    yield opened
    for window in windows:
        window.close()


@pytest.mark.parametrize("name", MODULES)
def test_the_module_has_help_and_every_control_a_tooltip(name, open_panel):
    description = ModuleDescription()
    getattr(import_module(name), name)(description)
    assert description.title.replace(" ", "") == name
    assert description.helpText
    form = unwrapped(open_panel(name).form)
    controls = [form.itemAt(row, QtWidgets.QFormLayout.FieldRole).widget() for row in range(form.rowCount())]
    assert len(controls) >= 4
    assert all(control.toolTip() for control in controls)


def test_a_real_case_goes_through_the_three_panels(abdomen, open_panel, tmp_path):
    registration, model, estimator = map(open_panel, ["BOSSRegistration", "BOSSModel", "BOSSEstimator"])
    segmentation, ct = load_segmentation(abdomen / "labels.nii.gz", "Abdomen"), load_ct(abdomen / "ct.nii.gz", "CT")
    shown = []
    registration.progress_bar.valueChanged.connect(shown.append)

    registration.ct.setCurrentNode(ct)
    registration.surfaces_button.click()
    assert {"skin", "liver"} <= models_in(*result_folders(Kind.SURFACES)).keys()
    shown.clear()
    registration.register_button.click()
    assert "Mean distance to the scan: bone" in registration.summary.text
    assert (shown[0], shown[-1], registration.progress_bar.visible) == (0, 100, False)
    assert len(shown) > 5

    assert model.body.nodeCount() == 1
    model.study.currentPath = str(tmp_path / "study")
    model.add_to_study_button.click()
    assert model.summary.text.startswith("Added Abdomen. Cases in the study: 1.")

    estimator.patient.sex.currentText = "Male"
    estimator.model.currentPath = str(tmp_path / "study" / "model.boss")
    estimator.segmentation.setCurrentNode(segmentation)
    estimator.estimate_button.click()
    assert estimator.summary.text.startswith("Abdomen: default patient.")

    slicer.app.processEvents()
    for panel in (registration, model, estimator):
        assert panel.widget.grab().save(str(tmp_path / f"{type(panel).__name__}.png"))


def test_the_default_patient_follows_the_height(open_panel):
    panel, lengths = open_panel("BOSSEstimator"), []
    assert panel.patient.arguments() == {"sex": None, "heightCm": None, "weightKg": None}
    for height in (155, 185):
        panel.patient.height.value = height
        panel.estimate_button.click()
        bottom, top = models_in(*result_folders(Kind.UNPLACED))["skin"].GetPolyData().GetBounds()[4:]
        lengths.append(top - bottom)
    assert lengths[1] - lengths[0] == pytest.approx(300, abs=50)


def test_the_average_body_needs_no_study(open_panel):
    open_panel("BOSSModel").average_button.click()
    assert "liver" in models_in(*result_folders(Kind.AVERAGE))


def test_missing_inputs_are_plain_dialogs(open_panel, dialogs, tmp_path):
    open_panel("BOSSRegistration").register_button.click()
    assert dialogs.pop() == "No segmentation is chosen. Load one, and choose it."
    model = open_panel("BOSSModel")
    model.add_to_study_button.click()
    assert dialogs.pop().startswith("No study is chosen.")
    model.study.currentPath = str(tmp_path)
    model.add_to_study_button.click()
    assert dialogs.pop().startswith("No registered body is chosen.")


def test_a_refused_estimate_leaves_the_scene_as_it_was(blocks, scene, open_panel, dialogs):
    panel, count = open_panel("BOSSEstimator"), scene.GetNumberOfNodes()
    panel.patient.height.value, panel.patient.weight.value = 150, 200
    panel.estimate_button.click()
    assert dialogs.pop().startswith("The weight is 200 kg.")
    panel.ct.setCurrentNode(blocks.volume)
    panel.estimate_button.click()
    assert dialogs.pop().startswith("The body is placed by a segmentation")
    assert scene.GetNumberOfNodes() == count
    assert not panel.progress_bar.visible


def test_an_unexpected_error_is_shown_with_its_traceback(open_panel, dialogs, monkeypatch):
    panel = open_panel("BOSSEstimator")
    monkeypatch.setattr(panel.logic, "estimate", lambda *_, **__: 1 / 0)
    panel.estimate_button.click()
    assert "ZeroDivisionError" in dialogs.pop()


def test_the_harness_catches_an_exception_in_a_slot(dialogs):
    button = qt.QPushButton("Fail")
    button.clicked.connect(lambda *_: 1 / 0)
    button.click()
    assert "ZeroDivisionError" in dialogs.pop()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: qt.QPushButton("a").text(),
        lambda: setattr(qt.QPushButton("a"), "myField", 1),
        lambda: qt.QLabel("a", wordWrap=True),
        lambda: qt.QPushButton("a").clicked.connect(partial(print, 1)),
        lambda: qt.QDoubleSpinBox().valueChanged[float],
        lambda: qt.QComboBox().addItems({"a": 1}.keys()),
        lambda: slicer.qMRMLNodeComboBox().currentText,
    ],
)
def test_the_harness_refuses_what_pythonqt_refuses(mistake):
    with pytest.raises((TypeError, ValueError, AttributeError)):
        mistake()
