"""Results as folders of model nodes."""

from dataclasses import replace

import numpy as np
import pytest
import slicer
import vtk

from BOSSEstimator import BOSSEstimatorLogic
from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import STRUCTURES
from bosslib.errors import InputError
from bosslib.files.body_file import read_body
from bosslib.scene.folders import Kind, folder_for, result_folders
from bosslib.scene.models import models_in, show_body
from bosslib.scene.stored_bodies import body_files, store_body
from bosslib.workflows.estimate import EstimateOptions, estimate
from BOSSModel import BOSSModelLogic
from BOSSRegistration import BOSSRegistrationLogic


def names_under(folder):
    hierarchy, children = slicer.mrmlScene.GetSubjectHierarchyNode(), []
    hierarchy.GetItemChildren(hierarchy.GetItemByDataNode(folder), children)
    return sorted(map(hierarchy.GetItemName, children))


def test_surfaces_are_coloured_models_in_a_folder_with_their_cut_faces_marked(blocks):
    folder = BOSSRegistrationLogic().createSurfaces(blocks.node)
    assert names_under(folder) == ["liver (surface models)", "spleen (surface models)"]
    models = models_in(folder)
    display = models["liver"].GetDisplayNode()
    assert np.multiply(display.GetColor(), 255) == pytest.approx(STRUCTURES["liver"].colour)
    assert display.GetVisibility2D()
    assert not slicer.util.arrayFromModelPointData(models["liver"], "cut").any()
    assert 0.1 < slicer.util.arrayFromModelPointData(models["spleen"], "cut").mean() < 0.5


def test_a_model_has_one_item_when_the_application_makes_it(blocks, scene):
    hierarchy = scene.GetSubjectHierarchyNode()

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def add_item(_scene, _event, node):
        if node.IsA("vtkMRMLModelNode"):
            hierarchy.CreateItem(hierarchy.GetSceneItemID(), node)

    observer = scene.AddObserver(scene.NodeAddedEvent, add_item)
    folder = BOSSRegistrationLogic().createSurfaces(blocks.node)
    scene.RemoveObserver(observer)
    assert len(names_under(folder)) == 2
    assert hierarchy.GetNumberOfItemChildren(hierarchy.GetSceneItemID()) == 1


def test_running_again_updates_the_same_nodes(blocks, scene):
    logic = BOSSRegistrationLogic()
    folder = logic.createSurfaces(blocks.node)
    liver, count = models_in(folder)["liver"], scene.GetNumberOfNodes()
    liver.SetDisplayVisibility(False)
    assert logic.createSurfaces(blocks.node) is folder
    assert scene.GetNumberOfNodes() == count
    assert not liver.GetDisplayVisibility()

    blocks.node.GetSegmentation().RemoveSegment("spleen")
    assert models_in(logic.createSurfaces(blocks.node)) == {"liver": liver}
    assert names_under(folder) == ["liver (surface models)"]


def test_deleted_results_are_made_again(blocks, scene):
    logic, hierarchy = BOSSRegistrationLogic(), scene.GetSubjectHierarchyNode()
    scene.RemoveNode(models_in(logic.createSurfaces(blocks.node))["liver"])
    folder = logic.createSurfaces(blocks.node)
    assert len(names_under(folder)) == 2
    hierarchy.RemoveItem(hierarchy.GetItemByDataNode(folder))
    assert len(names_under(logic.createSurfaces(blocks.node))) == 2
    assert scene.GetNumberOfNodesByClass("vtkMRMLModelNode") == 2


def test_each_segmentation_has_its_own_folder(blocks, scene):
    twin = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", blocks.node.GetName())
    twin.GetSegmentation().DeepCopy(blocks.node.GetSegmentation())
    folders = [BOSSRegistrationLogic().createSurfaces(node) for node in (blocks.node, twin)]
    assert result_folders(Kind.SURFACES) == folders


def test_the_skin_is_translucent_and_a_structure_is_hidden_while_it_is_absent():
    result = estimate(EstimateOptions(Patient("F")))
    without_spleen = replace(result.body, status=result.body.status | {"spleen": "absent"})
    models = models_in(show_body(result.template, without_spleen, Kind.UNPLACED))
    assert [name for name, model in models.items() if not model.GetDisplayVisibility()] == ["spleen"]
    assert [name for name, model in models.items() if model.GetDisplayNode().GetOpacity() < 1] == ["skin"]
    show_body(result.template, result.body, Kind.UNPLACED)
    assert models["spleen"].GetDisplayVisibility()


def test_a_body_stored_again_after_reloading_replaces_the_saved_one(blocks, scene, tmp_path):
    result, path = estimate(EstimateOptions(Patient())), str(tmp_path / "scene.mrb")
    folder_for(Kind.REGISTERED, blocks.node)
    for scan in ("first", "second"):
        store_body(*result_folders(Kind.REGISTERED), replace(result.body, scan=scan))
        assert scene.WriteToMRB(path)
        scene.Clear()
        assert scene.ReadFromMRB(path)
    assert scene.GetNumberOfNodesByClass("vtkMRMLTextNode") == 1
    with body_files(result_folders(Kind.REGISTERED)) as (stored,):
        assert (stored.name, read_body(stored, result.template).scan) == ("Synthetic_blocks", "second")


def test_an_estimate_cannot_be_added_to_a_study(tmp_path):
    with pytest.raises(InputError, match="holds no registration"):
        BOSSModelLogic().addToStudy([BOSSEstimatorLogic().estimate(sex="M")], tmp_path / "study")
    assert not (tmp_path / "study").exists()
