"""Reading a case from the scene. Only what is quick is done here; see `snapshots`."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import slicer.util
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform, vtkTransform

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.patient import Statement, Statements
from bosslib.errors import InputError
from bosslib.files.meshes import is_mesh
from bosslib.files.patients import stated_in_dicom
from bosslib.files.scene_content import Layer
from bosslib.geometry.arrays import Floats
from bosslib.geometry.mesh import Mesh, joined
from bosslib.geometry.polydata import from_polydata
from bosslib.geometry.transforms import transformed
from bosslib.geometry.volume import Grid, Volume
from bosslib.progress import Progress, silent
from bosslib.scene.matching import (
    Match,
    is_segmentation,
    matches,
    models_beside,
    name_by_own_file,
    numbered_segments,
    tag_of,
)
from bosslib.scene.snapshots import AIR_HU, Snapshot, Warp, spanning
from bosslib.surfaces.corrections import Corrections
from bosslib.surfaces.segmentation import Case, Segmentation

CT_CLASS, SEGMENTATION_CLASS = "vtkMRMLScalarVolumeNode", "vtkMRMLSegmentationNode"
LABELMAP = slicer.vtkSegmentationConverter.GetBinaryLabelmapRepresentationName()
REFERENCE_GEOMETRY = slicer.vtkSegmentationConverter.GetReferenceImageGeometryParameterName()
# What BOSS's own readers found, and a node has no place for. Each holds JSON.
STATED_ATTRIBUTE, FINDINGS_ATTRIBUTE, EXTENT_TAG = "BOSS.Stated", "BOSS.Findings", "BOSS.Extent"
WARP_SPACING_MM = 5.0


@dataclass(frozen=True)
class Inputs:
    """The nodes of one case."""

    source: Any  # a vtkMRMLSegmentationNode, or a vtkMRMLModelNode that stands for all those in its folder
    ct: Any = None  # a vtkMRMLScalarVolumeNode in HU
    landmarks: Any = None  # a vtkMRMLMarkupsFiducialNode
    corrections: Corrections | None = None

    @property
    def owner(self) -> Any:
        """The node that results belong to."""
        if self.source is None:
            return self.ct
        return self.source if is_segmentation(self.source) else models_beside(self.source)[0]

    @property
    def stated(self) -> Statements:
        return {**stated_of(self.ct), **stated_of(self.source)}

    def snapshot(self, progress: Progress = silent, bare_ct: bool = False) -> Snapshot:
        """It shares the nodes' voxels. With `bare_ct`, a CT alone will do."""
        if self.source is None and not bare_ct:
            raise InputError("No segmentation is chosen. Load one, and choose it.")
        ct, ct_warp = _ct(self.ct, progress) if self.ct else (None, None)
        landmarks = _landmarks(self.landmarks) if self.landmarks else {}
        case = Case(self.owner.GetName(), Segmentation(), ct, self.stated, landmarks, self.corrections or Corrections())
        taken = partial(Snapshot, ct_warp=ct_warp, ct_name=self.ct.GetName() if self.ct else "")
        if self.source is None:
            return taken(case)
        name_by_own_file(self.source)
        found = matches(self.source)
        if not any(each.structure for each in found) and numbered_segments(self.source):
            raise InputError(
                f"The segments of {case.name} are only numbered, and each segmenter numbers them differently. "
                "Choose the label table of yours under Structures."
            )
        labels = tuple(dict.fromkeys(each.label for each in found))
        noted = json.loads(self.source.GetAttribute(FINDINGS_ATTRIBUTE) or "[]")
        findings = tuple(Finding(code, tuple(names), *rest) for code, names, *rest in noted)
        if is_segmentation(self.source) and self.source.GetSegmentation().GetSourceRepresentationName() == LABELMAP:
            case = replace(case, segmentation=Segmentation(empty=labels, findings=findings))
            return taken(case, *_layers(self.source, found, progress), extents=_extents(self.source, found))
        meshes = _meshes(self.source, found, progress)
        empty = tuple(label for label in labels if label not in meshes)
        case = replace(case, segmentation=Segmentation(meshes=meshes, empty=empty, findings=findings))
        return taken(case, mesh_files={} if is_segmentation(self.source) else _read_as_lps(found))


def ct_of(source: Any) -> Any:
    """The CT that a segmentation was made from, or else the scene's only one, if it has no other segmentation."""
    if source is None or not is_segmentation(source):
        return None
    volumes = [source.GetNodeReference(source.GetReferenceImageGeometryReferenceRole())]
    if volumes == [None] and slicer.mrmlScene.GetNumberOfNodesByClass(SEGMENTATION_CLASS) == 1:
        volumes = slicer.util.getNodesByClass(CT_CLASS)
    images = [node for node in volumes if node and node.GetClassName() == CT_CLASS and node.GetImageData()]
    cts = [node for node in images if node.GetImageData().GetScalarRange()[0] < AIR_HU / 2]  # an MR has no such air
    return cts[0] if len(cts) == 1 else None


def stated_of(node: Any) -> Statements:
    """What a node's files say of its patient: those that BOSS loaded it from, or those of Slicer's DICOM database."""
    if node is None:
        return {}
    if text := node.GetAttribute(STATED_ATTRIBUTE):
        return {fact: Statement(*each) for fact, each in json.loads(text).items()}
    instances, storage = (node.GetAttribute("DICOM.instanceUIDs") or "").split(), node.GetStorageNode()
    if instances and (database := getattr(slicer, "dicomDatabase", None)):
        path = Path(database.fileForInstance(instances[0]))
    elif storage and (storage.GetFileName() or "").lower().endswith(".dcm"):
        path = Path(storage.GetFileName())
    else:
        return {}
    return stated_in_dicom(path) if path.is_file() else {}


def world_matrix(node: Any) -> Floats | None:
    """(4, 4) from a node's own coordinates to the world's; None under a non-linear transform."""
    linear = vtkTransform()
    is_linear = slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(
        _between(node.GetParentTransformNode(), None), linear
    )
    return slicer.util.arrayFromVTKMatrix(linear.GetMatrix()) if is_linear else None


def in_world(points: Floats, node: Any) -> Floats:
    """(n, 3) points of a node's own."""
    return _moved(points, _between(node.GetParentTransformNode(), None))


def _landmarks(node: Any) -> dict[str, Floats]:
    """(3,) RAS mm in the world, by label, for the points that have been placed."""
    points = slicer.util.arrayFromMarkupsControlPoints(node, world=True)
    placed = [
        index for index in range(len(points)) if node.GetNthControlPointPositionStatus(index) == node.PositionDefined
    ]
    landmarks = {node.GetNthControlPointLabel(index): points[index] for index in placed}
    if len(landmarks) < len(placed):
        raise InputError(f"{node.GetName()} has two points of the same name. Rename or delete one.")
    return landmarks


def _ct(node: Any, progress: Progress) -> tuple[Volume, Warp | None]:
    if node.GetImageData() is None or node.GetClassName() != CT_CLASS:
        raise InputError(f"{node.GetName()} is no CT: it is empty, a label map or in colour. Choose the CT, or none.")
    image, matrix = node.GetImageData(), world_matrix(node)
    ct = _volume(image, _grid(image, node.GetIJKToRASMatrix, matrix))
    return ct, _warp(node, ct.grid, progress) if matrix is None else None


def _layers(node: Any, found: Sequence[Match], progress: Progress) -> tuple[list[Layer], Grid | None, Warp | None]:
    segments, matrix, layers = node.GetSegmentation(), world_matrix(node), []
    labels: dict[Any, dict[int, str]] = defaultdict(dict)
    images = {}
    for each in found:
        segment = segments.GetSegment(each.key)
        if (image := segment.GetRepresentation(LABELMAP)) and not image.IsEmpty() and image.GetPointData().GetScalars():
            images[id(image)] = image
            labels[id(image)][segment.GetLabelValue()] = each.label
    for key, image in images.items():
        layers.append(Layer(_volume(image, _grid(image, image.GetImageToWorldMatrix, matrix)), labels[key]))
    reference, geometry, scan = slicer.vtkOrientedImageData(), segments.GetConversionParameter(REFERENCE_GEOMETRY), None
    if geometry and slicer.vtkSegmentationConverter.DeserializeImageGeometry(geometry, reference, False):
        scan = None if reference.IsEmpty() else _grid(reference, reference.GetImageToWorldMatrix, matrix)
    return layers, scan, _warp(node, spanning(layers, scan), progress) if layers and matrix is None else None


def _extents(node: Any, found: Sequence[Match]) -> dict[str, Grid]:
    tags = {each.label: tag_of(node.GetSegmentation().GetSegment(each.key), EXTENT_TAG) for each in found}
    if (matrix := world_matrix(node)) is None:
        return {}
    stored = {label: json.loads(text) for label, text in tags.items() if text}
    return {label: Grid(tuple(shape), matrix @ index_to_ras) for label, (shape, index_to_ras) in stored.items()}


def _read_as_lps(found: Sequence[Match]) -> dict[str, Path]:
    """The files of the models in use, unless the user has said that they are RAS or has put them under a transform."""
    files = {}
    for each in found:
        storage = (model := slicer.mrmlScene.GetNodeByID(each.key)).GetStorageNode()
        if each.structure and storage and storage.GetCoordinateSystem() == storage.CoordinateSystemLPS:
            path = Path(storage.GetFileName() or "")
            if is_mesh(path) and path.is_file() and not model.GetParentTransformNode():
                files[each.label] = path
    return files


def _grid(image: Any, get_matrix: Any, to_world: Floats | None) -> Grid:
    matrix = vtkMatrix4x4()
    get_matrix(matrix)
    ijk_to_ras, shape = slicer.util.arrayFromVTKMatrix(matrix), image.GetDimensions()[::-1]
    from_zero = Grid.from_ijk(shape, ijk_to_ras if to_world is None else to_world @ ijk_to_ras)
    return from_zero.part(np.array(image.GetExtent()[4::-2]), shape)


def _volume(image: Any, grid: Grid) -> Volume:
    return Volume(vtk_to_numpy(image.GetPointData().GetScalars()).reshape(grid.shape), grid)


def _warp(node: Any, own: Grid, progress: Progress) -> Warp:
    """Sampled slice by slice, since inverting a transform is slow and the worker cannot be handed one."""
    samples = np.stack(np.meshgrid(*(np.linspace(0, size - 1, 12) for size in own.shape)), -1).reshape(-1, 3)
    grid = own.around(in_world(transformed(samples, own.index_to_ras), node))
    lattice = Grid.covering(grid.corners.min(axis=0), grid.corners.max(axis=0), WARP_SPACING_MM)
    points = transformed(np.argwhere(np.ones(lattice.shape, bool)), lattice.index_to_ras).reshape(
        lattice.shape[0], -1, 3
    )
    back, shifts = _between(None, node.GetParentTransformNode()), np.empty(points.shape, np.float32)
    for number, plane in enumerate(points):
        progress(number / len(points), f"Following the transform of {node.GetName()}")
        shifts[number] = _moved(plane, back) - plane
    return Warp(grid, shifts.reshape(*lattice.shape, 3), lattice)


def _between(start: Any, end: Any) -> vtkGeneralTransform:
    transform = vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(start, end, transform)
    return transform


def _moved(points: Floats, transform: Any) -> Floats:
    before, after = vtkPoints(), vtkPoints()
    before.SetData(numpy_to_vtk(np.ascontiguousarray(points, float)))
    after.SetDataTypeToDouble()
    transform.TransformPoints(before, after)
    return vtk_to_numpy(after.GetData()).copy()


def _meshes(source: Any, found: Sequence[Match], progress: Progress) -> dict[str, Mesh]:
    segmented, parts = is_segmentation(source), defaultdict(list)
    twice = [label for label, count in Counter(each.label for each in found if each.structure).items() if count > 1]
    if twice and not segmented:
        raise InputError(
            f"Several models are taken for {twice[0]}. Give each patient's models a folder of their own in the Data "
            "module, or leave one out under Structures."
        )
    for number, each in enumerate(found):
        progress(number / len(found), "Reading the surfaces")
        node, surface = source if segmented else slicer.mrmlScene.GetNodeByID(each.key), vtkPolyData()
        if segmented:
            node.GetClosedSurfaceRepresentation(each.key, surface)
        elif node.GetPolyData():
            surface = node.GetPolyData()
        if surface.GetNumberOfCells() and len((mesh := from_polydata(surface)).faces):
            parts[each.label].append(Mesh(in_world(mesh.points, node), mesh.faces))
    return {label: joined(own) for label, own in parts.items()}
