"""Views of the scene, drawn by Slicer's own displayable managers. Make each once for a scene, as Slicer does."""

import slicer
import vtk
from PIL import Image
from vtkmodules.util.numpy_support import vtk_to_numpy

from SlicerHarness.application import start

SIZE = 600


class _View:
    def __init__(self, logic):
        self.logic, self.renderer, self.window = logic, vtk.vtkRenderer(), vtk.vtkRenderWindow()
        logic.SetMRMLApplicationLogic(start().logic)
        logic.SetMRMLScene(slicer.mrmlScene)
        self.window.SetOffScreenRendering(True)
        self.window.SetSize(SIZE, SIZE)
        self.window.AddRenderer(self.renderer)
        self.interactor = vtk.vtkRenderWindowInteractor()
        self.interactor.SetRenderWindow(self.window)
        self.managers = slicer.vtkMRMLDisplayableManagerGroup()

    def _show(self, node, factory, manager):
        factory.SetMRMLApplicationLogic(start().logic)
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
        return Image.fromarray(pixels.reshape(SIZE, SIZE, 3)[::-1])


class SliceView(_View):
    """Through the middle of a volume, with the contours of the visible models."""

    def __init__(self, volume, orientation):
        super().__init__(slicer.vtkMRMLSliceLogic())
        node = self.logic.AddSliceNode("Red")
        self.logic.GetSliceCompositeNode().SetBackgroundVolumeID(volume.GetID())
        node.SetOrientation(orientation)
        self.logic.ResizeSliceNode(SIZE, SIZE)
        self.logic.FitSliceToAll()
        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        self._show(node, factory, "vtkMRMLModelSliceDisplayableManager")
        mapper, actor = vtk.vtkImageMapper(), vtk.vtkActor2D()  # no manager draws the volume
        mapper.SetColorWindow(255)
        mapper.SetColorLevel(127.5)
        mapper.SetInputConnection(self.logic.GetImageDataConnection())
        actor.SetMapper(mapper)
        actor.GetProperty().SetDisplayLocationToBackground()
        self.renderer.AddViewProp(actor)


class FrontView(_View):
    """The 3D view, from the front."""

    def __init__(self):
        super().__init__(slicer.vtkMRMLViewLogic())
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
        self._show(self.logic.AddViewNode("1"), factory, "vtkMRMLModelDisplayableManager")
        self.renderer.GetActiveCamera().SetPosition(0, 1, 0)
        self.renderer.GetActiveCamera().SetViewUp(0, 0, 1)

    def picture(self):
        self.renderer.ResetCamera()
        return super().picture()
