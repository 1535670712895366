"""DICOM files from dictionaries, in Implicit VR Little Endian.

A whole body has so many nested items and contour coordinates that pydicom's objects for them would take seconds.
"""

import struct
from functools import cache
from pathlib import Path
from typing import Any

from pydicom.datadict import dictionary_VR
from pydicom.tag import Tag
from pydicom.uid import ImplicitVRLittleEndian

Attributes = dict[str, Any]
"""By keyword. Several values are a list, as are the items of a sequence. Bytes are written as they are."""

IMPLEMENTATION = "2.25.22302584546891320751988801073737050295"  # BOSS's own
_META_VERSION = struct.pack("<HH2sxxI2B", 2, 1, b"OB", 2, 0, 1)
_ITEM = struct.pack("<HH", 0xFFFE, 0xE000)
_NUMBERS = {"US": "<H", "UL": "<I"}


def write_dicom(path: Path, attributes: Attributes) -> None:
    uids = {
        "MediaStorageSOPClassUID": attributes["SOPClassUID"],
        "MediaStorageSOPInstanceUID": attributes["SOPInstanceUID"],
        "TransferSyntaxUID": ImplicitVRLittleEndian,
        "ImplementationClassUID": IMPLEMENTATION,
    }
    meta = _META_VERSION + b"".join(_explicit(keyword, uid) for keyword, uid in uids.items())
    start = bytes(128) + b"DICM" + _explicit("FileMetaInformationGroupLength", len(meta))
    path.write_bytes(start + meta + encoded(attributes))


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


def _explicit(keyword: str, value: Any) -> bytes:
    """A short element of the file's header, which always names its value representations."""
    (_, tag, kind), data = _entry(keyword), _element(keyword, value)[8:]
    return tag + kind.encode() + struct.pack("<H", len(data)) + data


def _with_length(tag: bytes, data: bytes) -> bytes:
    return tag + struct.pack("<I", len(data)) + data


@cache
def _entry(keyword: str) -> tuple[int, bytes, str]:
    """Its tag as a number and as bytes, and its value representation."""
    tag = Tag(keyword)
    return int(tag), struct.pack("<HH", tag.group, tag.element), dictionary_VR(tag)
