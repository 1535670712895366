"""Default patients laid over scans."""

import csv
import json

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bosslib.anatomy.patient import Patient
from bosslib.cli.main import main
from bosslib.errors import InputError
from bosslib.estimation.default_patient import default_patient
from bosslib.evaluation.comparison import compared
from bosslib.files.cases import CaseFiles, read_case
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.transforms import affine, transformed
from bosslib.geometry.volume import Grid, Volume
from bosslib.surfaces.extraction import extract_surfaces
from bosslib.surfaces.segmentation import Case, Segmentation
from bosslib.workflows.estimate import EstimateOptions, estimate


@pytest.mark.parametrize("degrees", [(0, 0, 0), (0, 175, 140)])
def test_a_body_finds_the_vertebrae_of_a_bare_ct_however_the_patient_lies_and_keeps_its_shape(data, model, degrees):
    case = read_case(CaseFiles(data / "test" / "abdomen-ct-3mm"))
    turn = affine(Rotation.from_euler("xyz", degrees, degrees=True).as_matrix(), np.array([40.0, -300, 900]))
    ct = Volume(case.ct.voxels, Grid(case.ct.grid.shape, turn @ case.ct.grid.index_to_ras))
    result = estimate(EstimateOptions(Patient(), Case("a turned CT", Segmentation(), ct)))
    for name in ("vertebrae_L1", "vertebrae_L3", "vertebrae_L5"):
        mask = case.segmentation.masks[name]
        centre = transformed(np.argwhere(mask.voxels).mean(axis=0), turn @ mask.grid.index_to_ras)
        assert np.linalg.norm(result.template.part(result.body.vertices, name).points.mean(axis=0) - centre) < 18
    assert result.body.vertices == pytest.approx(default_patient(model, Patient(), result.body.pose).vertices)
    assert list(result.comparison) == ["skin"]


def test_an_image_that_is_no_ct_is_refused():
    labels = Volume(np.ones((20, 20, 20), np.uint8), Grid((20, 20, 20), np.diag([3.0, 3, 3, 1])))
    with pytest.raises(InputError, match="Hounsfield"):
        estimate(EstimateOptions(Patient(), Case("a mask", Segmentation(), labels)))


def test_dicom_fills_in_what_the_user_leaves_out_and_the_comparison_is_written(data, tmp_path):
    assert main(["estimate", "--sex", "M", "--on", str(data / "test" / "slab-dicom"), "-o", str(tmp_path)]) == 0
    patient = json.loads((tmp_path / "report.json").read_text())["patient"]
    assert (patient["weight_kg"], patient["height_cm"]) == (79, None)
    assert patient["sources"]["weight_kg"].startswith("DICOM PatientWeight")
    with (tmp_path / "comparison.csv").open() as file:
        liver = next(row for row in csv.DictReader(file) if row["structure"] == "liver")
    assert float(liver["dice"]) > 0.5
    assert liver["cut"] == "True"
    assert float(liver["default_ml"]) < 1300  # only what lies within the slab
    assert (tmp_path / "distances.png").exists()


def test_the_comparison_measures_a_known_difference(model, template):
    body = default_patient(model, Patient())
    heart, kidney = (template.part(body.vertices, name) for name in ("heart", "kidney_left"))
    smaller = Mesh(heart.points.mean(axis=0) + 0.9 * (heart.points - heart.points.mean(axis=0)), heart.faces)
    scan = extract_surfaces(Case("synthetic", Segmentation(meshes={"heart": smaller, "kidney_left": kidney})))
    measured, rows = compared(template, body, scan)
    assert rows["kidney_left"].dice == 1
    assert rows["kidney_left"].distance_mm < 0.2
    assert rows["heart"].dice == pytest.approx(2 * 0.9**3 / (1 + 0.9**3), abs=0.01)
    assert rows["heart"].actual_ml / rows["heart"].default_ml == pytest.approx(0.9**3)
    assert 4 < np.nanmean(measured.residuals[template.span("heart")]) < 7
