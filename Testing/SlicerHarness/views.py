"""Views of the scene, drawn by Slicer's own displayable managers. Make each once, until `close_views`."""

import numpy as np
import slicer
import vtk
from PIL import Image
from vtkmodules.util.numpy_support import vtk_to_numpy

from SlicerHarness.application import start

SIZE = 600, 600
NAMES = {"Axial": "Red", "Coronal": "Green", "Sagittal": "Yellow"}


def close_views():
    """Their nodes are singletons, which outlast the closing of a scene."""
    while start().views:
        view = start().views.pop()
        view.managers.SetMRMLDisplayableNode(None)
        view.logic.SetMRMLScene(None)
    for kind in ("Slice", "SliceComposite", "View", "Camera"):
        for node in slicer.util.getNodesByClass(f"vtkMRML{kind}Node"):
            slicer.mrmlScene.RemoveNode(node)


class _View:
    def __init__(self, logic, size):
        self.logic, self.renderer, self.window = logic, vtk.vtkRenderer(), vtk.vtkRenderWindow()
        logic.SetMRMLApplicationLogic(start().logic)
        logic.SetMRMLScene(slicer.mrmlScene)
        self.window.SetOffScreenRendering(True)
        self.window.SetSize(*size)
        self.window.AddRenderer(self.renderer)
        self.interactor = vtk.vtkRenderWindowInteractor()
        self.interactor.SetRenderWindow(self.window)
        self.managers = slicer.vtkMRMLDisplayableManagerGroup()
        start().views.append(self)

    def _show(self, node, factory, *managers):
        factory.SetMRMLApplicationLogic(start().logic)
        for manager in (*managers, "vtkMRMLColorLegendDisplayableManager"):
            if not factory.IsDisplayableManagerRegistered(manager):
                factory.RegisterDisplayableManager(manager)
        self.managers.Initialize(factory, self.renderer)
        self.managers.SetMRMLDisplayableNode(node)

    def picture(self):
        self.window.Render()
        grabber = vtk.vtkWindowToImageFilter()
        grabber.SetInput(self.window)
        grabber.Update()
        pixels = vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars())
        return Image.fromarray(pixels.reshape(*self.window.GetSize()[::-1], 3)[::-1])


class SliceView(_View):
    """Through the middle of a volume, with the visible segmentations, models and legends."""

    def __init__(self, volume, orientation, size=SIZE):
        super().__init__(slicer.vtkMRMLSliceLogic(), size)
        node = self.logic.AddSliceNode(NAMES[orientation])
        self.logic.GetSliceCompositeNode().SetBackgroundVolumeID(volume and volume.GetID())
        node.SetOrientation(orientation)
        self.logic.ResizeSliceNode(*size)
        self.logic.FitSliceToAll()
        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        self._show(node, factory, "vtkMRMLModelSliceDisplayableManager", "vtkMRMLSegmentationsDisplayableManager2D")
        mapper, actor = vtk.vtkImageMapper(), vtk.vtkActor2D()  # no manager draws the volume
        mapper.SetColorWindow(255)
        mapper.SetColorLevel(127.5)
        self.mapper = mapper
        actor.SetMapper(mapper)
        actor.GetProperty().SetDisplayLocationToBackground()
        self.renderer.AddViewProp(actor)

    def reset(self):
        self.logic.FitSliceToBackground()

    def picture(self):
        self.mapper.SetInputConnection(self.logic.GetImageDataConnection())
        return super().picture()


class FrontView(_View):
    """The 3D view, which starts from the front."""

    def __init__(self, size=SIZE):
        super().__init__(slicer.vtkMRMLViewLogic(), size)
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
        managers = "vtkMRMLCameraDisplayableManager", "vtkMRMLModelDisplayableManager"
        self._show(self.logic.AddViewNode("1"), factory, *managers)
        self.camera = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCameraNode")
        self.reset()

    def reset(self):
        """As qMRMLLayoutManager::resetThreeDViews."""
        self.camera.SetFocalPoint(np.reshape(self.renderer.ComputeVisiblePropBounds(), (3, 2)).mean(axis=1))
        self.camera.Reset(True, True, True, self.renderer)
