"""Starts the harness before any test imports a module, and gives each test an empty scene."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import slicer
from scipy.spatial.transform import Rotation

from bosslib.geometry.transforms import affine
from SlicerHarness.application import start
from SlicerHarness.user import ModuleWindow
from SlicerHarness.views import close_views

start()


@pytest.fixture(autouse=True)
def scene():
    slicer.mrmlScene.Clear()
    yield slicer.mrmlScene
    close_views()


@pytest.fixture(autouse=True)
def dialogs(monkeypatch):
    """The texts of the error dialogs. One that the test does not take, or an exception in a slot, fails it."""
    shown = start().dialogs
    shown.clear()
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: shown.append(repr(error)))
    yield shown
    assert not shown


@pytest.fixture
def open_panel(dialogs):
    windows = []

    def opened(name):
        windows.append(ModuleWindow(name))
        return windows[-1].panel

    yield opened
    for window in windows:
        window.close()


@pytest.fixture(scope="session")
def abdomen(data):
    return data / "test" / "abdomen-ct-3mm"


@pytest.fixture
def blocks():
    """A synthetic segmentation node on a tilted grid: a liver block, and a spleen block that the scan's top cuts."""
    voxels = np.zeros((30, 40, 50), np.uint8)
    voxels[5:15, 8:20, 10:24] = 1
    voxels[20:, 22:32, 30:40] = 2
    ijk_to_ras = affine(Rotation.from_euler("x", 10, degrees=True).as_matrix() * [-2, -2, 3], np.array([40, 10, -200]))
    hounsfield = np.where(voxels, 50 * voxels.astype(np.int16), -100)
    volume = slicer.util.addVolumeFromArray(hounsfield, ijk_to_ras, "Synthetic blocks")
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Synthetic blocks")
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    for value, name in enumerate(("liver", "spleen"), 1):
        node.GetSegmentation().AddEmptySegment(name, name)
        slicer.util.updateSegmentBinaryLabelmapFromArray((voxels == value).astype(np.uint8), node, name, volume)
    node.GetSegmentation().CollapseBinaryLabelmaps(False)
    return SimpleNamespace(node=node, volume=volume, voxels=voxels, hounsfield=hounsfield, ijk_to_ras=ijk_to_ras)
