"""The example script on a real case, and the scene that it saves."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import slicer
from scipy.spatial import cKDTree

from bosslib.anatomy.structures import STRUCTURES
from bosslib.files.cases import CaseFiles, read_case
from bosslib.geometry.rasters import contour
from bosslib.scene.cases import case_from_nodes
from bosslib.scene.folders import Kind, result_folders, source_of
from bosslib.scene.models import models_in
from bosslib.scene.summaries import summary
from BOSSModel import BOSSModelLogic
from BOSSRegistration import BOSSRegistrationLogic
from SlicerHarness.views import FrontView, SliceView

SCRIPT = Path(__file__).parents[2] / "Resources" / "Scripts" / "register_and_estimate.py"
LIMITS_MM = {Kind.SURFACES: 2.0, Kind.REGISTERED: 3.5, Kind.PLACED: 25.0}  # to the nearest vertex, not the surface


def run_script(*arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [str(SCRIPT), *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            runpy.run_path(str(SCRIPT), run_name="__main__")
    return ending.value.code


@pytest.fixture(scope="module")
def output(abdomen, tmp_path_factory):
    folder = tmp_path_factory.mktemp("script")
    slicer.mrmlScene.Clear()
    paths = abdomen / "labels.nii.gz", abdomen / "ct.nii.gz", folder / "study", folder / "abdomen.mrb"
    assert run_script(*paths, "--sex", "M", "--height", 175, "--weight", 75) == 0  # assumed values
    return folder


@pytest.fixture
def folders(output, scene):
    """The results in the reloaded scene."""
    assert scene.ReadFromMRB(str(output / "abdomen.mrb"))
    return {kind: folder for kind in LIMITS_MM for folder in result_folders(kind)}


def test_the_reloaded_scene_has_everything_where_the_files_put_it(abdomen, folders):
    truth = read_case(CaseFiles(abdomen))
    ct = case_from_nodes(source_of(folders[Kind.SURFACES]), slicer.util.getNode("CT")).ct
    assert ct.grid.same_as(truth.ct.grid)
    assert np.array_equal(ct.voxels, truth.ct.voxels)

    for name in ("liver", "spleen", "kidney_left", "kidney_right", "vertebrae_L1"):
        points = contour(truth.segmentation.masks[name]).points
        points = points[np.abs(truth.ct.grid.index(points)[:, 0] / (len(ct.voxels) - 1) - 0.5) < 0.45]  # not cut
        for kind, limit_mm in LIMITS_MM.items():
            model = models_in(folders[kind])[name]
            assert cKDTree(slicer.util.arrayFromModelPoints(model)).query(points)[0].mean() < limit_mm, (name, kind)

    body = models_in(folders[Kind.REGISTERED])
    assert body.keys() == models_in(folders[Kind.PLACED]).keys() == STRUCTURES.keys()
    observed, residuals = (
        slicer.util.arrayFromModelPointData(body["liver"], name) for name in ("observed", "residual")
    )
    assert 0 < residuals[observed == 1].mean() < 1.5
    assert not slicer.util.arrayFromModelPointData(body["skull"], "observed").any()
    assert "Mean distance" in summary(folders[Kind.REGISTERED])


def test_work_goes_on_from_the_reloaded_scene(folders, output, scene, tmp_path):
    result = BOSSModelLogic().addToStudy([folders[Kind.REGISTERED]], tmp_path)
    assert result.added == ("abdomen",)
    with np.load(tmp_path / "cases/abdomen.boss") as again, np.load(output / "study/cases/abdomen.boss") as first:
        assert all(np.array_equal(again[name], first[name], equal_nan=True) for name in first)

    count, surfaces = scene.GetNumberOfNodesByClass("vtkMRMLModelNode"), folders[Kind.SURFACES]
    assert BOSSRegistrationLogic().createSurfaces(source_of(surfaces), slicer.util.getNode("CT")) is surfaces
    assert scene.GetNumberOfNodesByClass("vtkMRMLModelNode") == count


def test_each_result_is_drawn_on_the_ct_and_in_3d(folders, tmp_path):
    views = SliceView(slicer.util.getNode("CT"), "Coronal"), FrontView()
    for kind in (None, *folders):
        for other, folder in folders.items():
            for model in models_in(folder).values():
                model.SetDisplayVisibility(other is kind)
        coronal, front = (view.picture() for view in views)
        coronal.save(tmp_path / f"{kind}-coronal.png")
        front.save(tmp_path / f"{kind}-front.png")
        liver = (np.abs(np.asarray(coronal, int) - STRUCTURES["liver"].colour) < 4).all(axis=-1)
        assert liver.any() == np.asarray(front).any() == (kind is not None)
        if kind:
            assert np.argwhere(liver)[:, 1].mean() < coronal.width / 2  # the patient's right is on the left


def test_bad_input_ends_the_script_with_one_message(tmp_path, capsys):
    assert run_script(tmp_path / "none.nii.gz", tmp_path / "ct.nii.gz", tmp_path / "study", tmp_path / "a.mrb") == 2
    assert "none.nii.gz does not exist" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
