"""Renders of bodies, to judge the recipe by eye."""

from collections.abc import Mapping, Sequence

import numpy as np
import vtk
from PIL import Image
from vtkmodules.util.numpy_support import vtk_to_numpy

from bosslib.anatomy.structures import STRUCTURES
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.polydata import filtered, to_polydata

FRONT, LEFT, BACK, OBLIQUE = (0, 1, 0), (-1, 0, 0), (0, -1, 0), (-0.7, 0.7, 0.1)


def render(
    meshes: Mapping[str, Mesh],
    camera: Sequence[float] = FRONT,
    skin_opacity: float = 0.3,
    size: tuple[int, int] = (500, 900),
) -> Image.Image:
    """Seen from a RAS direction, head up. Meshes that are not named for a structure are grey."""
    renderer, window = vtk.vtkRenderer(), vtk.vtkRenderWindow()
    for name, mesh in meshes.items():
        normals, mapper, actor = vtk.vtkPolyDataNormals(), vtk.vtkPolyDataMapper(), vtk.vtkActor()
        normals.SplittingOff()
        mapper.SetInputData(filtered(normals, to_polydata(mesh)))
        actor.SetMapper(mapper)
        actor.GetProperty().SetColor(np.divide(STRUCTURES[name].colour if name in STRUCTURES else (90, 130, 200), 255))
        actor.GetProperty().SetOpacity(skin_opacity if name == "skin" else 1)
        renderer.AddActor(actor)
    renderer.SetBackground(1, 1, 1)
    view = renderer.GetActiveCamera()
    view.SetPosition(*camera)
    view.SetViewUp(0, 0, 1)
    view.ParallelProjectionOn()
    renderer.ResetCamera()
    points = np.concatenate([mesh.points for mesh in meshes.values()])
    width = np.ptp(points @ np.cross(camera, (0, 0, 1))) * size[1] / size[0]
    view.SetParallelScale(0.53 * max(np.ptp(points[:, 2]), width))
    window.SetOffScreenRendering(1)
    window.SetSize(*size)
    window.AddRenderer(renderer)
    window.Render()
    grab = vtk.vtkWindowToImageFilter()
    grab.SetInput(window)
    grab.Update()
    return Image.fromarray(vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars()).reshape(*size[::-1], 3)[::-1])


def side_by_side(images: Sequence[Image.Image]) -> Image.Image:
    return Image.fromarray(np.hstack([np.asarray(image) for image in images]))
