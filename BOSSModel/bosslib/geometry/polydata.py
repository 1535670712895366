"""Meshes to and from VTK, and the VTK filters that work on them."""

from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkStaticCleanPolyData, vtkTriangleFilter, vtkWindowedSincPolyDataFilter

from bosslib.geometry.mesh import Mesh


def to_polydata(mesh: Mesh) -> vtkPolyData:
    points, cells, data = vtkPoints(), vtkCellArray(), vtkPolyData()
    points.SetData(numpy_to_vtk(mesh.points.astype(np.float32), deep=True))
    cells.SetData(3, numpy_to_vtkIdTypeArray(mesh.faces.astype(np.int64).ravel(), deep=True))
    data.SetPoints(points)
    data.SetPolys(cells)
    return data


def from_triangles(data: vtkPolyData) -> Mesh:
    """The mesh of VTK data that holds triangles alone."""
    if not data.GetNumberOfPolys():
        return Mesh(np.empty((0, 3)), np.empty((0, 3), np.int32))
    faces = vtk_to_numpy(data.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    return Mesh(vtk_to_numpy(data.GetPoints().GetData()).astype(np.float64), faces.astype(np.int32))


def from_polydata(data: vtkPolyData) -> Mesh:
    """The mesh of any VTK surface, with polygons triangulated and coincident points merged."""
    return from_triangles(filtered(vtkStaticCleanPolyData(), filtered(vtkTriangleFilter(), data)))


def filtered(algorithm: Any, data: Any) -> Any:
    """The output of a VTK filter."""
    algorithm.SetInputData(data)
    algorithm.Update()
    return algorithm.GetOutput()


def smoothed(mesh: Mesh, pass_band: float, iterations: int) -> Mesh:
    """Low-pass filtered without shrinking; a smaller `pass_band` (0 to 2) smooths more."""
    smoother = vtkWindowedSincPolyDataFilter()
    smoother.SetPassBand(pass_band)
    smoother.SetNumberOfIterations(iterations)
    smoother.NormalizeCoordinatesOn()
    points = vtk_to_numpy(filtered(smoother, to_polydata(mesh)).GetPoints().GetData())
    return Mesh(points.astype(np.float64), mesh.faces)
