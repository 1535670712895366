"""Volumes on disk: NIfTI, NRRD, MetaImage and DICOM series."""

import gzip
from pathlib import Path

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkCommand
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkIOImage import vtkNIFTIImageReader, vtkNIFTIImageWriter

from bosslib.errors import InputError
from bosslib.geometry.transforms import FLIP_RAS_LPS, affine
from bosslib.geometry.volume import Grid, Volume

NIFTI_SUFFIXES = (".nii", ".nii.gz")
IMAGE_SUFFIXES = (*NIFTI_SUFFIXES, ".nrrd", ".nhdr", ".mha", ".mhd")


def is_image(path: Path) -> bool:
    return path.name.lower().endswith(IMAGE_SUFFIXES)


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith(NIFTI_SUFFIXES)


def read_volume(path: Path) -> Volume:
    """An image file, or the DICOM series in a folder."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    volume = _read_nifti(path) if is_nifti(path) else _read_with_itk(path)
    if not np.isfinite(volume.grid.index_to_ras).all() or not volume.grid.voxel_ml:
        raise InputError(f"{path} has no valid position or spacing in its header. Export it again from the original.")
    return volume


def _read_nifti(path: Path) -> Volume:
    """Through VTK, which keeps a tilted or sheared sform that ITK refuses."""
    reader, errors = vtkNIFTIImageReader(), []
    for source in (reader, reader.GetExecutive()):
        source.AddObserver(vtkCommand.ErrorEvent, lambda *_: errors.append(True))
    reader.SetFileName(str(path))
    reader.Update()
    image, header = reader.GetOutput(), reader.GetNIFTIHeader()
    if errors or reader.GetErrorCode() or not image.GetNumberOfPoints():
        raise InputError(f"{path} is cut short or is no NIfTI image. Copy or export it again.")
    if image.GetNumberOfScalarComponents() > 1 or reader.GetTimeDimension() > 1:
        raise InputError(f"{path} holds several volumes. Save the one that you mean as a 3D image.")
    voxels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
    if (
        header.GetSclSlope()
        and np.isfinite(header.GetSclSlope())
        and (header.GetSclSlope(), header.GetSclInter()) != (1, 0)
    ):
        voxels = voxels * np.float32(header.GetSclSlope()) + np.float32(header.GetSclInter())
    form = reader.GetSFormMatrix() or reader.GetQFormMatrix()
    if form is None:
        raise InputError(
            f"{path} does not say how it is oriented (no sform or qform). Export it again from the original."
        )
    return Volume(
        voxels, Grid.from_ijk(voxels.shape, np.reshape(form.GetData(), (4, 4)) @ np.diag([*image.GetSpacing(), 1]))
    )


def _read_with_itk(path: Path) -> Volume:
    import SimpleITK  # slow to import, and NIfTI does without

    try:
        source = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else str(path)
        image = SimpleITK.ReadImage(source)
    except RuntimeError as error:
        raise InputError(
            f"{path} cannot be read as an image. Give NIfTI, NRRD, MetaImage or a DICOM folder."
        ) from error
    if image.GetDimension() != 3 or image.GetNumberOfComponentsPerPixel() != 1:
        raise InputError(f"{path} is not one 3D volume. Save the one that you mean as a 3D image.")
    ijk_to_lps = affine(np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing(), np.array(image.GetOrigin()))
    voxels = SimpleITK.GetArrayFromImage(image)
    return Volume(voxels, Grid.from_ijk(voxels.shape, FLIP_RAS_LPS @ ijk_to_lps))


def nifti_extensions(path: Path) -> bytes:
    """What lies between a NIfTI-1 file's header and its voxels."""
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        voxel_offset = np.frombuffer(file.read(352), "<f4", 1, 108)[0]
        return file.read(int(np.clip(np.nan_to_num(voxel_offset) - 352, 0, 1e7)))


def write_nifti(path: Path, volume: Volume) -> None:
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
