"""NIfTI-1 and NIfTI-2, read a few slices at a time. A sheared sform, which ITK refuses, is kept as it is."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from bosslib.errors import InputError
from bosslib.files.sparse_gzip import GZIP_MAGIC, SparseGzip, is_zeros
from bosslib.files.stored_image import BEST_COMPRESSION, Slabs, StoredImage, check_size, cut_short, slices_per_slab
from bosslib.geometry.arrays import Floats
from bosslib.geometry.transforms import affine
from bosslib.geometry.volume import Grid

_FIELDS = {  # the offset and type in NIfTI-1, and in NIfTI-2
    "sizeof_hdr": ((0, "i4"), (0, "i4")),
    "magic": ((344, "S4"), (4, "S8")),
    "dim": ((40, "8i2"), (16, "8i8")),
    "datatype": ((70, "i2"), (12, "i2")),
    "bitpix": ((72, "i2"), (14, "i2")),
    "pixdim": ((76, "8f4"), (104, "8f8")),
    "vox_offset": ((108, "f4"), (168, "i8")),
    "scaling": ((112, "2f4"), (176, "2f8")),
    "units": ((123, "u1"), (500, "i4")),
    "form_codes": ((252, "2i2"), (344, "2i4")),
    "quaternion": ((256, "3f4"), (352, "3f8")),
    "qoffset": ((268, "3f4"), (376, "3f8")),
    "srow": ((280, "12f4"), (400, "12f8")),
}
_HEADER_BYTES = (348, 540)
_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_MILLIMETRES, _SCANNER_FRAME = 2, 1
_CT_SPACING_MM = (0.05, 20.0)
LONGEST_HEADER_BYTES = 1 << 26  # with its extensions
EXTENSIONS = "NIfTI extensions"  # the key in `StoredImage.fields`


def open_nifti(path: Path) -> StoredImage:
    with _opened(path) as file:
        header, order = _header(path, file)
        sizes = [int(size) for size in header["dim"][1 : header["dim"][0] + 1]] + [1, 1, 1]
        offset = max(int(np.nan_to_num(header["vox_offset"])), header.nbytes)
        if min(sizes) < 1 or offset > LONGEST_HEADER_BYTES:
            raise EOFError
        extensions = file.read(offset - header.nbytes).decode(errors="replace")
        compression = BEST_COMPRESSION if isinstance(file, SparseGzip) else 1
    shape = tuple(sizes[2::-1])
    check_size(path, shape)
    if math.prod(sizes[3:]) > 1 or header["datatype"] not in _TYPES:
        raise InputError(f"{path} holds several volumes or colours. Save the one that you mean as a 3D image.")
    stored = np.dtype(order + _TYPES[header["datatype"]])
    if offset + math.prod(shape) * stored.itemsize > compression * path.stat().st_size:
        raise cut_short(path, "NIfTI image")
    slope, intercept = np.nan_to_num(header["scaling"]).astype(np.float32)
    scaled = bool(slope) and (slope, intercept) != (1, 0)
    dtype = np.dtype(np.float32 if scaled or stored.kind == "f" else stored.newbyteorder("="))

    def slabs() -> Slabs:
        for first, data in _slab_bytes(path, offset, shape, stored, skip_zeros=not (scaled and intercept)):
            voxels = np.frombuffer(data, stored).reshape(-1, *shape[1:]).astype(dtype, copy=False)
            yield first, voxels * slope + intercept if scaled else voxels

    grid = Grid.from_ijk(shape, _ijk_to_ras(path, header))
    return StoredImage(path, grid, dtype, [slabs], {EXTENSIONS: extensions})


def nifti_header(grid: Grid, dtype: np.dtype) -> bytes:
    """NIfTI-1, for voxels in this computer's byte order."""
    header = np.zeros((), _layout(0, "="))
    header["sizeof_hdr"], header["vox_offset"], header["magic"] = _HEADER_BYTES[0], header.nbytes, b"n+1"
    header["dim"], header["pixdim"] = [3, *grid.shape[::-1], 1, 1, 1, 1], [1, *grid.spacing[::-1], 1, 1, 1, 1]
    header["datatype"] = {np.dtype(kind): code for code, kind in _TYPES.items()}[dtype]
    header["bitpix"], header["scaling"], header["units"] = 8 * dtype.itemsize, (1, 0), _MILLIMETRES
    header["form_codes"], header["srow"] = (0, _SCANNER_FRAME), grid.ijk_to_ras[:3].ravel()
    return header.tobytes()


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO | SparseGzip]:
    with path.open("rb") as file:
        try:
            yield SparseGzip(file) if file.peek(18).startswith(GZIP_MAGIC) and len(file.peek(18)) >= 18 else file
        except (EOFError, zlib.error) as error:
            raise cut_short(path, "NIfTI image") from error


def _header(path: Path, file: BinaryIO | SparseGzip) -> tuple[np.void, str]:
    """Its fields, and its byte order."""
    start = file.read(4)
    for version, size in enumerate(_HEADER_BYTES):
        if start in (orders := {size.to_bytes(4, "little"): "<", size.to_bytes(4, "big"): ">"}):
            layout = _layout(version, orders[start])
            if len(data := start + file.read(size)) == layout.itemsize:
                return np.frombuffer(data, layout)[0], orders[start]
    raise cut_short(path, "NIfTI image")


def _layout(version: int, order: str) -> np.dtype:
    """With the four bytes that say whether extensions follow."""
    offsets, kinds = zip(*(field[version] for field in _FIELDS.values()), strict=True)
    formats, size = [order + kind for kind in kinds], _HEADER_BYTES[version] + 4
    return np.dtype({"names": list(_FIELDS), "formats": formats, "offsets": offsets, "itemsize": size})


def _ijk_to_ras(path: Path, header: np.void) -> Floats:
    has_qform, has_sform = header["form_codes"] > 0
    if has_sform:
        rows = header["srow"].astype(float).reshape(3, 4)
        linear, origin = rows[:, :3], rows[:, 3]
    elif has_qform:
        vector, steps = header["quaternion"].astype(float), np.abs(header["pixdim"][1:4].astype(float))
        # The square root would blow up the rounding of a half turn, whose scalar part is zero.
        scalar = math.sqrt(rest) if (rest := 1 - vector @ vector) > 3e-7 else 0.0
        cross = np.cross(np.eye(3), vector)
        rotation = np.eye(3) + 2 * (scalar * cross + cross @ cross) / (scalar**2 + vector @ vector)
        linear, origin = rotation * steps * [1, 1, -1 if header["pixdim"][0] < 0 else 1], header["qoffset"]
    else:
        raise InputError(
            f"{path} does not say how it is oriented (no sform or qform). Export it again from the original."
        )
    scale = _MM_PER_UNIT.get(header["units"] & 7, 1.0)
    if not _CT_SPACING_MM[0] < scale * np.abs(linear).max() < _CT_SPACING_MM[1]:  # the unit is often set wrongly
        scale = 1.0
    return affine(linear * scale, origin * scale)


def _slab_bytes(
    path: Path, offset: int, shape: tuple[int, ...], stored: np.dtype, skip_zeros: bool
) -> Iterator[tuple[int, bytes]]:
    slice_bytes, step = shape[1] * shape[2] * stored.itemsize, slices_per_slab(shape, stored)
    with _opened(path) as file:
        if isinstance(file, SparseGzip):
            file.check_length(offset + shape[0] * slice_bytes)  # so that one cut short is refused before the real work
        file.read(offset)
        for first in range(0, shape[0], step):
            left = (shape[0] - first) * slice_bytes
            if skip_zeros and isinstance(file, SparseGzip) and file.ends_with_zeros(left):
                return
            data = file.read(min(left, step * slice_bytes))
            if not (skip_zeros and is_zeros(data)):
                yield first, data
        if isinstance(file, SparseGzip):
            file.check()
