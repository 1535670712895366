"""Results as folders of model nodes."""

from dataclasses import replace

import numpy as np
import pytest
import slicer
import vtk

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import STRUCTURES
from bosslib.anatomy.terminology import Codes, coded_label
from bosslib.errors import InputError
from bosslib.estimation.default_patient import default_patient
from bosslib.files.scene_content import Kind, body_content
from bosslib.scene.cases import Inputs
from bosslib.scene.colouring import colour_by, colourings_for
from bosslib.scene.folders import result_folders
from bosslib.scene.models import models_in
from bosslib.scene.registration import surfaces_job
from bosslib.scene.results import segmentation_in, show, stored_body
from BOSSModel import BOSSModelLogic
from BOSSRegistration import BOSSRegistrationLogic


@pytest.fixture(scope="module")
def body(model):
    return default_patient(model, Patient("F"))


def names_under(folder):
    hierarchy, children = slicer.mrmlScene.GetSubjectHierarchyNode(), []
    hierarchy.GetItemChildren(hierarchy.GetItemByDataNode(folder), children)
    nodes = map(hierarchy.GetItemDataNode, children)
    return sorted(node.GetName() for node in nodes if node.IsA("vtkMRMLModelNode"))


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


def test_the_segmentation_has_terminology_and_becomes_voxels_on_the_scans_grid(blocks):
    node = segmentation_in(BOSSRegistrationLogic().createSurfaces(blocks.node))
    liver = node.GetSegmentation().GetSegment("liver")
    assert coded_label(Codes.of_tag(liver.GetTerminology())) == "liver"
    assert np.multiply(liver.GetColor(), 255) == pytest.approx(STRUCTURES["liver"].colour)
    assert node.CreateBinaryLabelmapRepresentation()
    voxels = slicer.util.arrayFromSegmentBinaryLabelmap(node, "liver", blocks.volume) > 0
    assert (voxels != (blocks.voxels == 1)).sum() < 0.1 * voxels.sum()


def test_only_a_colouring_that_shows_something_is_offered_and_it_outlasts_a_new_run(blocks, scene):
    logic = BOSSRegistrationLogic()
    folder = logic.createSurfaces(blocks.node)
    assert colourings_for(folder) == ["Anatomy", "Cut by the scan"]
    with pytest.raises(InputError, match="cannot be coloured"):
        colour_by(folder, "Uncertainty")
    colour_by(folder, "Cut by the scan")
    logic.createSurfaces(blocks.node)
    assert models_in(folder)["spleen"].GetDisplayNode().GetActiveScalarArray().GetRange() == (0, 1)
    assert scene.GetNumberOfNodesByClass("vtkMRMLColorLegendDisplayNode") == 1
    BOSSModelLogic().showBody()
    assert not folder.GetVisibility()
    assert scene.GetNumberOfNodesByClass("vtkMRMLColorLegendDisplayNode") == 0


def test_a_result_is_refused_if_its_segmentation_was_deleted_meanwhile(blocks, scene):
    job = surfaces_job(Inputs(blocks.node))
    scene.RemoveNode(blocks.node)
    with pytest.raises(InputError, match="deleted meanwhile"):
        job.run()
    assert not result_folders()
    assert not scene.IsBatchProcessing()


def test_the_skin_is_translucent_and_a_structure_is_hidden_while_it_is_absent(template, body):
    without_spleen = replace(body, status=body.status | {"spleen": "absent"})
    models = models_in(show(body_content(Kind.ESTIMATED, template, without_spleen)))
    assert [name for name, model in models.items() if not model.GetDisplayVisibility()] == ["spleen"]
    assert [name for name, model in models.items() if model.GetDisplayNode().GetOpacity() < 1] == ["skin"]
    show(body_content(Kind.ESTIMATED, template, body))
    assert models["spleen"].GetDisplayVisibility()


def test_a_body_stored_again_after_reloading_replaces_the_saved_one(template, body, scene, tmp_path):
    for scan in ("first", "second"):
        content = body_content(Kind.ESTIMATED, template, replace(body, scan=scan))
        show(replace(content, parts={"liver": content.parts["liver"]}))
        assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
        scene.Clear()
        assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    assert scene.GetNumberOfNodesByClass("vtkMRMLTextNode") == 1
    assert stored_body(*result_folders()).read(template).scan == "second"


def test_only_a_registration_can_be_added_to_a_study(tmp_path):
    with pytest.raises(InputError, match="holds no registered body"):
        BOSSModelLogic().addToStudy([BOSSModelLogic().showBody()], tmp_path / "study")
    assert not (tmp_path / "study").exists()
