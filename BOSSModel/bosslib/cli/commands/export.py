"""Export a body as a dose phantom, a synthetic CT, a segmentation or surfaces, or complete its scan."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from bosslib.cli.phantom_arguments import add_format, spacing_of
from bosslib.errors import InputError
from bosslib.progress import Progress


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("body", type=Path, metavar="OUT", help="a result of register, fit, estimate or sample")
    add_format(
        parser,
        completed="the scan, extended to the whole body on its own grid",
        scene="a .mrb file for 3D Slicer, with the scan",
    )
    parser.add_argument("--ct", type=Path, help="for completed and scene: the CT, if OUT was made without it")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="PATH", required=True, help="the folder to write, or a format's one file"
    )


def run(given: Namespace, progress: Progress) -> str:
    if given.format == "completed":
        from bosslib.workflows.complete import CompleteOptions, complete

        wanted = CompleteOptions(
            given.body, ct=given.ct, output=given.output, spacing_mm=given.spacing, model=given.model
        )
        return f"Wrote {given.output}. {complete(wanted, progress).summary}"
    if given.format == "scene":
        from bosslib.workflows.scene import SceneOptions, make_scene

        if given.spacing is not None:
            raise InputError("The format scene keeps the scan's voxels. Leave out --spacing.")
        path = make_scene(SceneOptions(given.body, given.output, given.ct, given.model), progress).path
        return f"Wrote {path}. Drag it onto 3D Slicer."
    if given.ct:
        raise InputError(f"The format {given.format} is made from the body alone. Leave out --ct.")

    from bosslib.workflows.export import ExportOptions, export

    options = ExportOptions(given.body, given.format, given.output, spacing_of(given), given.model)
    return export(options, progress).summary
