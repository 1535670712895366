"""Slicer's own reader on an exported `.seg.nrrd`."""

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import STRUCTURES
from bosslib.estimation.default_patient import default_patient
from bosslib.geometry.transforms import transformed
from bosslib.workflows.export import ExportOptions, export


def test_slicer_reads_each_segment_with_its_place_name_colour_and_codes(scene, model, tmp_path):
    result = export(ExportOptions(default_patient(model, Patient("M")), "seg.nrrd", tmp_path, spacing_mm=6))
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    storage = scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(result.path))
    assert storage.ReadData(node)
    segmentation = node.GetSegmentation()
    segments = [segmentation.GetNthSegment(number) for number in range(segmentation.GetNumberOfSegments())]
    assert [segment.GetName() for segment in segments] == list(STRUCTURES)
    for segment in segments:
        name, image, matrix = segment.GetName(), segment.GetRepresentation("Binary labelmap"), vtkMatrix4x4()
        image.GetImageToWorldMatrix(matrix)
        voxels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
        ijk = np.argwhere(voxels == segment.GetLabelValue())[:, ::-1] + image.GetExtent()[::2]
        found = result.phantom.labels.at(transformed(ijk, np.reshape(matrix.GetData(), (4, 4))), 0)
        assert {result.phantom.names[value] for value in np.unique(found)} == {name}
        assert len(ijk) * 0.216 == pytest.approx(result.phantom.volumes_ml[name])
        assert np.multiply(segment.GetColor(), 255) == pytest.approx(STRUCTURES[name].colour, abs=0.01)
    assert "~SCT^64033007^Kidney~SCT^7771000^Left~" in segmentation.GetSegment("kidney_left").GetTerminology()
