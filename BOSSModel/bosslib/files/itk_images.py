"""NRRD and MetaImage files."""

import math
import os
import re
import struct
from collections.abc import Mapping
from functools import cache, partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from bosslib.errors import InputError
from bosslib.files.stored_image import (
    BEST_COMPRESSION,
    Slabs,
    StoredImage,
    check_size,
    cut_short,
    slices_per_slab,
    utf8_name,
)
from bosslib.geometry.transforms import FLIP_RAS_LPS, affine
from bosslib.geometry.volume import Grid, Volume

KIND = "NRRD or MetaImage"
_PACKED = re.compile(rb"^(encoding: *gz|CompressedData *= *[Tt])", re.M)
_PACKED_BYTES = re.compile(rb"^CompressedDataSize *= *(\d+)", re.M)
_DATA_FILE = re.compile(rb"^(?:data ?file:|ElementDataFile *=) *(.*?)\r?$", re.M)


def open_with_itk(path: Path) -> StoredImage:
    import SimpleITK  # slow to import, and NIfTI does without

    reader = SimpleITK.ImageFileReader()
    reader.SetFileName(utf8_name(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        raise cut_short(path, f"{KIND} with a valid position and spacing") from error
    sizes, dimensions, layers = reader.GetSize(), reader.GetDimension(), reader.GetNumberOfComponents()
    if dimensions < 3 or math.prod(sizes[3:]) > 1:
        raise InputError(f"{path} is not one 3D volume. Save the one that you mean as a 3D image.")
    shape = sizes[2::-1]
    check_size(path, (layers, *shape) if layers > 1 else shape)
    fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys() if key.isascii()}
    header = _header(path)
    # With a fourth axis, ITK writes LPS without saying so.
    if header.startswith(b"NRRD") and "NRRD_space" not in fields and b"\nspace dimension: 4" not in header:
        raise InputError(f"{path} does not say how it is oriented (no space). Export it again from the original.")
    stored = SimpleITK.GetArrayViewFromImage(SimpleITK.Image([1, 1], reader.GetPixelID())).dtype
    if layers * math.prod(shape) * stored.itemsize > _most_bytes(path, header):
        raise cut_short(path, KIND)
    dtype = np.dtype(np.float32) if stored.kind == "f" else stored

    @cache
    def image() -> Any:
        try:
            return reader.Execute()
        except RuntimeError as error:
            raise cut_short(path, KIND) from error

    def slabs(layer: int) -> Slabs:
        voxels, step = SimpleITK.GetArrayViewFromImage(image()).reshape(*shape, layers), slices_per_slab(shape, stored)
        for first in range(0, shape[0], step):
            yield first, voxels[first : first + step, ..., layer].astype(dtype)

    axes = (np.reshape(reader.GetDirection(), (dimensions, dimensions)) * reader.GetSpacing())[:3, :3]
    grid = Grid.from_ijk(shape, FLIP_RAS_LPS @ affine(axes, np.array(reader.GetOrigin()[:3])))
    return StoredImage(path, grid, dtype, [partial(slabs, layer) for layer in range(layers)], fields)


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1 << 20).partition(b"\n\n")[0]


def _most_bytes(path: Path, header: bytes) -> float:
    """Of voxels that the file can hold. ITK takes the memory first, and pads a MetaImage that ends early."""
    named = _DATA_FILE.search(header)
    data = path if not named or named[1].upper() == b"LOCAL" else path.parent / named[1].decode(errors="replace")
    if not data.is_file():  # a list of files, or one that ITK will miss
        return math.inf
    claimed, size = _PACKED_BYTES.search(header), data.stat().st_size
    if claimed and int(claimed[1]) > size:
        return 0
    return size * (BEST_COMPRESSION if _PACKED.search(header) else 1)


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
        SimpleITK.WriteImage(image, utf8_name(path), compress)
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
