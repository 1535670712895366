"""Sets `slicer` up as the desktop application does: a scene, the module logics, `qt` and `ctk`."""

import os
import sys
from functools import cache
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import slicer
import slicer.util
import vtk
from PySide6 import QtWidgets

from SlicerHarness import scripted_module
from SlicerHarness.python_qt import proxy_class, qt_module
from SlicerHarness.widgets import NodeComboBox, PathLineEdit

LOGICS = {
    "Colors": slicer.vtkMRMLColorLogic,
    "Models": slicer.vtkSlicerModelsLogic,
    "Volumes": slicer.vtkSlicerVolumesLogic,
    "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic,
}


@cache
def start():
    """Once for each process. What it returns keeps the parts alive, and collects the error dialogs' texts."""
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkOSOpenGLRenderWindow")
    application = SimpleNamespace(
        qt=QtWidgets.QApplication([]), logic=slicer.vtkSlicerApplicationLogic(), cache=TemporaryDirectory(), dialogs=[]
    )
    _start_scene(application.logic, application.cache.name)

    def error_display(text, windowTitle=None, *, detailedText=None):
        application.dialogs.append(f"{text}\n{detailedText}" if detailedText else text)

    slicer.util.errorDisplay = error_display
    slicer.app = SimpleNamespace(processEvents=application.qt.processEvents)
    slicer.qMRMLNodeComboBox = proxy_class(NodeComboBox)
    path_line_edit = proxy_class(PathLineEdit, Dirs=PathLineEdit.DIRS, Files=PathLineEdit.FILES)
    sys.modules["ctk"] = SimpleNamespace(ctkPathLineEdit=path_line_edit)
    sys.modules["qt"] = qt_module()
    sys.modules["slicer.ScriptedLoadableModule"] = scripted_module
    return application


def _start_scene(application_logic, cache_folder):
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    application_logic.SetMRMLScene(scene)
    caching, io = slicer.vtkCacheManager(), slicer.vtkDataIOManager()  # .mrb files are unpacked into the cache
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
