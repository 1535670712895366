"""Finding the DICOM files in a folder, and what kind each is."""

import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pydicom
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.filereader import read_partial
from pydicom.pixels import get_decoder

from bosslib.errors import InputError
from bosslib.files.stored_image import cut_short

SEGMENTATIONS = ("SEG", "RTSTRUCT")
MOST_FILES = 100_000
_LAST_NEEDED_TAG = 0x0028FFFF  # the description of the pixels; contours and frames come after it
# What pydicom raises for a damaged file. A damaged length can ask for more memory than there is.
_FAULTS = (AttributeError, BytesLengthException, EOFError, InvalidDicomError, LookupError, MemoryError)
_MORE_FAULTS = (OSError, RuntimeError, TypeError, ValueError, struct.error, zlib.error)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """pydicom's errors may quote the file, and so its patient: they are not passed on."""
    try:
        yield
    except (*_FAULTS, *_MORE_FAULTS):
        raise cut_short(path, "complete DICOM file") from None


@contextmanager
def quietly() -> Iterator[None]:
    """Nor are its warnings. Not for use within a thread."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def is_dicom(path: Path) -> bool:
    """Old files have no preamble, and start with the file's header or the first group of elements."""
    with path.open("rb") as file:
        start = file.read(132)
    is_bare = start[:2] in (b"\2\0", b"\x08\0") and start[3:4] == b"\0"
    return start[128:] == b"DICM" or is_bare or path.suffix.lower() == ".dcm"


def read_headers(path: Path, nested: bool = True) -> dict[Path, Any]:
    """Of a file, or of those in a folder. Files of other formats are passed over."""
    files = [path] if path.is_file() else []
    for file in path.rglob("*") if nested else path.glob("*"):
        if not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(path).parts) and file.is_file():
            files.append(file)
        if len(files) > MOST_FILES:
            raise InputError(f"{path} holds over {MOST_FILES:,} files. Give the folder of one scan.")
    with quietly():
        return {file: _header(file) for file in sorted(files) if file.name.upper() != "DICOMDIR" and is_dicom(file)}


def _header(path: Path) -> Any:
    with reading(path), path.open("rb") as file:
        header = read_partial(file, lambda tag, *_: tag > _LAST_NEEDED_TAG, force=True)
        if not header.get("Modality") and not header.get("SeriesInstanceUID"):
            raise EOFError
        return header


def read_whole(path: Path, **options: Any) -> Any:
    dataset = pydicom.dcmread(path, force=True, **options)
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    return dataset


def check_codec(path: Path, dataset: Any) -> None:
    """pydicom has some codecs only through other packages, and would seem to have met a damaged file."""
    if not get_decoder(syntax := dataset.file_meta.TransferSyntaxUID).is_available:
        raise InputError(
            f"{path} is compressed as {syntax.name}. Export it uncompressed, or install the codec: "
            "pip install 'pylibjpeg[all]'"
        )


def frame_value(dataset: Any, frame: int, group: str, keyword: str) -> Any:
    """An attribute of one frame, which a file of several frames keeps in a functional group; None if it has none."""
    for groups, index in (("PerFrameFunctionalGroupsSequence", frame), ("SharedFunctionalGroupsSequence", 0)):
        if (items := dataset.get(groups)) and (found := items[index].get(group)) and keyword in found[0]:
            return found[0].get(keyword)
    return dataset.get(keyword)
