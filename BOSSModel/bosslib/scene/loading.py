"""Scans into the scene, through Slicer's own readers."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import slicer

from bosslib.errors import InputError
from bosslib.files.images import is_nifti
from bosslib.files.label_tables import label_names
from bosslib.workflows.demo import write_synthetic_case


def load_ct(path: Path, name: str) -> Any:
    node = slicer.modules.volumes.logic().AddArchetypeVolume(str(path), name, 0) if path.is_file() else None
    if node is None:
        raise InputError(f"{path} cannot be read as a volume. Give a NIfTI or NRRD file.")
    return node


def load_segmentation(path: Path, name: str, labels: str | None = None) -> Any:
    """A .seg.nrrd, or a label map whose values are named as for `boss register --labels`."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Give a .seg.nrrd file or a label map.")
    names = label_names(path, labels) if labels or is_nifti(path) else {}
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(path), True, name)
    if node is None:
        raise InputError(f"{path} cannot be read as a segmentation. Give a .seg.nrrd file or a label map.")
    segments = node.GetSegmentation()
    for segment in map(segments.GetSegment, segments.GetSegmentIDs()):
        segment.SetName(names.pop(segment.GetLabelValue(), segment.GetName()))
    names.pop(0, None)
    for label in names.values():  # an empty segment says that the structure was looked for
        segments.AddEmptySegment("", label)
    return node


def load_synthetic_scan() -> tuple[Any, Any]:
    """The segmentation node and the CT node of the demo's synthetic torso."""
    with TemporaryDirectory() as scratch:
        case = Path(scratch, "case")
        write_synthetic_case(case)
        segmentation = load_segmentation(case / "labels.nii.gz", "Synthetic labels")
        return segmentation, load_ct(case / "ct.nii.gz", "Synthetic CT")
