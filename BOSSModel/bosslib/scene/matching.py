"""Which structure each segment or model is taken for, and the user's corrections to that.

A source is a vtkMRMLSegmentationNode, or a vtkMRMLModelNode that stands for all the models in its folder.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import slicer
import slicer.util
from vtkmodules.vtkCommonCore import reference

from bosslib.anatomy.labels import EXTRA_BONES, REGIONS, meaning_of
from bosslib.anatomy.structures import STRUCTURES
from bosslib.anatomy.terminology import CHOICE_TAG, LEFT_OUT, Codes, coded_label, segment_label
from bosslib.errors import InputError
from bosslib.files.folders import labels_of
from bosslib.files.images import is_image, open_image
from bosslib.files.label_tables import find_label_names
from bosslib.files.scene_content import STRUCTURE_ATTRIBUTE

CHOICES = sorted({*REGIONS, *EXTRA_BONES, *(part for each in STRUCTURES.values() for part in each.parts)})
_NUMBERED = re.compile(r"Segment_(\d+)")  # as Slicer names the values of a bare label map


class Match(NamedTuple):
    key: str  # the segment's ID, or the model node's
    name: str
    label: str  # what it goes by in the case
    by: str  # choice, terminology, ID or name; empty if BOSS does not know it

    @property
    def structure(self) -> str:
        """Empty for what is not used."""
        meaning = meaning_of(self.label)
        return "" if meaning is None else f"{meaning.region} (part)" if meaning.part else meaning.region


def is_segmentation(source: Any) -> bool:
    return bool(source.IsA("vtkMRMLSegmentationNode"))


def tag_of(segment: Any, name: str) -> str:
    text: Any = reference("")
    return str(text.get()) if segment.GetTag(name, text) else ""


def models_beside(model: Any) -> list[Any]:
    """The model nodes in its folder of the Data module, itself included."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()

    def folder_of(node: Any) -> int:
        item = hierarchy.GetItemByDataNode(node)
        return hierarchy.GetItemParent(item) if item else hierarchy.GetSceneItemID()

    nodes, folder = slicer.util.getNodesByClass("vtkMRMLModelNode"), folder_of(model)
    return [node for node in nodes if not node.GetHideFromEditors() and folder_of(node) == folder]


def matches(source: Any) -> list[Match]:
    if not is_segmentation(source):
        models = models_beside(source)
        files = [Path(f"{(node.GetName() or '').replace('/', ' ')}.ply") for node in models]
        bare = labels_of(files)  # without what exporters put around the names
        return [
            _match(node.GetID(), "", node.GetAttribute(STRUCTURE_ATTRIBUTE), bare[file], node.GetAttribute(CHOICE_TAG))
            for node, file in zip(models, files, strict=True)
        ]
    segments = {key: source.GetSegmentation().GetSegment(key) for key in source.GetSegmentation().GetSegmentIDs()}
    return [
        _match(key, each.GetTerminology(), key, each.GetName(), tag_of(each, CHOICE_TAG))
        for key, each in segments.items()
    ]


def take_for(source: Any, key: str, label: str | None) -> None:
    """Take a segment or model for a structure, or for `LEFT_OUT`. With None, BOSS decides again."""
    if label not in (None, LEFT_OUT) and not meaning_of(label or ""):
        raise InputError(f"BOSS has no structure called {label}. Give a name such as liver or vertebrae_L1.")
    if not is_segmentation(source):
        slicer.mrmlScene.GetNodeByID(key).SetAttribute(CHOICE_TAG, label)
    elif (segment := source.GetSegmentation().GetSegment(key)) is None:
        raise InputError(f"{source.GetName()} has no segment with the ID {key}. Give the ID of one.")
    elif label:
        segment.SetTag(CHOICE_TAG, label)
    else:
        segment.RemoveTag(CHOICE_TAG)


def numbered_segments(source: Any) -> dict[str, int]:
    """The values that a bare label map had, by segment ID."""
    keys = source.GetSegmentation().GetSegmentIDs() if is_segmentation(source) else ()
    return {key: int(found[1]) for key in keys if (found := _NUMBERED.fullmatch(key))}


def name_by_table(source: Any, names: Mapping[int, str]) -> None:
    """Rename the segments of a bare label map to what a label table calls their values."""
    image = open_image(path) if (path := _label_map_of(source)) else None
    if image and image.dtype.kind == "f" and any((np.trunc(slab) < np.rint(slab)).any() for _, slab in image.slabs()):
        raise InputError(
            f"{path} stores its labels as fractions, which Slicer has rounded down into other labels. "
            "Load it under Load from files instead."
        )
    for key, value in numbered_segments(source).items():
        take_for(source, key, None)
        source.GetSegmentation().GetSegment(key).SetName(names.get(value, key))


def name_by_own_file(source: Any) -> None:
    """Slicer takes no notice of a table in a label map's header, or beside it."""
    unnamed = numbered_segments(source) and not any(each.by for each in matches(source))
    if unnamed and (path := _label_map_of(source)) and (names := find_label_names(path, None)):
        name_by_table(source, names)


def _label_map_of(source: Any) -> Path | None:
    storage = source.GetStorageNode()
    path = Path((storage and storage.GetFileName()) or "")
    return path if is_image(path) and not path.name.endswith(".seg.nrrd") and path.is_file() else None


def _match(key: str, terminology: str, identifier: str | None, name: str | None, choice: str | None) -> Match:
    name, codes = name or "", Codes.of_tag(terminology)
    if choice:
        return Match(key, name, f"{name} ({LEFT_OUT})" if choice == LEFT_OUT else choice, "choice")
    label = segment_label(codes, [identifier or "", name])
    by = "terminology" if coded_label(codes) else "ID" if label == identifier else "name"
    return Match(key, name, label, by if meaning_of(label) else "")
