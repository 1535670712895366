"""Default patients: the methods, the posterior and its intervals."""

import json
from dataclasses import replace

import numpy as np
import pytest

from bosslib.anatomy.patient import Patient
from bosslib.cli.commands.estimate import METHOD_HELP
from bosslib.cli.main import main
from bosslib.errors import InputError
from bosslib.estimation import methods, regressions
from bosslib.estimation.default_patient import default_patient, estimated
from bosslib.estimation.posterior import drawn
from bosslib.estimation.training import Bodies
from bosslib.evaluation.portrait import faults_of
from bosslib.model.gauge import ROOT_WEIGHT, gauge_of
from bosslib.model.measures import height_cm, weight_kg
from bosslib.workflows.estimate import EstimateOptions, estimate

WOMAN = Patient("F", 165, 62)


def measured(model, patient, *names):
    return gauge_of(model).read(estimated(model, patient).coefficients, names, patient.sex)


@pytest.mark.parametrize("sex", "FM")
@pytest.mark.parametrize(("height", "bmi"), [(145, 17), (200, 17), (172, 27), (145, 50), (200, 50)])
def test_the_finished_mesh_is_as_tall_and_heavy_as_asked_and_has_its_bones_inside(model, template, sex, height, bmi):
    vertices = default_patient(model, Patient(sex, height, bmi * height**2 / 1e4)).vertices
    assert height_cm(template, vertices) == pytest.approx(height, abs=0.5)
    assert weight_kg(template, vertices, sex) == pytest.approx(bmi * height**2 / 1e4, rel=0.02)
    assert not faults_of(template, vertices).bones_outside


def test_a_model_whose_cases_stated_nothing_still_meets_height_and_weight(model):
    space = replace(model.space, trait_modes=0 * model.space.trait_modes, trait_mean=0 * model.space.trait_mean)
    unaware = replace(model, space=space)
    assert measured(unaware, Patient("M", 190, 70), "stature", ROOT_WEIGHT) == pytest.approx([1900, 70**0.5], rel=0.004)


def test_given_girths_are_met_and_tell_of_the_others(model):
    names = "waist", "hip", "sagittal_diameter", "thigh", ROOT_WEIGHT
    apple, pear = (measured(model, replace(WOMAN, waist_cm=w, hip_cm=h), *names) for w, h in ((92, 94), (72, 102)))
    assert [*apple[:2], *pear[:2]] == pytest.approx([920, 940, 720, 1020], abs=5)
    assert apple[2] > pear[2] + 15
    assert apple[3] < pear[3] - 15
    assert apple[4] == pytest.approx(pear[4], rel=0.005)


def test_the_old_have_a_larger_waist_at_the_same_weight(model):
    young, old = (measured(model, replace(WOMAN, age_years=age), "waist")[0] for age in (25, 75))
    assert old > young + 30


def test_the_girths_of_women_and_of_the_heavy_are_less_sure(model):
    patients = Patient("M", 170, 60), Patient("F", 170, 60), Patient("F", 170, 100)
    assert (np.diff([np.ptp(estimated(model, each).uncertainty().measures()["chest"]) for each in patients]) > 20).all()


def test_the_more_is_known_the_smaller_the_deviations(model):
    known = Patient(), Patient("F"), WOMAN, replace(WOMAN, waist_cm=80, hip_cm=98, chest_cm=90)
    means = [default_patient(model, patient).deviations.mean() for patient in known]
    assert (np.diff(means) < 0).all()


def test_the_intervals_and_deviations_hold_for_synthetic_people_like_the_patient(model, template):
    result, random = estimate(EstimateOptions(WOMAN)), np.random.default_rng(0)
    shapes = [drawn(model, WOMAN, random) for _ in range(60)]
    bodies = np.array([model.vertices(shape, result.body.pose) for shape in shapes], np.float32)
    assert weight_kg(template, bodies[0].astype(float), "F") == pytest.approx(62, rel=0.02)

    roots = np.array([template.joint_regressor[[0]] @ body for body in bodies])
    spreads = (bodies - roots)[:, ::50].std(axis=0)
    assert np.median(spreads / result.body.deviations[::50]) == pytest.approx(1, abs=0.15)
    bodies -= roots - template.joint_regressor[[0]] @ result.body.vertices
    volumes, places = [], []
    for name in ("liver", "spleen", "heart", "kidney_left"):
        organ, meshes = result.organs[name], [template.part(body.astype(float), name) for body in bodies]
        volumes += [organ.volume_ml.low < mesh.volume_ml < organ.volume_ml.high for mesh in meshes]
        low, _, high = np.transpose(organ.centre_mm)
        centres = np.array([np.average(mesh.points, 0, mesh.point_areas) for mesh in meshes])
        places.append((low < centres) & (centres < high))
    assert 0.82 < np.mean(volumes) < 0.96
    assert 0.82 < np.mean(places) < 0.96


def test_a_rare_value_is_flagged_and_an_impossible_girth_refused(model):
    assert not default_patient(model, WOMAN).findings
    for rare in (Patient("F", 195), Patient("M", 180, 52), replace(WOMAN, waist_cm=99)):
        assert [finding.code for finding in default_patient(model, rare).findings] == ["rare_patient"]
    with pytest.raises(InputError, match=r"waist is 150 cm.*covers \d+ to 1[01]\d cm"):
        default_patient(model, replace(WOMAN, waist_cm=150))


@pytest.mark.parametrize("method", methods.LEARNED)
def test_every_method_gives_about_the_body_that_was_asked_for(model, template, method):
    body = default_patient(model, Patient("F", 170, 80, waist_cm=95), method=method)
    assert height_cm(template, body.vertices) == pytest.approx(170, abs=2)
    assert weight_kg(template, body.vertices, "F") == pytest.approx(80, rel=0.15 if method == "linear" else 0.05)
    assert [finding.code for finding in body.findings] == ["unused_values"]
    assert method in METHOD_HELP


def test_a_mode_that_learning_left_empty_does_no_harm(model, template):
    modes = model.space.modes.copy()
    modes[-1] = 0
    body = default_patient(replace(model, space=replace(model.space, modes=modes)), WOMAN, method="asm")
    assert height_cm(template, body.vertices) == pytest.approx(165, abs=2)


@pytest.fixture(scope="module")
def curved():
    """Bodies whose first component is linear in the height, and whose second is quadratic in the weight."""
    measures = np.random.default_rng(0).normal([170, 75], [8, 12], (400, 2))
    height, weight = ((measures - [170, 75]) / [8, 12]).T
    return Bodies(np.ones(400, bool), measures, np.column_stack([np.ones(400), height, weight**2]), np.full(3, 10.0))


def test_linear_regression_has_no_intercept(curved):
    assert not regressions.linear(curved)(np.zeros((1, 2))).any()


def test_the_shape_model_and_the_linear_kernel_agree_as_in_the_paper(curved):
    by_kernel = regressions.kernel_pca(regressions.linear_kernel, curved)(curved.measures)
    assert regressions.active_shape_model(curved)(curved.measures) == pytest.approx(by_kernel, abs=1e-6)


@pytest.mark.parametrize(("method", "follows"), [("kpca-gaussian", True), ("network", True), ("asm", False)])
def test_only_the_nonlinear_methods_follow_a_curve(curved, method, follows):
    misses = methods.LEARNED[method][1](curved, True)(curved.measures) - curved.shapes
    assert (np.abs(misses[:, 2]).mean() < 0.25) == follows


def test_without_torch_the_network_says_how_to_get_it(curved, monkeypatch):
    monkeypatch.setattr(methods, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install torch"):
        methods.LEARNED["network"][1](curved, True)


def test_the_command_takes_units_and_reports_sources_and_intervals(tmp_path):
    given = ["estimate", "--sex", "male", "--height", "1.75m", "--weight", "154lb", "--posture", "arms-up"]
    assert main([*given, "-o", str(tmp_path)]) == 0
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["patient"]["sources"]["weight_kg"] == "the command line: '154lb', read as 69.85 kg"
    low, liver, high = report["intervals"]["volumes_ml"]["liver"]
    assert low < liver == pytest.approx(report["structures"]["liver"]["volume_ml"], abs=0.1)
    assert liver < high


@pytest.mark.parametrize("wrong", [["--age", "9"], ["--method", "magic"], ["--posture", "prone"], ["--height", "0.9"]])
def test_the_command_refuses_what_it_does_not_cover(tmp_path, wrong):
    assert main(["estimate", *wrong, "-o", str(tmp_path / "out")]) == 2
    assert not (tmp_path / "out").exists()
