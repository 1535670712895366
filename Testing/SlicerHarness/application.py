"""Sets `slicer` up as the desktop application does: a scene, the module logics, `qt` and `ctk`."""

import os
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import slicer
import slicer.util
import vtk
from PySide6 import QtCore, QtWidgets

from SlicerHarness import scripted_module
from SlicerHarness.python_qt import Proxy, ProxyClass, qt_module
from SlicerHarness.widgets import CollapsibleButton, NodeComboBox, PathLineEdit, SliderWidget

MODULES = ["BOSSEstimator", "BOSSModel", "BOSSRegistration"]
LOGICS = {
    "Colors": slicer.vtkSlicerColorLogic,
    "Models": slicer.vtkSlicerModelsLogic,
    "Volumes": slicer.vtkSlicerVolumesLogic,
    "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic,
    "Plots": slicer.vtkSlicerPlotsLogic,
    "Tables": slicer.vtkSlicerTablesLogic,
    "Markups": slicer.vtkSlicerMarkupsLogic,
}
CTK_WIDGETS = CollapsibleButton, PathLineEdit, SliderWidget


class _Application(QtCore.QObject):
    """`slicer.app`. It has a layout manager only while views are open, and is otherwise as with --no-main-window."""

    startupCompleted = QtCore.Signal()

    def __init__(self, state):
        super().__init__()
        self._state = state

    def processEvents(self, *flags):
        self._state.qt.processEvents(*flags)

    def layoutManager(self):
        def reset(kind):
            return lambda: [view.reset() for view in self._state.views if view.logic.IsA(kind)]

        if not self._state.views:
            return None
        return SimpleNamespace(resetThreeDViews=reset("vtkMRMLViewLogic"), resetSliceViews=reset("vtkMRMLSliceLogic"))

    def extensionsManagerModel(self):
        return SimpleNamespace(installExtensionFromServer=self._state.installed.append)


@cache
def start():
    """Once for each process. What it returns keeps the parts alive, and collects what the user would be shown."""
    if not find_spec("BOSSRegistration"):  # as Slicer adds the module folders, unless a built copy is on the path
        sys.path += [str(Path(__file__).parents[2] / name) for name in MODULES]
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkOSOpenGLRenderWindow")
    state = SimpleNamespace(qt=QtWidgets.QApplication([]), logic=slicer.vtkSlicerApplicationLogic())
    vars(state).update(cache=TemporaryDirectory(), dialogs=[], answers=[], installed=[], samples=[], views=[])
    _start_scene(state.logic, state.cache.name)
    QtCore.qInstallMessageHandler(lambda _kind, _context, text: "propagateSizeHints" in text or print(text))

    def error_display(text, windowTitle=None, *, textFormat, detailedText=None):
        state.dialogs.append(f"{text}\n{detailedText}" if detailedText else text)

    def register_sample(category, sampleName, *, uris, fileNames, customDownloader, thumbnailFileName):
        state.samples.append(SimpleNamespace(download=customDownloader, thumbnail=thumbnailFileName))

    slicer.util.errorDisplay = error_display
    slicer.util.confirmYesNoDisplay = lambda text, windowTitle=None: state.answers.pop()
    slicer.app = Proxy(_Application(state))
    slicer.qMRMLNodeComboBox = ProxyClass(NodeComboBox)
    sys.modules["ctk"] = SimpleNamespace(**{f"ctk{each.__name__}": ProxyClass(each) for each in CTK_WIDGETS})
    sys.modules["qt"] = qt_module()
    sys.modules["slicer.ScriptedLoadableModule"] = scripted_module
    sys.modules["SampleData"] = SimpleNamespace(
        SampleDataLogic=SimpleNamespace(registerCustomSampleDataSource=register_sample)
    )
    return state


def _start_scene(application_logic, cache_folder):
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    application_logic.SetMRMLScene(scene)
    application_logic.SetHomeDirectory(cache_folder)
    application_logic.SetShareDirectory(".")
    Path(cache_folder, "ColorFiles").mkdir()
    caching, io = slicer.vtkCacheManager(), slicer.vtkDataIOManager()  # .mrb files are unpacked into the cache
    Path(cache_folder, ".slicer-cache").touch()
    caching.SetRemoteCacheDirectory(cache_folder)
    io.SetCacheManager(caching)
    scene.SetDataIOManager(io)
    # What the application's subject hierarchy plugin does.
    scene.AddObserver(scene.NodeAboutToBeRemovedEvent, _remove_item)
    scene.AddObserver(scene.EndCloseEvent, lambda *_: slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy(scene))
    slicer.modules = SimpleNamespace()
    for name, logic_class in LOGICS.items():
        logic = logic_class()
        logic.SetMRMLApplicationLogic(application_logic)
        logic.SetMRMLScene(scene)
        application_logic.SetModuleLogic(name, logic)
        setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda logic=logic: logic))
    slicer.modules.colors.logic().AddDefaultColorNodes()


@vtk.calldata_type(vtk.VTK_OBJECT)
def _remove_item(scene, _event, node):
    if not scene.IsClosing() and not node.IsA("vtkMRMLSubjectHierarchyNode"):
        hierarchy = scene.GetSubjectHierarchyNode()
        if item := hierarchy.GetItemByDataNode(node):
            hierarchy.RemoveItem(item, False, False)
