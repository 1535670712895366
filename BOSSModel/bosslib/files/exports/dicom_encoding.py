"""DICOM files from dictionaries, in Implicit VR Little Endian.

A whole body has some 50,000 nested items and a million contour coordinates, too many to make pydicom's objects of.
"""

import struct
from functools import cache
from pathlib import Path
from typing import Any

from pydicom.datadict import dictionary_VR
from pydicom.dataset import FileMetaDataset
from pydicom.filewriter import write_file_meta_info
from pydicom.tag import Tag
from pydicom.uid import ImplicitVRLittleEndian

Attributes = dict[str, Any]
"""By keyword. Several values are a list, as are the items of a sequence. Bytes are written as they are."""

_ITEM = struct.pack("<HH", 0xFFFE, 0xE000)
_NUMBERS = {"US": "<H", "UL": "<I"}


def write_dicom(path: Path, attributes: Attributes) -> None:
    meta = FileMetaDataset()
    meta.MediaStorageSOPClassUID = attributes["SOPClassUID"]
    meta.MediaStorageSOPInstanceUID = attributes["SOPInstanceUID"]
    meta.TransferSyntaxUID = ImplicitVRLittleEndian
    with path.open("wb") as file:
        file.write(bytes(128) + b"DICM")
        write_file_meta_info(file, meta)  # type: ignore[arg-type]
        file.write(encoded(attributes))


def encoded(attributes: Attributes) -> bytes:
    return b"".join([_element(keyword, attributes[keyword]) for keyword in sorted(attributes, key=_entry)])


def items(*datasets: Attributes) -> bytes:
    """The value of a sequence."""
    return b"".join([_with_length(_ITEM, encoded(each)) for each in datasets])


def _element(keyword: str, value: Any) -> bytes:
    _, tag, kind = _entry(keyword)
    values = value if isinstance(value, list) else [value]
    if isinstance(value, bytes):
        data = value
    elif kind == "SQ":
        data = items(*values)
    elif kind == "AT":
        data = _entry(value)[1]
    elif kind in _NUMBERS:
        data = b"".join([struct.pack(_NUMBERS[kind], each) for each in values])
    else:
        data = "\\".join([f"{each:.10g}" if isinstance(each, float) else str(each) for each in values]).encode("ascii")
    return _with_length(tag, data + (b"\0" if kind == "UI" else b" ") * (len(data) % 2))


def _with_length(tag: bytes, data: bytes) -> bytes:
    return tag + struct.pack("<I", len(data)) + data


@cache
def _entry(keyword: str) -> tuple[int, bytes, str]:
    """Its tag as a number and as bytes, and its value representation."""
    tag = Tag(keyword)
    return int(tag), struct.pack("<HH", tag.group, tag.element), dictionary_VR(tag)
