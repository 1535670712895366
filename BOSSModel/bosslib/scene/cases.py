"""A case from a segmentation node and a CT volume node."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import slicer
import slicer.util
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform

from bosslib.errors import InputError
from bosslib.geometry.arrays import Floats
from bosslib.geometry.mesh import Mesh, joined
from bosslib.geometry.polydata import from_polydata
from bosslib.geometry.volume import Grid, Volume, union
from bosslib.scene.matching import label_of
from bosslib.surfaces.segmentation import Case, Segmentation

AIR_HU = -1000
LABELMAP = slicer.vtkSegmentationConverter.GetBinaryLabelmapRepresentationName()
REFERENCE_GEOMETRY = slicer.vtkSegmentationConverter.GetReferenceImageGeometryParameterName()


def case_from_nodes(segmentation_node: Any, ct_node: Any = None, landmarks_node: Any = None) -> Case:
    """From a vtkMRMLSegmentationNode, and perhaps a vtkMRMLScalarVolumeNode in HU and a markups node."""
    if segmentation_node is None:
        raise InputError("No segmentation is chosen. Load one, and choose it.")
    segments = segmentation_node.GetSegmentation()
    labels = {each: label_of(segments.GetSegment(each), each) for each in segments.GetSegmentIDs()}
    if segments.GetSourceRepresentationName() == LABELMAP:
        masks, grid = _masks(segmentation_node, labels)
        meshes = {}
    else:
        masks, grid, meshes = {}, None, _meshes(segmentation_node, labels)
    empty = tuple(label for label in dict.fromkeys(labels.values()) if label not in masks and label not in meshes)
    ct = None if ct_node is None else _ct(ct_node)
    landmarks = {} if landmarks_node is None else _landmarks(landmarks_node)
    return Case(segmentation_node.GetName(), Segmentation(masks, grid, meshes, empty), ct, landmarks=landmarks)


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


def _ct(node: Any) -> Volume:
    if node.GetImageData() is None or node.GetClassName() != "vtkMRMLScalarVolumeNode":
        raise InputError(f"{node.GetName()} is no CT: it is empty, a label map or in colour. Choose the CT, or none.")
    image, ijk_to_ras = slicer.vtkOrientedImageData(), vtkMatrix4x4()
    image.ShallowCopy(node.GetImageData())
    node.GetIJKToRASMatrix(ijk_to_ras)
    image.SetImageToWorldMatrix(ijk_to_ras)
    return _in_world(image, node, interpolate=True, outside=AIR_HU)


def _masks(node: Any, labels: Mapping[str, str]) -> tuple[dict[str, Volume], Grid | None]:
    """Segments that overlap lie in different layers. Each layer is read once, for all the segments that share it."""
    segments = node.GetSegmentation()
    reference = _scan_geometry(segments)
    if reference is None:
        return {}, None
    parts, grid = defaultdict(list), None
    for layer in range(segments.GetNumberOfLayers()):
        names = {
            segments.GetSegment(each).GetLabelValue(): each for each in segments.GetSegmentIDsForLayer(layer, LABELMAP)
        }
        image = slicer.vtkOrientedImageData()
        slicer.vtkOrientedImageDataResample.ResampleOrientedImageToReferenceOrientedImage(
            segments.GetLayerDataObject(layer), reference, image
        )
        volume = _in_world(image, node, interpolate=False, outside=0)
        if volume.voxels.dtype.kind == "f":
            volume = Volume(volume.voxels.astype(np.int32), volume.grid)
        masks, grid = Segmentation.from_label_map(volume, names).masks, volume.grid
        for each in filter(masks.__contains__, names.values()):
            parts[labels[each]].append(masks[each])
    return {label: union(own) for label, own in parts.items()}, grid


def _scan_geometry(segments: Any) -> Any:
    """An image without voxels that spans the scan, as the cropped layers do not; None if they are all empty."""
    geometry = segments.DetermineCommonLabelmapGeometry(
        slicer.vtkSegmentation.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS_AND_REFERENCE_GEOMETRY, None
    )
    image = slicer.vtkOrientedImageData()
    if not geometry or not slicer.vtkSegmentationConverter.DeserializeImageGeometry(geometry, image, False):
        return None
    if image.IsEmpty():
        return None
    if not segments.GetConversionParameter(REFERENCE_GEOMETRY):
        # This is only the box around the labels. A margin keeps the outermost of them from counting as cut.
        image.SetExtent(np.add(image.GetExtent(), [-2, 2] * 3).tolist())
    return image


def _in_world(image: Any, node: Any, interpolate: bool, outside: float) -> Volume:
    """A node's vtkOrientedImageData. A linear parent transform moves its grid; any other resamples it."""
    to_world = vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(node.GetParentTransformNode(), None, to_world)
    slicer.vtkOrientedImageDataResample.TransformOrientedImage(
        image, to_world, False, False, interpolate, [outside] * 4
    )
    ijk_to_ras = vtkMatrix4x4()
    image.GetImageToWorldMatrix(ijk_to_ras)
    voxels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
    from_zero = Grid.from_ijk(voxels.shape, slicer.util.arrayFromVTKMatrix(ijk_to_ras))
    return Volume(voxels, from_zero.part(np.array(image.GetExtent()[4::-2]), voxels.shape))


def _meshes(node: Any, labels: Mapping[str, str]) -> dict[str, Mesh]:
    parts = defaultdict(list)
    for segment_id, label in labels.items():
        surface = vtkPolyData()
        slicer.vtkSlicerSegmentationsModuleLogic.GetSegmentClosedSurfaceRepresentation(node, segment_id, surface)
        if surface.GetNumberOfCells():
            parts[label].append(from_polydata(surface))
    return {label: joined(own) for label, own in parts.items()}
