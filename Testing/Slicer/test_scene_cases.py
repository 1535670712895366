"""Reading segmentation and CT nodes."""

import numpy as np
import pytest
import slicer
import vtk
from scipy.spatial.transform import Rotation

from bosslib.anatomy.structures import STRUCTURES
from bosslib.errors import InputError
from bosslib.files.cases import CaseFiles, read_case
from bosslib.geometry.transforms import affine, transformed
from bosslib.scene.cases import REFERENCE_GEOMETRY, case_from_nodes
from bosslib.scene.loading import load_ct, load_segmentation
from bosslib.scene.matching import label_of
from bosslib.surfaces.extraction import extract_surfaces

LEFT, RIGHT = "SCT^7771000^Left", "SCT^24028007^Right"
KIDNEY, TISSUE = "64033007", "85756007"
MOVE = affine(Rotation.from_euler("zy", [30, 15], degrees=True).as_matrix(), np.array([12.0, -30, 50]))


def segment(name, code=None, side="^^"):
    made = slicer.vtkSegment()
    made.SetName(name)
    if code:
        made.SetTerminology(f"Context~SCT^123037004^Anatomical Structure~SCT^{code}^Type~{side}~Context~^^~^^")
    return made


def centre(mask):
    return transformed(np.argwhere(mask.voxels).mean(axis=0), mask.grid.index_to_ras)


def liver_centre(blocks):
    return transformed(np.argwhere(blocks.voxels == 1).mean(axis=0)[::-1], blocks.ijk_to_ras)


def put_under(transform, *nodes):
    parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    parent.SetAndObserveTransformToParent(transform)
    for node in nodes:
        node.SetAndObserveTransformNodeID(parent.GetID())


def linear(matrix):
    transform = vtk.vtkTransform()
    transform.SetMatrix(matrix.ravel())
    return transform


@pytest.mark.parametrize(
    ("segment_id", "name", "code", "side", "label"),
    [
        ("liver", "spleen", KIDNEY, RIGHT, "kidney_right"),
        ("kidney_left", "Left kidney", KIDNEY, RIGHT, "kidney_right"),
        ("liver", "spleen", TISSUE, "^^", "liver"),
        ("Segment_1", "Left Kidney", None, "^^", "Left Kidney"),
        ("Segment_1", "Niere", KIDNEY, "^^", "kidney"),
        ("kidney_left", "Niere", KIDNEY, "^^", "kidney_left"),
        ("lung_upper_lobe_left", "Lobe", "39607008", LEFT, "lung_upper_lobe_left"),
        ("Segment_1", "Tumour", TISSUE, "^^", "Tumour"),
    ],
)
def test_terminology_goes_before_id_and_id_before_name(segment_id, name, code, side, label):
    assert label_of(segment(name, code, side), segment_id) == label


def test_every_structure_is_known_by_its_codes_alone():
    for name, structure in STRUCTURES.items():
        side = {"left": LEFT, "right": RIGHT, "": "^^"}[structure.side]
        assert label_of(segment("Segment_1", structure.snomed, side), "Segment_1") == name


def test_a_real_case_reads_the_same_from_the_scene_as_from_its_files(abdomen):
    nodes = load_segmentation(abdomen / "labels.nii.gz", "Labels"), load_ct(abdomen / "ct.nii.gz", "CT")
    case, expected = case_from_nodes(*nodes), read_case(CaseFiles(abdomen))
    assert case.segmentation.grid.same_as(expected.segmentation.grid)
    assert set(case.segmentation.empty) == set(expected.segmentation.empty)
    assert case.segmentation.masks.keys() == expected.segmentation.masks.keys()
    pairs = [(mask, expected.segmentation.masks[label]) for label, mask in case.segmentation.masks.items()]
    for volume, truth in [*pairs, (case.ct, expected.ct)]:
        assert volume.grid.same_as(truth.grid)
        assert np.array_equal(volume.voxels, truth.voxels)


def test_the_grid_is_the_scans_and_the_masks_are_cropped_from_it(blocks):
    segmentation = case_from_nodes(blocks.node).segmentation
    assert segmentation.grid.shape == blocks.voxels.shape
    assert segmentation.grid.ijk_to_ras == pytest.approx(blocks.ijk_to_ras, abs=1e-4)
    assert segmentation.masks["liver"].voxels.shape == (10, 12, 14)
    assert segmentation.masks["liver"].voxels.dtype == bool
    assert centre(segmentation.masks["liver"]) == pytest.approx(liver_centre(blocks), abs=1e-3)


def test_without_a_reference_geometry_a_rounded_structure_is_not_cut(blocks):
    egg = (((np.indices(blocks.voxels.shape).T - [14, 18, 24]) / [8.4, 9.3, 19.2]) ** 2).sum(axis=-1).T < 1
    blocks.node.GetSegmentation().RemoveSegment("spleen")
    slicer.util.updateSegmentBinaryLabelmapFromArray(egg.astype(np.uint8), blocks.node, "liver", blocks.volume)
    blocks.node.GetSegmentation().SetConversionParameter(REFERENCE_GEOMETRY, "")
    assert not extract_surfaces(case_from_nodes(blocks.node)).surfaces["liver"].cut.any()


def test_overlapping_segments_keep_their_voxels_and_empty_ones_are_listed(blocks):
    segments, stomach = blocks.node.GetSegmentation(), np.zeros_like(blocks.voxels)
    stomach[10:18, 10:16, 12:18] = 1
    segments.AddSegment(segment("stomach"), "stomach")
    segments.SeparateSegmentLabelmap("stomach")
    slicer.util.updateSegmentBinaryLabelmapFromArray(stomach, blocks.node, "stomach", blocks.volume)
    segments.AddEmptySegment("kidney_left")
    assert segments.GetNumberOfLayers() > 1

    segmentation = case_from_nodes(blocks.node).segmentation
    counts = {label: mask.voxels.sum() for label, mask in segmentation.masks.items()}
    assert counts == {"liver": 10 * 12 * 14, "spleen": 10 * 10 * 10, "stomach": 8 * 6 * 6}
    assert segmentation.empty == ("kidney_left",)


def test_two_segments_of_one_structure_are_merged(blocks):
    blocks.node.GetSegmentation().GetSegment("spleen").SetTerminology(segment("", "10200004").GetTerminology())
    masks = case_from_nodes(blocks.node).segmentation.masks
    assert {label: mask.voxels.sum() for label, mask in masks.items()} == {"liver": np.count_nonzero(blocks.voxels)}


def test_a_linear_transform_moves_the_grids_and_leaves_the_nodes(blocks):
    put_under(linear(MOVE), blocks.node, blocks.volume)
    for case in (case_from_nodes(blocks.node, blocks.volume) for _ in range(2)):
        assert centre(case.segmentation.masks["liver"]) == pytest.approx(
            transformed(liver_centre(blocks), MOVE), abs=1e-3
        )
        assert case.ct.grid.ijk_to_ras == pytest.approx(MOVE @ blocks.ijk_to_ras, abs=1e-4)


def test_a_warp_is_applied_to_the_segments_and_the_ct(blocks):
    start, shift = liver_centre(blocks), np.array([8.0, -6, 6])
    source, target, warp = vtk.vtkPoints(), vtk.vtkPoints(), vtk.vtkThinPlateSplineTransform()
    for offset in (np.zeros(3), *(150 * np.eye(3)), *(-150 * np.eye(3))):
        source.InsertNextPoint(start + offset)
        target.InsertNextPoint(start + (offset if offset.any() else shift))
    warp.SetBasisToR()
    warp.SetSourceLandmarks(source)
    warp.SetTargetLandmarks(target)
    put_under(warp, blocks.node, blocks.volume)

    case = case_from_nodes(blocks.node, blocks.volume)
    assert centre(case.segmentation.masks["liver"]) == pytest.approx(start + shift, abs=2)
    assert case.ct.at(np.array([start + shift + [0, 0, 11]]), outside=0) == 1
    assert np.array_equal(slicer.util.arrayFromVolume(blocks.volume), blocks.voxels)


def test_a_segmentation_of_closed_surfaces_gives_meshes(scene):
    node, sphere = scene.AddNewNodeByClass("vtkMRMLSegmentationNode"), vtk.vtkSphereSource()
    sphere.SetRadius(30)
    sphere.Update()
    node.SetSourceRepresentationToClosedSurface()
    node.AddSegmentFromClosedSurfaceRepresentation(sphere.GetOutput(), "Spleen")
    node.GetSegmentation().AddEmptySegment("liver")
    put_under(linear(MOVE), node)

    segmentation = case_from_nodes(node).segmentation
    assert (segmentation.labels, segmentation.empty) == (("Spleen",), ("liver",))
    assert np.linalg.norm(segmentation.meshes["Spleen"].points - MOVE[:3, 3], axis=1) == pytest.approx(30, abs=1e-3)


@pytest.mark.parametrize("names", [[], ["liver"]])
def test_an_empty_segmentation_is_refused(scene, names):
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Nothing")
    for name in names:
        node.GetSegmentation().AddEmptySegment(name)
    with pytest.raises(InputError, match=r"Nothing .* empty"):
        extract_surfaces(case_from_nodes(node))


def test_a_label_map_is_refused_as_the_ct(blocks):
    labels = slicer.util.addVolumeFromArray(blocks.voxels, None, "Labels", "vtkMRMLLabelMapVolumeNode")
    with pytest.raises(InputError, match="Labels is no CT"):
        case_from_nodes(blocks.node, labels)


def test_landmarks_are_read_in_the_world_and_only_once_placed(blocks, scene):
    points = scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    points.AddControlPoint([1, 2, 3], "xiphoid")
    points.UnsetNthControlPointPosition(points.AddControlPoint([4, 5, 6], "chin"))
    put_under(linear(MOVE), points)
    landmarks = case_from_nodes(blocks.node, None, points).landmarks
    assert list(landmarks) == ["xiphoid"]
    assert landmarks["xiphoid"] == pytest.approx(transformed(np.array([1, 2, 3]), MOVE))
