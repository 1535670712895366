"""The `.boss` container: a zip of NumPy arrays and one JSON header. Reading one executes nothing."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bosslib.errors import InputError

FORMAT_VERSION = 1
Arrays = Mapping[str, np.ndarray]


def write_archive(path: Path, kind: str, header: Mapping[str, Any], arrays: Arrays, compress: bool) -> None:
    text = json.dumps({"kind": kind, "version": FORMAT_VERSION, **header})
    entries: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    with path.open("wb") as file:
        (np.savez_compressed if compress else np.savez)(file, **entries)


@contextmanager
def opened_archive(path: Path, kind: str) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """The header and the arrays. Whatever is missing or malformed within the block is reported as damage."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Give a BOSS {kind} file.")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["kind"] != kind:
                raise InputError(f"{path} holds a {header['kind']}, not a {kind}. Give a BOSS {kind} file.")
            if header["version"] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer BOSS. Update BOSS to open it.")
            yield header, arrays
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged or is no BOSS {kind} file ({error}). Make or copy it again.") from error
