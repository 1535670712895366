"""Exporting a body as a phantom, or for a viewer."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bosslib.errors import InputError
from bosslib.files.atomic import replacing_output, replacing_results
from bosslib.files.body_file import BODY_FILE, read_body
from bosslib.files.exports import DEFAULT_SPACING_MM, FORMATS, format_named
from bosslib.files.model_file import read_model
from bosslib.learning.unposing import unposed
from bosslib.model.body import Body
from bosslib.model.template import Template
from bosslib.phantoms.phantom import Phantom, check_spacing
from bosslib.progress import Progress, silent

FILE_SUFFIXES = (
    ".nii",
    ".gz",
    ".nrrd",
    ".mha",
    ".mhd",
    ".dcm",
    ".vox",
    ".bin",
    ".glb",
    ".gltf",
    ".ply",
    ".stl",
    ".obj",
)
NOTABLE_ERROR = 0.02  # of a structure's volume
MOST_NAMED = 5


@dataclass(frozen=True)
class ExportOptions:
    body: Body | Path  # or a result folder, or its body.boss
    format: str = "nifti"  # a name in `files.exports.FORMATS`
    output: Path | None = None  # the folder to write, if any; for a format of one file, also that file
    spacing_mm: float = DEFAULT_SPACING_MM
    model: Path | None = None  # in place of the shipped one


@dataclass(frozen=True)
class ExportResult:
    phantom: Phantom
    path: Path | None  # what was written
    voxels: bool  # whether the format has any

    @property
    def summary(self) -> str:
        phantom, place = self.phantom, f"Wrote {self.path}: " if self.path else ""
        lacking = [name for name in phantom.template.names if name not in phantom.meshes]
        absent = f" Absent: {', '.join(lacking)}." if lacking else ""
        if not self.voxels:
            return f"{place}{len(phantom.meshes)} structures.{absent}"
        size = " x ".join(map(str, phantom.grid.shape[::-1]))
        errors = sorted(phantom.volume_errors.items(), key=lambda pair: -abs(pair[1]))
        off = [f"{name} {error:+.0%}" for name, error in errors if abs(error) > NOTABLE_ERROR]
        more = f" and {len(off) - MOST_NAMED} more" * (len(off) > MOST_NAMED)
        return (
            f"{place}{len(phantom.names)} structures in {size} voxels of {phantom.spacing_mm:g} mm, "
            f"{phantom.mass_kg:.1f} kg.{absent}"
            + f"\nVolumes that differ from their surfaces': {', '.join(off[:MOST_NAMED])}{more}."
            * bool(off)
        )


def export(options: ExportOptions, progress: Progress = silent) -> ExportResult:
    chosen = format_named(options.format)
    check_spacing(options.spacing_mm)
    path = _destination(options.output, options.format) if options.output else None
    progress(0.0, "Reading the body")
    template = read_model(options.model).template
    body = options.body if isinstance(options.body, Body) else read_body(options.body, template, meshes_only=True)
    if not body.template.startswith(template.topology):
        raise InputError("The body was made with another template. Give the model that it was made with.")
    phantom = phantom_of(template, body, options.spacing_mm)
    if chosen.voxels:
        phantom.check_size()
    if path:
        progress(0.3, "Writing the phantom")
        inputs = options.model, None if isinstance(options.body, Body) else options.body
        with (replacing_output if chosen.file else replacing_results)(path, inputs) as draft:
            chosen.write(draft, phantom)
    progress(1.0, "Exported")
    return ExportResult(phantom, path, chosen.voxels)


def phantom_of(template: Template, body: Body, spacing_mm: float) -> Phantom:
    return Phantom(template, body, partial(unposed, template, body), spacing_mm)


def _destination(output: Path, name: str) -> Path:
    """The file or the folder that the format's writer is given."""
    chosen = FORMATS[name]
    if not output.is_dir() and output.name.lower().endswith(FILE_SUFFIXES):
        if output.name.endswith(chosen.suffixes):
            return output
        files = f", or a name that ends in {' or '.join(chosen.suffixes)}" * bool(chosen.suffixes)
        raise InputError(f"{output} is no name for the format {name}. Give a folder{files}.")
    if not chosen.file and (output / BODY_FILE).exists():
        raise InputError(f"{output} holds a body, which the export would replace. Give another folder.")
    return output / chosen.file
