"""Between voxels and meshes."""

import numpy as np
from scipy import ndimage
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

from bosslib.geometry.mesh import Mesh
from bosslib.geometry.polydata import filtered, from_triangles, to_polydata
from bosslib.geometry.volume import Grid, Volume


def contour(volume: Volume, level: float = 0.5) -> Mesh:
    """The closed surface around the voxels above a positive level; a mask may be boolean."""
    padded = volume.padded(1)
    voxels = padded.voxels.view(np.uint8) if padded.voxels.dtype == bool else padded.voxels
    image = vtkImageData()
    image.SetDimensions(voxels.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(voxels.ravel()))
    cubes = vtkFlyingEdges3D()
    cubes.SetValue(0, level)
    cubes.ComputeNormalsOff()
    cubes.ComputeScalarsOff()
    return from_triangles(filtered(cubes, image)).transformed(padded.grid.ijk_to_ras)


def voxelised(mesh: Mesh, grid: Grid) -> Volume:
    """The mask of the voxel centres that lie inside a mesh, which may have holes."""
    from vtkmodules.vtkImagingStencil import vtkImageStencilToImage, vtkPolyDataToImageStencil  # seldom needed

    stencil = vtkPolyDataToImageStencil()
    stencil.SetOutputWholeExtent([bound for size in grid.shape[::-1] for bound in (0, size - 1)])
    painter = vtkImageStencilToImage()
    image = filtered(painter, filtered(stencil, to_polydata(mesh.transformed(np.linalg.inv(grid.ijk_to_ras)))))
    return Volume(vtk_to_numpy(image.GetPointData().GetScalars()).reshape(grid.shape) > 0, grid)


def dilated(mask: Volume, radius_mm: float) -> Volume:
    """Grown by a ball, or shrunk by one if the radius is negative, within its grid."""
    if radius_mm < 0:
        return Volume(ndimage.distance_transform_edt(mask.voxels, mask.grid.spacing) > -radius_mm, mask.grid)
    return Volume(ndimage.distance_transform_edt(~mask.voxels, mask.grid.spacing) <= radius_mm, mask.grid)


def closed(mask: Volume, radius_mm: float) -> Volume:
    """With every gap filled that a ball of this radius cannot reach from outside."""
    margin = int(np.ceil(radius_mm / mask.grid.spacing.min())) + 1
    grown = dilated(mask.padded(margin), radius_mm)
    air = ndimage.label(~grown.voxels)[0]
    shrunk = dilated(Volume(air != air[0, 0, 0], grown.grid), -radius_mm)
    return shrunk.part([slice(margin, -margin)] * 3)
