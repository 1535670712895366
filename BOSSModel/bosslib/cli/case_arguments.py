"""The arguments that name a scan and say how to read it."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from bosslib.surfaces.corrections import FLIPS, MM_PER_UNIT, Corrections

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
    add_corrections(parser)


def add_corrections(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("corrections", "For files that misplace the body. A refusal says which to give.")
    group.add_argument("--mesh-frame", type=str.upper, choices=("LPS", "RAS"), help="of mesh files that do not say")
    group.add_argument("--flip", choices=FLIPS, help="undo a header that mirrors the anatomy this way")
    group.add_argument(
        "--voxel-size", type=float, nargs=3, metavar=("I", "J", "K"), help="in mm, in place of the header's"
    )
    group.add_argument("--unit", choices=MM_PER_UNIT, default="mm", help="of the coordinates in the files")
    group.add_argument("--swap-sides", action="store_true", help="every label says left for right")
    group.add_argument("--situs-inversus", action="store_true", help="the patient's organs really are mirrored")


def corrections_of(given: Namespace) -> Corrections:
    voxel_size = tuple(given.voxel_size) if given.voxel_size else None
    return Corrections(given.mesh_frame, given.flip, voxel_size, given.unit, given.swap_sides, given.situs_inversus)


def case_files(given: Namespace) -> CaseFiles:
    from bosslib.files.cases import CaseFiles

    landmarks = getattr(given, "landmarks", None)
    return CaseFiles(given.segmentation, given.ct, given.labels, landmarks, corrections_of(given))
