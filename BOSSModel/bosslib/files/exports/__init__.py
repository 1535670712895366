"""The formats that a body can be exported in. Each is a module here with `write(path, phantom)`, and a row below."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bosslib.errors import InputError

if TYPE_CHECKING:
    from bosslib.phantoms.phantom import Phantom

DEFAULT_SPACING_MM = 2.0


class Format(NamedTuple):
    module: str
    description: str
    voxels: bool = True  # whether a spacing applies
    file: str = ""  # if it is one file: the name that it gets in a folder. `write` is given that file, not the folder

    def write(self, folder: Path, phantom: Phantom) -> None:
        import_module(f"{__name__}.{self.module}").write(folder / self.file, phantom)


FORMATS = {
    "nifti": Format("nifti", "a label map with its label table"),
    "meshes": Format("ply", "a PLY file for each structure", voxels=False),
}


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise InputError(f"There is no format {name!r}. Give one of {', '.join(FORMATS)}.")
    return FORMATS[name]
