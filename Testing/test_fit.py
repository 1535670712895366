"""`boss fit`, on synthetic scans of bodies drawn from the model."""

import json

import numpy as np
import pytest

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import BONES, ORGANS
from bosslib.cli.main import main
from bosslib.errors import InputError
from bosslib.model.postures import posture
from bosslib.workflows.fit import FitOptions, fit
from synthetic_bodies import scanned, vertex_errors


@pytest.fixture(scope="module")
def truth(model):
    return model.sound_vertices(
        model.space.draw(Patient(), np.random.default_rng(3)), posture(model.template.skeleton, "up")
    )


@pytest.fixture(scope="module")
def case(template, truth):
    meshes = template.parts(truth)
    return scanned(meshes, 2.0, meshes["vertebrae_T1"].points[:, 2].max(), meshes["hip_left"].points[:, 2].min() - 30)


def test_more_components_fit_more_closely(template, truth, case):
    few, every = (fit(FitOptions(case, components=count)).body for count in (5, None))
    assert vertex_errors(template, every, truth, BONES) < min(2, vertex_errors(template, few, truth, BONES) / 2)


def test_hidden_organs_are_predicted_with_honest_intervals(template, truth, case):
    body = fit(FitOptions(case, use=["vertebrae_*", "rib_*", "hip_*", "sacrum"])).body
    organs, spine = template.within(*ORGANS), template.within("vertebrae_L1")
    assert (body.status["liver"], body.status["vertebrae_L1"]) == ("inferred", "observed")
    assert body.errors_mm["liver"] > 2 * body.errors_mm["vertebrae_L1"]
    assert body.deviations[organs].mean() > 3 * body.deviations[spine].mean()
    assert 0.7 < (np.abs(body.vertices - truth) < 1.645 * body.deviations)[organs].mean() < 0.995


def test_a_pattern_that_matches_nothing_is_refused(case):
    with pytest.raises(InputError, match="livre"):
        fit(FitOptions(case, use=["liver", "livre"]))


def test_a_fit_reports_its_deviations_and_is_no_evidence(data, tmp_path, capsys):
    assert main(["fit", str(data / "test/legs-z001"), "--use", "hip_*", "-o", str(tmp_path / "fit")]) == 0
    structures = json.loads((tmp_path / "fit/report.json").read_text())["structures"]
    assert structures["hip_left"]["deviation_mm"] < structures["femur_left"]["deviation_mm"]
    assert main(["add", str(tmp_path / "fit"), "--study", str(tmp_path / "study")]) == 2
    assert "no evidence" in capsys.readouterr().err
