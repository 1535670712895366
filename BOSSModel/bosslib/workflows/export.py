"""Exporting a body as a phantom, or for a viewer."""

from dataclasses import dataclass
from pathlib import Path

from bosslib.files.atomic import replacing_results
from bosslib.files.body_file import read_body
from bosslib.files.exports import DEFAULT_SPACING_MM, format_named
from bosslib.files.model_file import read_model
from bosslib.model.body import Body
from bosslib.phantoms.phantom import Phantom, present_meshes
from bosslib.progress import Progress, silent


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


def export(options: ExportOptions, progress: Progress = silent) -> ExportResult:
    chosen = format_named(options.format)
    progress(0.0, "Reading the body")
    template = read_model(options.model).template
    body = options.body if isinstance(options.body, Body) else read_body(options.body, template)
    phantom = Phantom(present_meshes(template, body), body.patient, options.spacing_mm)
    if options.output:
        progress(0.2, "Writing the phantom")
        with replacing_results(options.output) as draft:
            chosen.write(draft, phantom)
    progress(1.0, "Exported")
    return ExportResult(phantom, options.output)
