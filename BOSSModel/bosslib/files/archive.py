"""The `.boss` container: a zip of NumPy arrays and one JSON header. Reading one executes nothing."""

import json
import math
import os
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np

from bosslib.errors import InputError

FORMAT_VERSION = 1
MOST_BYTES = 128 * 2**20  # of all the arrays of a file, inflated
MOST_SCAN_BYTES = 16 * 2**30  # the same for a file that holds a CT
MOST_TEXT_BYTES = 2**20  # of the header, and of the zip's directory
BLOCK_BYTES = 2**18
LARGEST = 1e6  # no length in mm, angle or count of bodies comes near it
END_RECORDS = struct.Struct("<40xQ8x 4s16x 4s8xI6x")  # zip64's, its locator, and the plain one
DAMAGE = (
    *(ArithmeticError, AttributeError, EOFError, LookupError, OSError, RuntimeError, SyntaxError, TypeError),
    *(ValueError, struct.error, tokenize.TokenError, zipfile.BadZipFile, zlib.error),
)
Shape = Sequence[int | range | None]  # None is any length
Value = TypeVar("Value")


def write_archive(
    path: Path, kind: str, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray], compress: bool
) -> None:
    text = json.dumps({"kind": kind, "version": FORMAT_VERSION, **header})
    entries: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    with path.open("wb") as file:
        (np.savez_compressed if compress else np.savez)(file, **entries)


class Arrays:
    """The arrays of an open archive. Each is read when it is asked for."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def __contains__(self, name: str) -> bool:
        return f"{name}.npy" in self._archive.namelist()

    def __getitem__(self, name: str) -> np.ndarray:
        return self.shaped(name, "biuf", None)

    def checked(self, name: str, kinds: str, shape: Shape, low: float = -LARGEST, high: float = LARGEST) -> np.ndarray:
        """As `shaped`, with all values in this range, and so none NaN."""
        return within(name, self.shaped(name, kinds, shape), low, high)

    def shaped(self, name: str, kinds: str, expected: Shape | None) -> np.ndarray:
        """Of one of these numpy kinds, such as `iu`. Type and shape are checked before memory is taken."""
        entry = self._archive.getinfo(f"{name}.npy")
        require(entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), f"{name} is packed otherwise")
        with self._archive.open(entry) as file:
            require(np.lib.format.read_magic(file) == (1, 0), f"{name} is no plain array")
            shape, by_columns, dtype = np.lib.format.read_array_header_1_0(file)
            size = math.prod(shape) * dtype.itemsize
            require(dtype.kind in kinds and dtype.itemsize <= 8 and dtype.isnative, f"{name} is of type {dtype}")
            require(expected is None or _fits(shape, expected), f"{name} has the shape {shape}")
            require(size == entry.file_size - file.tell(), f"{name} has another size than it claims")
            content = np.empty(size, np.uint8)
            for start in range(0, size, BLOCK_BYTES):
                block = content[start : start + BLOCK_BYTES]
                require(file.readinto(block) == len(block), f"{name} is cut short")  # type: ignore[attr-defined]
            return content.view(dtype).reshape(shape, order="F" if by_columns else "C")

    @property
    def digest(self) -> str:
        """Of the content, from the zip's own checksums."""
        return "".join(f"{entry.CRC:08x}" for entry in self._archive.infolist())


def _fits(shape: Sequence[int], expected: Shape) -> bool:
    return len(shape) == len(expected) and all(
        own in allowed if isinstance(allowed, range) else allowed in (None, own)
        for own, allowed in zip(shape, expected, strict=True)
    )


def require(holds: object, otherwise: str) -> None:
    """Within `opened_archive`, which reports the damage."""
    if not holds:
        raise ValueError(otherwise)


def within(name: str, array: np.ndarray, low: float = -LARGEST, high: float = LARGEST) -> np.ndarray:
    require(not array.size or low <= array.min().item() <= array.max().item() <= high, f"{name} is out of range")
    return array


def typed(name: str, value: object, kind: type[Value]) -> Value:
    """A value of the header."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} is no {kind.__name__}")
    return value


def amount(name: str, value: Any) -> Any:
    """A number of the header that cannot be negative."""
    require(type(value) in (int, float) and 0 <= value <= LARGEST, f"{name} is out of range")
    return value


@contextmanager
def opened_archive(path: Path, kind: str) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """The header and the arrays. Whatever is missing or malformed within the block is reported as damage."""
    if not path.is_file():
        raise InputError(f"{path} {'is no file' if path.exists() else 'does not exist'}. Give a BOSS {kind} file.")
    with path.open("rb") as file:
        try:
            _check_directory(file)
            with zipfile.ZipFile(file) as archive:
                size = sum(entry.file_size for entry in archive.infolist())
                if size > (limit := MOST_SCAN_BYTES if kind == "scan" else MOST_BYTES):
                    raise InputError(
                        f"{path} would take {size / 2**20:,.0f} MiB, and the limit is {limit // 2**20:,} MiB. "
                        f"Give a {kind} file that BOSS wrote."
                    )
                require(archive.getinfo("header.npy").file_size <= MOST_TEXT_BYTES, "its header is too long")
                arrays = Arrays(archive)
                yield _checked_header(path, kind, json.loads(arrays["header"].tobytes())), arrays
        except DAMAGE as error:
            cause = f"{type(error).__name__}: {error}" if isinstance(error, LookupError) else str(error)
            raise InputError(
                f"{path} is damaged or is no BOSS {kind} file ({cause:.200}). Make or copy it again."
            ) from error


def _check_directory(file: BinaryIO) -> None:
    """`zipfile` reads the whole directory at once, however long the records at the end of the file say it is."""
    require(file.seek(0, os.SEEK_END) >= END_RECORDS.size, "it is too short")
    file.seek(-END_RECORDS.size, os.SEEK_END)
    zip64_bytes, zip64_mark, end_mark, plain_bytes = END_RECORDS.unpack(file.read())
    require(end_mark == b"PK\5\6", "it does not end as a zip file does")
    require(max(plain_bytes, zip64_bytes * (zip64_mark == b"PK\6\7")) <= MOST_TEXT_BYTES, "it has too many parts")


def _checked_header(path: Path, kind: str, header: dict[str, Any]) -> dict[str, Any]:
    if header["kind"] != kind:
        require(header["kind"].isidentifier(), "it is of no known kind")
        raise InputError(f"{path} holds a {header['kind']:.20}, not a {kind}. Give a BOSS {kind} file.")
    require(type(header["version"]) is int and header["version"] >= 1, "it has no version")
    if header["version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer BOSS. Update BOSS to open it.")
    return header
