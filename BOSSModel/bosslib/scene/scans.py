"""Volumes and segmentations into the scene, with standard terminology and colours."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from functools import partial
from typing import Any

import slicer
import slicer.util
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkPolyData

from bosslib.anatomy.structures import STRUCTURES
from bosslib.files.cases import CaseFiles
from bosslib.files.exports.codes import terminology_tag
from bosslib.files.scene_content import WINDOW_HU, Layer, colour_of, layers_of
from bosslib.geometry.polydata import to_polydata
from bosslib.geometry.volume import Volume
from bosslib.scene import tasks
from bosslib.scene.cases import (
    CT_CLASS,
    EXTENT_TAG,
    FINDINGS_ATTRIBUTE,
    LABELMAP,
    REFERENCE_GEOMETRY,
    SEGMENTATION_CLASS,
    STATED_ATTRIBUTE,
    Inputs,
)
from bosslib.scene.jobs import Job
from bosslib.scene.matching import is_segmentation
from bosslib.scene.views import show_on_slices
from bosslib.surfaces.segmentation import Case

SURFACE = slicer.vtkSegmentationConverter.GetClosedSurfaceRepresentationName()


def add_case(case: Case, name: str, layers: Sequence[Layer] = ()) -> Inputs:
    """New nodes for a case that `bosslib.files.cases.read_case` has read. Its layers may be ready."""
    node, given, ct = slicer.mrmlScene.AddNewNodeByClass(SEGMENTATION_CLASS, name), case.segmentation, None
    node.CreateDefaultDisplayNodes()
    if given.masks:
        fill_with_layers(node, layers or layers_of(given))
    else:
        fill_with_surfaces(node, {label: to_polydata(mesh) for label, mesh in given.meshes.items()})
    for label in given.empty:  # an empty segment says that the structure was looked for
        node.GetSegmentation().AddEmptySegment(label, label, colour_of(label))
    for label, extent in given.extents.items():
        if given.grid and (segment := node.GetSegmentation().GetSegment(label)):
            segment.SetTag(
                EXTENT_TAG, json.dumps([extent.shape, (given.grid.index_to_ras @ extent.index_to_ras).tolist()])
            )
    node.SetAttribute(FINDINGS_ATTRIBUTE, json.dumps([astuple(finding) for finding in given.findings]))
    if case.ct:
        ct = slicer.mrmlScene.AddNewNodeByClass(CT_CLASS, f"{name} CT")
        fill_ct(ct, case.ct)
        node.SetNodeReferenceID(node.GetReferenceImageGeometryReferenceRole(), ct.GetID())
        show_on_slices(ct)
    for each in filter(None, (node, ct)):
        each.SetAttribute(STATED_ATTRIBUTE, json.dumps(dict(case.stated)))
    return Inputs(node, ct, corrections=case.corrections)


def load_job(files: CaseFiles) -> Job:
    """Whatever `boss register` reads, such as a folder of masks, which Slicer cannot load as one segmentation."""
    name = files.segmentation.resolve().name.split(".")[0]
    return Job(partial(tasks.load, files), lambda read: add_case(read[0], name, read[1]))


def example_job() -> Job:
    """The synthetic torso of `boss demo`, which is made from the model and needs no download."""
    return Job(tasks.example, lambda read: add_case(read[0], "Synthetic torso", read[1]))


def fill_ct(node: Any, ct: Volume) -> None:
    if not node.GetDisplayNode():  # first, or Slicer would seek a window in the voxels' histogram
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetAutoWindowLevel(False)
        node.GetDisplayNode().SetWindowLevel(*WINDOW_HU)
    node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(ct.grid.ijk_to_ras))
    slicer.util.updateVolumeFromArray(node, ct.voxels)


def fill_with_layers(node: Any, layers: Sequence[Layer]) -> None:
    """The layers span the scan."""
    segments = _emptied(node, LABELMAP)
    for volume, labels in layers:
        image = slicer.vtkOrientedImageData()
        image.SetDimensions(volume.voxels.shape[::-1])
        image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(volume.grid.ijk_to_ras))
        image.GetPointData().SetScalars(numpy_to_vtk(volume.voxels.ravel(), deep=True))
        segments.SetConversionParameter(
            REFERENCE_GEOMETRY, slicer.vtkSegmentationConverter.SerializeImageGeometry(image)
        )
        for value, label in labels.items():
            segment = _segment(label, LABELMAP, image)
            segment.SetLabelValue(value)
            segments.AddSegment(segment, label)


def fill_with_surfaces(node: Any, surfaces: Mapping[str, vtkPolyData], like: Any = None) -> None:
    """Slicer makes voxels of them when it needs some, on the grid of the segmentation `like`."""
    segments = _emptied(node, SURFACE)
    if like and is_segmentation(like):
        segments.SetConversionParameter(
            REFERENCE_GEOMETRY, like.GetSegmentation().GetConversionParameter(REFERENCE_GEOMETRY)
        )
    for label, surface in surfaces.items():
        bare = vtkPolyData()
        bare.CopyStructure(surface)
        bare.GetPointData().SetNormals(surface.GetPointData().GetNormals())
        segments.AddSegment(_segment(label, SURFACE, bare), label)


def _emptied(node: Any, representation: str) -> Any:
    segments = node.GetSegmentation()
    for index in range(segments.GetNumberOfSegments()):  # or Slicer would erase each from the voxels that they share
        segments.GetNthSegment(index).RemoveAllRepresentations()
    segments.RemoveAllSegments()
    segments.SetSourceRepresentationName(representation)
    return segments


def _segment(label: str, representation: str, data: Any) -> Any:
    segment = slicer.vtkSegment()
    segment.SetName(label)
    segment.SetColor(colour_of(label))
    if label in STRUCTURES:
        segment.SetTerminology(terminology_tag(label))
    segment.AddRepresentation(representation, data)
    return segment
