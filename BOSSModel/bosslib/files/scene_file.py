"""A Slicer scene bundle (.mrb), written without Slicer: a zip of one MRML file and the files of its nodes.

It holds the same nodes as the modules make, so they can go on from it.
"""

import csv
import zipfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import numpy as np
from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

from bosslib.files import scene_content as names
from bosslib.files.exports.seg_nrrd import write_segmentation
from bosslib.files.itk_images import write_with_itk
from bosslib.files.scene_content import Content, Kind, Part, Table, colour_of, layers_of
from bosslib.geometry.arrays import Floats
from bosslib.geometry.transforms import affine
from bosslib.geometry.volume import Volume
from bosslib.surfaces.segmentation import Case

SLICES = {  # each view's orientation, its colour, and its axes as columns
    "Red": ("Axial", "0.952941 0.290196 0.2", [[-1, 0, 0], [0, 1, 0], [0, 0, 1]]),
    "Green": ("Coronal", "0.431373 0.690196 0.294118", [[-1, 0, 0], [0, 0, 1], [0, 1, 0]]),
    "Yellow": ("Sagittal", "0.929412 0.835294 0.298039", [[0, 0, -1], [-1, 0, 0], [0, 1, 0]]),
}
CLASSES = {"Volume": "ScalarVolume", "VolumeDisplay": "ScalarVolumeDisplay"}  # where a tag is not its class's name
MODULES = {Kind.REGISTERED: "BOSSRegistration", Kind.ESTIMATED: "BOSSEstimator"}


def write_scene(path: Path, content: Content, case: Case) -> None:
    """The case may have a CT, masks, both or neither."""
    with TemporaryDirectory(dir=path.parent) as scratch:
        scene = _Scene(Path(scratch))
        ct = scene.ct(f"{case.name} CT", case.ct) if case.ct else ""
        segmentation = scene.segmentation(case, ct) if case.segmentation.masks else ""
        scene.result(content, case.name, segmentation or ct)
        # The keys under which the panels keep their selectors.
        scene.singleton("ScriptedModule", MODULES[content.kind], {"ScanSegmentation": segmentation, "ScanCt": ct})
        skin = content.parts["skin"]
        scanned = np.concatenate(
            [part.mesh.points[part.point_values["residual"] >= 0] for part in content.parts.values()]
        )
        scene.views(skin.mesh.points, scanned if len(scanned) else skin.mesh.points, ct)
        ElementTree.indent(scene.root)
        ElementTree.ElementTree(scene.root).write(Path(scratch, "scene.mrml"), "UTF-8", xml_declaration=True)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle:
            for file in sorted(Path(scratch).iterdir()):
                bundle.write(file, f"scene/{file.name}")


class _Scene:
    """Each method that adds a node returns its ID. No file is named after the user's text."""

    def __init__(self, folder: Path) -> None:
        self.root = ElementTree.Element("MRML", version="Slicer 5.12.0 0")
        self._folder, self._counts = folder, Counter[str]()
        hierarchy = ElementTree.SubElement(
            self.root, "SubjectHierarchy", id="vtkMRMLSubjectHierarchyNode1", attributes="SubjectHierarchyVersion:2"
        )
        self._top = self._item(hierarchy, name="Scene", attributes="Level^Scene|")

    def ct(self, name: str, ct: Volume) -> str:
        write_with_itk(self._folder / "ct.nrrd", ct, compress=False)
        window, level = names.WINDOW_HU
        grey = "vtkMRMLColorTableNodeGrey"
        display = self._node("VolumeDisplay", window=window, level=level, autoWindowLevel=0, colorNodeID=grey)
        storage = self._node("VolumeArchetypeStorage", fileName="ct.nrrd")
        return self._data(self._top, "Volume", name, {"display": display, "storage": storage})

    def segmentation(self, case: Case, ct: str) -> str:
        """Hidden, as the models show the same."""
        layers = layers_of(case.segmentation)
        if empty := case.segmentation.empty:
            volume, labels = layers[-1]
            layers[-1] = names.Layer(volume, {**labels, **dict(enumerate(empty, len(labels) + 1))})
        write_segmentation(self._folder / "labels.seg.nrrd", layers)
        references = {
            "display": self._node("SegmentationDisplay", visibility="false"),
            "storage": self._node("SegmentationStorage", fileName="labels.seg.nrrd"),
            "referenceImageGeometryRef": ct,
        }
        return self._data(self._top, "Segmentation", case.name, references)

    def result(self, content: Content, name: str, source: str) -> None:
        item, title = self._item(self._top, attributes="Level^Folder|", expanded="false"), f"{name}: {content.kind}"
        (self._folder / "body.txt").write_text(content.body, encoding="ascii")
        body = self._data(item, "Text", "BOSS body data", {"storage": self._node("TextStorage", fileName="body.txt")})
        references = {
            names.MODEL_ROLE: " ".join(self._model(item, *each, content.kind) for each in content.parts.items()),
            names.TABLE_ROLE: " ".join(self._table(item, *each, title) for each in content.tables.items()),
            names.BODY_ROLE: body,
            names.SOURCE_ROLE: source,
        }
        tags = {names.KIND_ATTRIBUTE: content.kind, "SubjectHierarchy.Folder": "1"}
        item.set("dataNode", self._node("FolderDisplay", references, tags, name=title, hideFromEditors="false"))

    def views(self, body: Floats, scanned: Floats, ct: str) -> None:
        """The slices go through the middle of the (n, 3) scanned points, and the camera faces the whole body."""
        (centre, size), (middle, length) = _box(scanned), _box(body)
        presets: dict[str, Any] = {
            f"orientationMatrix{orientation}": _numbers(axes) for orientation, _, axes in SLICES.values()
        }
        for name, (orientation, colour, axes) in SLICES.items():
            width = 1.1 * (size @ np.abs(axes))[:2].max()
            self.singleton(
                "Slice",
                name,
                layoutName=name,
                layoutLabel=name[0],
                layoutColor=colour,
                dimensions="512 512 1",
                fieldOfView=_numbers([width, width, 1]),
                **presets,
                sliceToRAS=_numbers(affine(np.array(axes), centre)),
                defaultOrientation=orientation,
                orientationReference=orientation,
            )
            self.singleton("SliceComposite", name, {"backgroundVolume": ct}, layoutName=name)
        front = middle + np.array([0, 2.1 * length.max(), 0])
        self.singleton("Camera", "1", position=_numbers(front), focalPoint=_numbers(middle), viewUp="0 0 1")

    def singleton(self, tag: str, name: str, references: Mapping[str, str] | None = None, **fields: Any) -> None:
        """It takes the place of the application's own node."""
        self._node(tag, references, id=f"vtkMRML{tag}Node{name}", name=name, singletonTag=name, **fields)

    def _model(self, parent: Any, name: str, part: Part, kind: Kind) -> str:
        writer = vtkXMLPolyDataWriter()
        writer.SetInputData(part.polydata())
        writer.SetCompressorTypeToNone()
        writer.EncodeAppendedDataOff()
        writer.SetFileName(str(self._folder / f"{name}.vtp"))
        if not writer.Write():
            raise OSError(f"The model of {name} could not be written")
        display = self._node(
            "ModelDisplay",
            color=_numbers(colour_of(name)),
            opacity=names.SKIN_OPACITY if name == "skin" else 1,
            visibility=str(part.status != "absent").lower(),
            visibility2D="true",
            sliceIntersectionThickness=2,
        )
        storage = self._node("ModelStorage", fileName=f"{name}.vtp", coordinateSystem="RAS")
        tags = {names.STRUCTURE_ATTRIBUTE: name, names.STATUS_ATTRIBUTE: part.status}
        return self._data(parent, "Model", f"{name} ({kind})", {"display": display, "storage": storage}, tags)

    def _table(self, parent: Any, title: str, table: Table, folder: str) -> str:
        types = ["string" if isinstance(cell, str) else "double" for cell in (table.rows or [table.columns])[0]]
        rows = [[cell if isinstance(cell, str) else round(float(cell), 3) for cell in row] for row in table.rows]
        _write_tabbed(self._folder / f"{title}.tsv", [table.columns, *rows])
        _write_tabbed(
            self._folder / f"{title}.schema.tsv", [("columnName", "type"), *zip(table.columns, types, strict=True)]
        )
        storage, tags = self._node("TableStorage", fileName=f"{title}.tsv"), {names.TITLE_ATTRIBUTE: title}
        return self._data(
            parent, "Table", f"{title} ({folder})", {"storage": storage}, tags, useColumnTitleAsColumnHeader="true"
        )

    def _data(self, parent: Any, tag: str, name: str, *links: Mapping[str, str], **fields: Any) -> str:
        """A node with its item in the Data module."""
        made = self._node(tag, *links, name=name, **fields)
        self._item(parent, dataNode=made)
        return made

    def _node(
        self,
        tag: str,
        references: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
        **fields: Any,
    ) -> str:
        self._counts[tag] += 1
        element = ElementTree.SubElement(self.root, tag, id=f"vtkMRML{CLASSES.get(tag, tag)}Node{self._counts[tag]}")
        for key, pairs in {"references": references, "attributes": tags}.items():
            if text := ";".join(f"{name}:{value}" for name, value in (pairs or {}).items() if value):
                element.set(key, text)
        element.attrib |= {key: str(value) for key, value in fields.items()}
        return element.attrib["id"]

    def _item(self, parent: Any, **fields: str) -> Any:
        self._counts["item"] += 1
        own = {"id": str(self._counts["item"]), "parent": parent.get("id") if parent.tag.endswith("Item") else "0"}
        return ElementTree.SubElement(parent, "SubjectHierarchyItem", own | fields)


def _box(points: Floats) -> tuple[Floats, Floats]:
    """The (3,) centre and size."""
    low, high = points.min(axis=0), points.max(axis=0)
    return (low + high) / 2, high - low


def _numbers(values: Any) -> str:
    return " ".join(f"{value:.6g}" for value in np.ravel(values))


def _write_tabbed(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)
