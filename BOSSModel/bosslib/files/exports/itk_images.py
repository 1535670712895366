"""NRRD and MetaImage files."""

import os
import struct
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path

from bosslib.geometry.transforms import FLIP_RAS_LPS
from bosslib.geometry.volume import Volume


def write_with_itk(path: Path, volume: Volume, fields: Mapping[str, str] | None = None, compress: bool = True) -> None:
    import SimpleITK  # slow to import, and NIfTI does without

    image = SimpleITK.GetImageFromArray(volume.voxels)
    ijk_to_lps, spacing = FLIP_RAS_LPS @ volume.grid.ijk_to_ras, volume.grid.spacing[::-1]
    image.SetSpacing(spacing.tolist())
    image.SetOrigin(ijk_to_lps[:3, 3].tolist())
    image.SetDirection((ijk_to_lps[:3, :3] / spacing).ravel().tolist())
    for key, text in (fields or {}).items():
        image.SetMetaData(key, text)
    try:
        SimpleITK.WriteImage(image, str(path), compress)
    except RuntimeError as error:
        raise OSError(f"{path.name} could not be written") from error
    if path.suffix == ".nrrd" and not _is_whole(path, volume.voxels.nbytes, compress):
        raise OSError(f"{path.name} could not be written to its end")


def _is_whole(path: Path, voxel_bytes: int, compressed: bool) -> bool:
    """The writer of NRRD overlooks a disk that fills while it closes the file. A gzip stream ends with its size."""
    with path.open("rb") as file:
        for _ in takewhile(bytes.strip, file):  # the header
            pass
        start, end = file.tell(), file.seek(0, os.SEEK_END)
        file.seek(max(start, end - 4))
        return file.read() == struct.pack("<I", voxel_bytes % 2**32) if compressed else end - start == voxel_bytes
