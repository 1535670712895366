"""What the three panels share: help, tooltips, the worker, error dialogs and the harness itself."""

import os
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path

import ctk
import numpy as np
import pytest
import qt
import slicer
from PySide6 import QtWidgets

from bosslib.scene.folders import result_folders
from bosslib.scene.jobs import Job
from bosslib.workers.process import Exchange
from SlicerHarness.application import MODULES, start
from SlicerHarness.python_qt import unwrapped
from SlicerHarness.scripted_module import ModuleDescription
from SlicerHarness.user import press, wait_until

CONTROLS = QtWidgets.QAbstractButton, QtWidgets.QAbstractSpinBox, QtWidgets.QComboBox, QtWidgets.QAbstractScrollArea


@pytest.fixture
def exchanges(tmp_path, monkeypatch):
    """Lists the folders that are shared with workers."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return lambda: list(tmp_path.glob("boss-*"))


def run(panel, task):
    """It starts a job. A task is pickled, so `eval` of its text stands in for a function."""
    said = panel.sections[0]
    panel.run(said, lambda _: Job(_Script(task)), str)
    return said


class _Script(str):
    def __reduce__(self):
        return eval, (f"lambda progress, os=__import__('os'), time=__import__('time'): {self}",)


@pytest.mark.parametrize("name", MODULES)
def test_the_module_has_help_and_every_control_a_tooltip(name, open_panel):
    module = import_module(name)
    getattr(module, name)(description := ModuleDescription(module.__file__))
    assert description.title.replace(" ", "") == name
    assert all([description.helpText, description.acknowledgementText, description.contributors])

    def has_tooltip(widget):
        return bool(widget) and bool(widget.toolTip() or has_tooltip(widget.parentWidget()))

    panel = open_panel(name)
    headers = [unwrapped(section.widget)._header for section in panel.sections]
    controls = [each for kind in CONTROLS for each in unwrapped(panel.widget).findChildren(kind) if each not in headers]
    assert len(controls) > 20
    assert [each for each in controls if not has_tooltip(each)] == []


def test_a_job_reports_its_progress_and_leaves_no_files(open_panel, exchanges):
    panel, steps = open_panel("BOSSModel"), []
    section = run(panel, "[print('noise', end=''), progress(0.5, 'Half'), 42][-1]")
    section.progress_bar.valueChanged.connect(steps.append)
    assert not panel.add_button.enabled
    wait_until(lambda: not panel.working)
    assert (section.message.text, steps, section.progress_bar.format) == ("42", [50], "Half: %p%")
    assert panel.add_button.enabled
    assert not exchanges()


@pytest.mark.parametrize("stop", ["cancel", "close the scene"])
def test_a_stopped_job_ends_its_process_even_behind_a_launcher(open_panel, exchanges, scene, monkeypatch, stop):
    plain = Exchange.command.fget
    monkeypatch.setattr(Exchange, "command", property(lambda self: ["sh", "-c", '"$@"; true', "sh", *plain(self)]))
    panel = open_panel("BOSSModel")
    section = run(panel, "[progress(0.1, str(os.getpid())), *(time.sleep(0.05) for _ in range(9999))]")
    wait_until(lambda: section.progress_bar.value == 10)
    worker = int(section.progress_bar.format.split(":")[0])
    section.cancel_button.click() if stop == "cancel" else scene.Clear()
    assert not panel.working
    wait_until(lambda: not exchanges(), seconds=60)
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_cancelling_a_registration_leaves_the_scene_as_it_was(blocks, scene, open_panel, exchanges):
    panel = open_panel("BOSSRegistration")
    before = [node.GetID() for node in scene.GetNodes()]
    panel.register_button.click()
    wait_until(lambda: panel.scan.progress_bar.format.startswith("Making surfaces") or panel.scan.progress_bar.value)
    panel.scan.cancel_button.click()
    wait_until(lambda: not exchanges())
    assert [node.GetID() for node in scene.GetNodes()] == before
    assert panel.scan.message.text == "Cancelled."


@pytest.mark.parametrize(
    ("task", "texts"),
    [("1 / 0", ["BOSS failed: ZeroDivisionError", "Traceback"]), ("os._exit(9)", ["Its worker stopped"])],
)
def test_a_worker_that_fails_is_a_dialog(open_panel, dialogs, task, texts):
    panel = open_panel("BOSSModel")
    run(panel, task)
    wait_until(lambda: not panel.working)
    shown = dialogs.pop()
    assert all(text in shown for text in texts)


def test_bad_input_is_one_plain_dialog(blocks, scene, open_panel, dialogs):
    panel = open_panel("BOSSRegistration")
    press(panel, panel.complete_button)
    assert dialogs.pop() == "There is no registered body yet. Make one first."
    for name in ("liver", "spleen"):
        blocks.node.GetSegmentation().RemoveSegment(name)
    press(panel, panel.surfaces_button)
    assert dialogs.pop().startswith("Synthetic blocks has no structure that BOSS knows.")
    scene.RemoveNode(blocks.node)
    press(panel, panel.register_button)
    assert dialogs.pop() == "No segmentation is chosen. Load one, and choose it."
    assert not result_folders()


def test_the_sample_data_is_made_without_a_download(open_panel):
    module = import_module("BOSSRegistration")
    keep = module.BOSSRegistration(ModuleDescription(module.__file__))
    unwrapped(slicer.app).startupCompleted.emit()
    sample, panel = start().samples[-1], open_panel("BOSSRegistration")
    assert Path(sample.thumbnail).is_file()
    sample.download(keep)
    panel.refresh()
    assert (panel.source.GetName(), panel.ct.get().GetName()) == ("Synthetic torso", "Synthetic torso CT")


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
        lambda: ctk.ctkSliderWidget().setRange(0, 1),
        lambda: qt.QTableWidget().rowCount(),
        lambda: qt.QTableWidgetItem().setData(qt.Qt.DisplayRole, np.float32(1)),
        lambda: bytes(qt.QProcess().readAll()),
        lambda: qt.QRegExp,
    ],
)
def test_the_harness_refuses_what_pythonqt_refuses(mistake):
    with pytest.raises((TypeError, ValueError, AttributeError)):
        mistake()
