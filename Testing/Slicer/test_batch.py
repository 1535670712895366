"""Without a window: the batch script, and the scene that the command line writes."""

import re
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import slicer

from bosslib.anatomy.structures import STRUCTURES
from bosslib.cli.main import main
from bosslib.files.body_file import read_body
from bosslib.files.cases import CaseFiles, read_case
from bosslib.files.kept_scan import keep_scan
from bosslib.files.scene_content import Kind
from bosslib.panels.dialogs import with_controls
from bosslib.scene.cases import Inputs
from bosslib.scene.folders import result_folders
from bosslib.scene.models import models_in
from bosslib.scene.results import errors_mm, stored_body
from BOSSModel import BOSSModelLogic
from input_files import FORMS
from SlicerHarness.user import cells, choose, pause
from SlicerHarness.views import SliceView

REPOSITORY = Path(__file__).parents[2]
SCRIPT = REPOSITORY / "Resources" / "Scripts" / "boss_batch.py"


def examples(language):
    return re.findall(f"```{language}\n(.*?)```", (REPOSITORY / "docs/slicer.md").read_text("utf-8"), re.S)


def commands(program):
    """The arguments of each line of the manual that starts it."""
    return [line.split()[1:] for line in "".join(examples("sh")).splitlines() if line.startswith(program)]


def test_the_script_does_the_good_cases_and_names_the_bad(data, template, scene, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases, scenes, study = Path("cases"), tmp_path / "scenes", "my-study"
    shutil.copytree(min((data / "test").glob("pelvis-*")), cases / "pelvis")
    (cases / "empty").mkdir()
    (cases / "Übersicht.csv").write_text("Our patients;;\n;;\nCase;Sex;Height\npelvis;male;1,75\n", "utf-8")
    (line,) = commands("Slicer")
    script, *arguments = line[line.index("--python-script") + 1 :]
    with monkeypatch.context() as patch:
        patch.setattr(sys, "argv", [script, *arguments, "--estimate"])
        patch.setitem(sys.modules, "qt", None)  # the logic needs no Qt
        with pytest.raises(SystemExit, match="2"):
            runpy.run_path(str(REPOSITORY / script), run_name="__main__")
    printed = capsys.readouterr()
    assert [line.split(":")[0] for line in printed.err.splitlines()] == ["empty"]
    assert printed.out.startswith("pelvis: Structures:")
    assert [path.name for path in scenes.glob("*.mrb")] == ["pelvis.mrb"]
    assert BOSSModelLogic().listCases(study) == {"pelvis": ""}
    scene.Clear()
    assert scene.ReadFromMRB(str(scenes / "pelvis.mrb"))
    assert errors_mm(*result_folders(Kind.REGISTERED))["hip_left"] < 1
    assert str(stored_body(*result_folders(Kind.ESTIMATED)).read(template).patient) == "M, 175 cm"


def test_the_manuals_example_runs(data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(min((data / "test").glob("pelvis-*")), "case")
    (example,) = examples("python")
    exec(example, {})
    assert 0.3 < float(capsys.readouterr().out) < 1


@pytest.mark.parametrize(("outcome", "code"), [(lambda *_: None, 0), (lambda *_: 1 / 0, 1)])
def test_the_exit_code_tells_success_from_a_fault(tmp_path, outcome, code, monkeypatch):
    (tmp_path / "a").mkdir()
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), str(tmp_path), "scenes"])
    script = runpy.run_path(str(SCRIPT))["main"]
    monkeypatch.setitem(script.__globals__, "process", outcome)
    assert script() == code


def test_a_scene_from_the_command_line_opens_with_everything_in_place(abdomen, template, scene, open_panel, tmp_path):
    result, path = tmp_path / 'Jürgen <b> & "co"', tmp_path / "case.mrb"
    ours = {"segmentations/": abdomen, "ct.nii.gz": abdomen / "ct.nii.gz", "registered": result, "case.mrb": path}
    assert [main([str(ours.get(word, word)) for word in line]) for line in commands("boss")] == [0, 0]
    panel, view = open_panel("BOSSRegistration"), SliceView(None, "Coronal")
    assert scene.ReadFromMRB(str(path))
    pause()

    body, folder = read_body(result, template), panel.folder(Kind.REGISTERED)
    assert folder.GetName() == f"{result.name}: registered body"
    hierarchy = scene.GetSubjectHierarchyNode()
    for name, model in models_in(folder).items():
        assert np.array_equal(slicer.util.arrayFromModelPoints(model), body.vertices[template.span(name)])
        assert hierarchy.GetItemDataNode(hierarchy.GetItemParent(hierarchy.GetItemByDataNode(model))) is folder
    assert errors_mm(folder) == pytest.approx(body.errors_mm, abs=1e-3)
    assert cells(panel.findings) == [[with_controls(finding.message)] for finding in body.findings]

    case, truth = panel.inputs().snapshot().case(), read_case(CaseFiles(abdomen))
    assert set(case.segmentation.empty) == set(truth.segmentation.empty)
    points = body.vertices[::7]
    assert np.array_equal(case.ct.at(points, 0), truth.ct.at(points, 0))
    for label, mask in truth.segmentation.masks.items():
        assert np.array_equal(case.segmentation.masks[label].at(points, 0), mask.at(points, 0))

    picture = np.asarray(view.picture(), int)
    view.picture().save(tmp_path / "coronal.png")
    assert (np.abs(picture - STRUCTURES["liver"].colour) < 4).all(axis=-1).any()
    assert ((np.ptp(picture, axis=-1) == 0) & (picture[..., 0] > 50)).mean() > 0.2  # the grey of the CT
    choose(panel.colouring, "Distance to the scan")
    assert BOSSModelLogic().addToStudy([folder], tmp_path / "study").cases == 1


def test_overlapping_segments_and_a_body_without_a_scan_make_scenes_too(scene, open_panel, tmp_path):
    assert main(["estimate", "--sex", "F", "--height", "161", "-o", str(tmp_path / "default")]) == 0
    assert main(["export", str(tmp_path / "default"), "--format", "scene", "-o", str(tmp_path)]) == 0
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    assert str(open_panel("BOSSEstimator").patient.get()) == "F, 161 cm"

    scene.Clear()
    case = read_case(FORMS["seg_nrrd_with_layers_that_reuse_a_value"](tmp_path))
    keep_scan(tmp_path / "default", case)
    assert main(["export", str(tmp_path / "default"), "--format", "scene", "-o", str(tmp_path)]) == 0
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    masks = Inputs(scene.GetFirstNodeByClass("vtkMRMLSegmentationNode")).snapshot().case().segmentation.masks
    assert {label: mask.voxels.sum() for label, mask in masks.items()} == {
        label: mask.voxels.sum() for label, mask in case.segmentation.masks.items()
    }
