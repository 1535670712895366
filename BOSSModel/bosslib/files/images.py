"""Volumes on disk: NIfTI, NRRD, MetaImage and DICOM series."""

from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from bosslib.errors import InputError
from bosslib.files.itk_images import open_with_itk
from bosslib.files.nifti import open_nifti
from bosslib.files.stored_image import StoredImage
from bosslib.geometry.volume import Volume

NIFTI_SUFFIXES = (".nii", ".nii.gz")
IMAGE_SUFFIXES = (*NIFTI_SUFFIXES, ".seg.nrrd", ".nrrd", ".seg.nhdr", ".nhdr", ".mha", ".mhd")


def is_image(path: Path) -> bool:
    return path.name.lower().endswith(IMAGE_SUFFIXES)


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith(NIFTI_SUFFIXES)


def stem_of(path: Path) -> str:
    """A file's name without its ending, which may have two parts."""
    suffix = next((suffix for suffix in IMAGE_SUFFIXES if path.name.lower().endswith(suffix)), path.suffix)
    return path.name[: len(path.name) - len(suffix)]


def open_image(path: Path) -> StoredImage:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    return open_nifti(path) if is_nifti(path) else open_with_itk(path)


def read_volume(path: Path) -> Volume:
    """An image file, or the one DICOM CT series in a folder."""
    if path.exists() and not is_image(path):
        from bosslib.files.dicom.series import find_ct  # pydicom is slow to import

        return find_ct(path).read()
    image = open_image(path)
    voxels = np.zeros(image.grid.shape, image.dtype)
    for first, slab in image.slabs():
        voxels[first : first + len(slab)] = slab
    return Volume(voxels, image.grid)


def write_nifti(path: Path, volume: Volume) -> None:
    from vtkmodules.vtkIOImage import vtkNIFTIImageWriter  # slow to import, and reading does without

    image, form, writer = vtkImageData(), vtkMatrix4x4(), vtkNIFTIImageWriter()
    spacing = volume.grid.spacing[::-1]
    image.SetDimensions(volume.voxels.shape[::-1])
    image.SetSpacing(spacing)
    image.GetPointData().SetScalars(numpy_to_vtk(volume.voxels.ravel()))
    form.DeepCopy((volume.grid.ijk_to_ras / [*spacing, 1]).ravel())
    writer.SetSFormMatrix(form)
    writer.SetInputData(image)
    writer.SetFileName(str(path))
    writer.Write()
    if writer.GetErrorCode():
        raise OSError(f"{path} could not be written")
