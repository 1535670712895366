"""Volumes on disk: NIfTI, NRRD, MetaImage and DICOM series."""

import gzip
from pathlib import Path

import numpy as np

from bosslib.errors import InputError
from bosslib.files.itk_images import open_with_itk
from bosslib.files.nifti import nifti_header, open_nifti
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
    """VTK's writer overlooks a disk that fills while it closes the file, and ITK's drops a shear."""
    is_packed = path.suffix.lower() == ".gz"
    with gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) if is_packed else path.open("wb") as file:
        file.write(nifti_header(volume.grid, volume.voxels.dtype))
        for section in volume.voxels:
            file.write(section.tobytes())
