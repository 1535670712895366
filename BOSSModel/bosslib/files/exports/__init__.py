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
    file: str = ""  # its usual name, if it is one file and not a folder
    suffixes: tuple[str, ...] = ()  # that such a file may have
    voxels: bool = True  # whether a spacing applies

    def write(self, path: Path, phantom: Phantom) -> None:
        import_module(f"{__name__}.{self.module}").write(path, phantom)


FORMATS = {
    "nifti": Format("nifti", "a label map with its label table", "labels.nii.gz", (".nii.gz", ".nii")),
    "seg.nrrd": Format("seg_nrrd", "a 3D Slicer segmentation", "phantom.seg.nrrd", (".nrrd",)),
    "hu": Format("hu", "a synthetic CT", "ct.nii.gz", (".nii.gz", ".nii", ".nrrd", ".mha")),
    "dicom": Format("dicom", "a synthetic CT series with its SEG and RTSTRUCT"),
    "gate": Format("gate", "an image and materials for GATE 9 and 10"),
    "topas": Format("topas", "an image cube and parameters for TOPAS"),
    "mcgpu": Format("mcgpu", "penEasy voxels and a material list for MC-GPU"),
    "glb": Format("glb", "coloured surfaces for 3D viewers", "body.glb", (".glb",), voxels=False),
    "meshes": Format("ply", "a PLY file for each structure", voxels=False),
}


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise InputError(f"There is no format {name!r}. Give one of {', '.join(FORMATS)}.")
    return FORMATS[name]
