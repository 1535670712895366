"""A result as a scene file, which 3D Slicer opens with everything in place."""

from dataclasses import dataclass, replace
from pathlib import Path

from bosslib.errors import InputError
from bosslib.files.atomic import replacing_output
from bosslib.files.body_file import read_body
from bosslib.files.images import read_volume
from bosslib.files.kept_scan import SCAN_FILE, read_kept_scan
from bosslib.files.model_file import read_model
from bosslib.files.scene_content import Kind, body_content
from bosslib.files.scene_file import write_scene
from bosslib.progress import Progress, silent
from bosslib.surfaces.segmentation import Case, Segmentation


@dataclass(frozen=True)
class SceneOptions:
    result: Path  # a result folder, or its body.boss
    output: Path  # a .mrb file, or the folder to write scene.mrb in
    ct: Path | None = None  # in place of the one that the result keeps
    model: Path | None = None  # in place of the shipped one


@dataclass(frozen=True)
class SceneResult:
    path: Path


def make_scene(options: SceneOptions, progress: Progress = silent) -> SceneResult:
    path = options.output if options.output.suffix.lower() == ".mrb" else options.output / "scene.mrb"
    if options.output.is_file() and path != options.output:
        raise InputError(f"{options.output} is no name for a scene. Give a folder, or a name that ends in .mrb.")
    progress(0.0, "Reading the result")
    template = read_model(options.model).template
    body = read_body(options.result, template, meshes_only=True)
    folder = options.result if options.result.is_dir() else options.result.parent
    case = read_kept_scan(folder) if (folder / SCAN_FILE).exists() else Case("", Segmentation())
    case = replace(case, name=folder.resolve().name, ct=read_volume(options.ct) if options.ct else case.ct)
    progress(0.2, "Writing the scene")
    with replacing_output(path, [options.ct, options.model]) as draft:
        write_scene(draft, body_content(Kind.REGISTERED if body.scan else Kind.ESTIMATED, template, body), case)
    progress(1.0, "Written")
    return SceneResult(path)
