"""Reading segmentation and CT nodes."""

import pickle

import numpy as np
import pytest
import slicer
import vtk
from scipy.spatial.transform import Rotation

from bosslib.anatomy.labels import meaning_of
from bosslib.anatomy.structures import STRUCTURES
from bosslib.anatomy.terminology import LEFT_OUT
from bosslib.errors import InputError
from bosslib.files.cases import CaseFiles, read_case
from bosslib.geometry.polydata import to_polydata
from bosslib.geometry.transforms import affine, transformed
from bosslib.scene.cases import REFERENCE_GEOMETRY, Inputs
from bosslib.scene.matching import matches, take_for
from bosslib.scene.scans import add_case
from bosslib.surfaces.extraction import extract_surfaces
from SlicerHarness.user import load_segmentation, load_volume
from synthetic_bodies import ball

LEFT, RIGHT = "SCT^7771000^Left", "SCT^24028007^Right"
KIDNEY, TISSUE = "64033007", "85756007"
MOVE = affine(Rotation.from_euler("zy", [30, 15], degrees=True).as_matrix(), np.array([12.0, -30, 50]))


def case_from_nodes(*nodes):
    """As a worker gets it."""
    return pickle.loads(pickle.dumps(Inputs(*nodes).snapshot())).case()


def match_of(made, segment_id):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.GetSegmentation().AddSegment(made, segment_id)
    return matches(node)[0]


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
    ("segment_id", "name", "code", "side", "structure", "by"),
    [
        ("liver", "spleen", KIDNEY, RIGHT, "kidney_right", "terminology"),
        ("kidney_left", "Left kidney", KIDNEY, RIGHT, "kidney_right", "terminology"),
        ("liver", "spleen", TISSUE, "^^", "liver", "ID"),
        ("Segment_1", "Left Kidney", None, "^^", "kidney_left", "name"),
        ("Segment_1", "L1 vertebra", None, "^^", "vertebrae_L1", "name"),
        ("Segment_1", "External", None, "^^", "skin", "name"),
        ("Segment_1", "Niere", KIDNEY, "^^", "kidney", "terminology"),
        ("Segment_1", "Dickdarm", "71854001", "^^", "bowel (part)", "terminology"),
        ("lung_upper_lobe_left", "Lobe", "39607008", LEFT, "lung_left (part)", "terminology"),
        ("Segment_1", "Tumour", TISSUE, "^^", "", ""),
    ],
)
def test_terminology_goes_before_id_and_id_before_name(segment_id, name, code, side, structure, by):
    match = match_of(segment(name, code, side), segment_id)
    assert (match.structure, match.by) == (structure, by)


def test_every_structure_is_known_by_its_codes_alone():
    for name, structure in STRUCTURES.items():
        side = {"left": LEFT, "right": RIGHT, "": "^^"}[structure.side]
        assert match_of(segment("Segment_1", structure.snomed, side), "Segment_1").structure == name


def test_a_correction_overrules_the_rest_and_is_saved_with_the_segmentation(blocks, tmp_path):
    take_for(blocks.node, "liver", "stomach")
    take_for(blocks.node, "spleen", LEFT_OUT)
    storage = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(tmp_path / "blocks.seg.nrrd"))
    assert storage.WriteData(blocks.node)
    node = load_segmentation(tmp_path / "blocks.seg.nrrd")
    assert list(extract_surfaces(case_from_nodes(node)).surfaces) == ["stomach"]
    take_for(node, "spleen", None)
    assert [(each.structure, each.by) for each in matches(node)] == [("stomach", "choice"), ("spleen", "ID")]
    with pytest.raises(InputError, match="no structure called lever"):
        take_for(node, "liver", "lever")


def assert_same(case, expected):
    assert case.segmentation.grid.same_as(expected.segmentation.grid)
    known = {label: mask for label, mask in expected.segmentation.masks.items() if meaning_of(label)}
    assert set(filter(meaning_of, case.segmentation.masks)) == known.keys()
    pairs = [(case.segmentation.masks[label], mask) for label, mask in known.items()]
    for volume, truth in [*pairs, (case.ct, expected.ct)]:
        assert volume.grid.same_as(truth.grid)
        assert np.array_equal(volume.voxels, truth.voxels)


def test_a_real_case_reads_the_same_from_slicers_readers_as_from_its_files(abdomen):
    nodes = load_segmentation(abdomen / "labels.nii.gz"), load_volume(abdomen / "ct.nii.gz")
    assert_same(case_from_nodes(*nodes), read_case(CaseFiles(abdomen)))


def test_a_case_that_is_put_in_the_scene_comes_back_the_same(abdomen):
    expected = read_case(CaseFiles(abdomen))
    case = add_case(expected, "Abdomen").snapshot().case()
    assert_same(case, expected)
    assert set(case.segmentation.empty) == set(expected.segmentation.empty)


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
    assert case.ct.at(np.array([start + shift + [0, 0, 11]]), outside=0) == 50
    assert np.array_equal(slicer.util.arrayFromVolume(blocks.volume), blocks.hounsfield)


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


def test_segments_on_another_grid_than_the_reference_are_resampled(blocks):
    coarse = slicer.util.addVolumeFromArray(np.zeros((40, 40, 40), np.uint8), affine(2.4 * np.eye(3), [-58, -70, -214]))
    blocks.node.SetReferenceImageGeometryParameterFromVolumeNode(coarse)
    liver = case_from_nodes(blocks.node).segmentation.masks["liver"]
    assert liver.grid.spacing == pytest.approx(2.4)
    assert centre(liver) == pytest.approx(liver_centre(blocks), abs=0.5)
    assert liver.voxels.sum() * liver.grid.voxel_ml == pytest.approx(10 * 12 * 14 * 0.012, rel=0.05)


def test_a_model_stands_for_all_in_its_folder(scene):
    hierarchy, logic = scene.GetSubjectHierarchyNode(), slicer.modules.models.logic()
    models = [logic.AddModel(to_polydata(ball([x, 0, 0], 20))) for x in (-60, 60, 200)]
    for model, name in zip(models, ("Liver", "Left Kidney", "Liver"), strict=True):
        model.SetName(name)
    with pytest.raises(InputError, match="Several models are taken for Liver"):
        case_from_nodes(models[0])
    hierarchy.CreateItem(hierarchy.CreateFolderItem(hierarchy.GetSceneItemID(), "Another patient"), models[2])
    put_under(linear(MOVE), models[1])
    surfaces = extract_surfaces(case_from_nodes(models[1])).surfaces
    assert surfaces["liver"].mesh.points.mean(axis=0) == pytest.approx([-60, 0, 0], abs=0.2)
    assert surfaces["kidney_left"].mesh.points.mean(axis=0) == pytest.approx(
        transformed(np.array([60, 0, 0]), MOVE), abs=0.2
    )
    assert Inputs(models[1]).owner is Inputs(models[0]).owner
