"""Make surface models from a segmentation."""

from argparse import ArgumentParser, Namespace

from bosslib.cli.arguments import add_output
from bosslib.cli.case_arguments import add_case, case_files
from bosslib.cli.summaries import listed
from bosslib.progress import Progress


def add_arguments(parser: ArgumentParser) -> None:
    add_case(parser)
    add_output(parser)


def run(given: Namespace, progress: Progress) -> str:
    from bosslib.workflows.surfaces import SurfacesOptions, make_surfaces

    scan = make_surfaces(SurfacesOptions(case_files(given), given.output), progress).scan
    cut = sum(surface.cut.any() for surface in scan.surfaces.values())
    return f"Wrote {len(scan.surfaces)} surfaces to {given.output}; the scan cuts {cut}.{listed(scan.findings)}"
