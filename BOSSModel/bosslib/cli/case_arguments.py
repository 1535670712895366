"""The arguments that name a scan and say how to read it."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from bosslib.surfaces.corrections import Corrections

if TYPE_CHECKING:
    from bosslib.files.cases import CaseFiles

SEGMENTATION_HELP = "a label map, a folder of masks or of meshes, or a case folder"


def add_case(parser: ArgumentParser) -> None:
    parser.add_argument("segmentation", type=Path, metavar="SEG", help=SEGMENTATION_HELP)
    add_scan(parser)


def add_scan(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--ct", type=Path, help="the CT (an image file or a DICOM folder), for the skin and the overlay"
    )
    parser.add_argument("--labels", metavar="NAME_OR_FILE", help="the label table, if SEG does not name its labels")
    parser.add_argument("--mesh-frame", type=str.upper, choices=("LPS", "RAS"), help="of mesh files that do not say")


def case_files(given: Namespace) -> CaseFiles:
    from bosslib.files.cases import CaseFiles

    corrections = Corrections(given.mesh_frame)
    return CaseFiles(given.segmentation, given.ct, given.labels, getattr(given, "landmarks", None), corrections)
