"""Evaluating a model: the measures on bodies whose errors are known, and the report."""

import csv
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import STRUCTURES
from bosslib.cli.main import main
from bosslib.estimation.methods import METHODS
from bosslib.evaluation import trials
from bosslib.evaluation.measurements import Measure, Measurement, Reference
from bosslib.evaluation.portrait import cumulative_variance, faults_of
from bosslib.evaluation.rendering import PIXEL_MM, picture
from bosslib.evaluation.results import gather
from bosslib.evaluation.specificity import aligned_distances, specificity, whole_shapes
from bosslib.evaluation.summary import summary
from bosslib.evaluation.trials import BASELINE, CaseEvaluation, Protocol, Trial, evaluate_case
from bosslib.files.charts import box_plot
from bosslib.files.evaluation_report import write_report
from bosslib.files.model_file import write_model
from bosslib.model.body import Body
from bosslib.model.postures import posture
from bosslib.surfaces.extraction import extract_surfaces
from synthetic_bodies import scanned
from test_studies import T13

FORMULA = '=1+1<script>alert("x")</script>'


def registered(model, shape, whole, **changes):
    template, pose = model.template, posture(model.template.skeleton)
    status = {name: "observed" if name in whole else "inferred" for name in template.names}
    vertices, observed = model.vertices(np.array(shape, float), pose), template.within(*whole)
    return replace(
        Body(template.fingerprint, vertices, pose, observed, observed * 0.0, status, {}, Patient()), **changes
    )


def measured(measurements):
    return {(own.measure, own.structure): own.value for own in measurements}


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def small(model):
    return model.truncated(3)


@pytest.fixture(scope="module")
def evaluation(small):
    def case(protocol, **errors_mm):
        own = [Measurement(Measure.VERTEX, name, *value) for name, value in errors_mm.items()]
        doubled = [each._replace(value=2 * each.value) for each in own]
        return CaseEvaluation({Trial(protocol): own, BASELINE: doubled})

    cases = {
        FORMULA: case(Protocol.VERTICES, liver=(1.0, 300), spleen=(5.0, 100)),
        "second": case(Protocol.VERTICES, liver=(4.0, 10)),
        "third": case(Protocol.FIT_SKELETON, liver=(50.0, 10), spleen=(90.0, 10)),
        "odd": CaseEvaluation(held_back=T13.message),
    }
    cases["third"].trials[Trial(Protocol.FIT_SKELETON)].append(Measurement(Measure.SURFACE, "liver", 7.0, 1))
    return gather(small, cases, {"broken": "<b>unreadable</b>"}, random_bodies=1)


def test_only_observed_vertices_are_measured(small, template):
    body = registered(small, [0, 0, 0], ["liver", "spleen"])
    body.observed[template.span("spleen")][::2], body.status["spleen"] = False, "partial"
    vertices = body.vertices + np.where(body.observed[:, None], [3, 4, 0], 100)
    assert measured(Reference(template, body).vertex_errors(vertices)) == pytest.approx(
        {(Measure.VERTEX, "liver"): 5, (Measure.CENTROID, "liver"): 5, (Measure.VERTEX, "spleen"): 5}
    )


@pytest.mark.parametrize(("stated_mm", "percent"), [(2.0, 90), (1.0, 59)])
def test_honest_intervals_cover_90_percent_and_narrow_ones_less(small, template, stated_mm, percent):
    body = registered(small, [0, 0, 0], ["skin"])
    noise = np.random.default_rng(0).normal(0, 2, body.vertices.shape)
    fitted = replace(body, vertices=body.vertices + noise, deviations=np.full_like(noise, stated_mm))
    found = measured(Reference(template, body).fit_errors(fitted))
    assert found[Measure.COVERAGE, "skin"] == pytest.approx(percent, abs=1)


def test_a_body_of_the_model_is_fitted_and_predicted_better_than_by_the_mean(small, template, monkeypatch):
    patient, given = Patient("M", 190, 110), []
    body = registered(small, small.space.given(patient)[0], ["skin", "liver", "sacrum"], patient=patient)
    meshes = {name: template.part(body.vertices, name) for name in ("skin", "liver", "sacrum")}

    def fit_scan(model, scan, patient, use):
        given.append(set(scan.only(use).surfaces))
        return replace(body, deviations=np.ones_like(body.vertices))

    monkeypatch.setattr(trials, "fit_scan", fit_scan)
    found = evaluate_case(small, body, extract_surfaces(scanned(meshes, 6.0)))
    errors = {trial: measured(own)[Measure.VERTEX, "liver"] for trial, own in found.trials.items()}
    for protocol in (Protocol.VERTICES, Protocol.METADATA, Protocol.SKIN):
        assert errors[Trial(protocol)] < errors[BASELINE] / 3
    assert given == [{"skin", "liver", "sacrum"}, {"skin"}, {"sacrum"}]


def test_a_case_with_serious_findings_is_not_measured(small):
    found = evaluate_case(small, registered(small, [0, 0, 0], ["liver"], findings=(T13,)), None)
    assert (found.held_back, found.trials) == (T13.message, {})


def test_alignment_forgives_a_motion_and_holes_but_no_mirror_image():
    points = np.random.default_rng(0).normal(0, 30, (40, 3))
    others = np.array([Rotation.from_rotvec([1, 2, 0]).apply(points) + 50, points * [-1, 1, 1]])
    others[0, :9] = points[-3:] = np.nan
    moved, mirrored = aligned_distances(points, others)
    assert moved < 1e-6
    assert mirrored > 10


def test_a_model_is_less_specific_to_cases_unlike_its_bodies(small, template):
    own = [whole_shapes(template, registered(small, [first, 0, 0], ["liver"])) for first in (-1, 1)]
    alike, unlike = (specificity(small, [{"liver": size * c["liver"]} for c in own])["liver"] for size in (1, 1.5))
    assert alike.cases == 2
    assert 2 * alike.synthetic_mm < unlike.synthetic_mm
    assert unlike.real_mm == pytest.approx(1.5 * alike.real_mm, rel=1e-3)


def test_cumulative_variance_is_that_of_the_truncated_models_vertices(model):
    def variance(components):
        own = model.truncated(components)
        mean = own.rest_vertices(np.zeros(components))
        return sum(np.square(own.rest_vertices(shape) - mean).sum() for shape in np.eye(components))

    count = len(model.space.modes) + 5
    shares = cumulative_variance(model)["whole body"]
    assert shares[0] / shares[count - 1] == pytest.approx(variance(1) / variance(count), rel=1e-4)
    assert shares[-1] == pytest.approx(100)


def test_a_bone_through_the_skin_and_a_fold_are_found(template):
    vertices = template.mesh.points.copy()
    before = faults_of(template, vertices)
    vertices[template.span("sternum"), 1] += 200
    skin = template.part(vertices, "skin")
    first, second, third = skin.faces[np.linalg.norm(skin.face_vectors, axis=1).argmax()]
    skin.points[first] = skin.points[second] + skin.points[third] - skin.points[first]
    after = faults_of(template, vertices)
    assert set(after.bones_outside.split()) - set(before.bones_outside.split()) == {"sternum"}
    assert after.folded_skin_edges > before.folded_skin_edges


def test_a_picture_is_to_scale_and_shows_the_liver_on_the_patients_right(template, monkeypatch):
    monkeypatch.setitem(STRUCTURES, "liver", replace(STRUCTURES["liver"], colour=(0, 255, 0)))
    pixels = np.asarray(picture(template, template.mesh.points), int)
    drawn_rows = np.flatnonzero((pixels < 255).any(axis=(1, 2)))
    assert np.ptp(drawn_rows) * PIXEL_MM == pytest.approx(np.ptp(template.mesh.points[:, 2]), abs=3 * PIXEL_MM)
    rows, columns = np.nonzero(pixels[..., 1] > pixels[..., 0] + 50)
    assert rows.mean() < pixels.shape[0] / 2
    assert columns.mean() < pixels.shape[1] / 2 - 5


def test_a_box_plot_sets_an_outlier_apart():
    chart = ElementTree.fromstring(box_plot({"a<b": {"fit": [1, 2, 3, 4, 40]}}, "mm"))
    assert [title.text for title in chart.iter("title")] == ["median 3.00", "40.00"]
    assert "a<b (n = 5)" in chart.itertext()


def test_the_summary_weighs_vertices_within_a_case_and_pairs_the_baseline(evaluation):
    rows = {row[:4]: row for row in summary(evaluation)}
    organs = rows[Protocol.VERTICES, "all", Measure.VERTEX, "organs"]
    assert (*organs.spread, organs.mean_shape) == pytest.approx((3, 2**0.5, 2, 4, 2, 6))
    assert "1 of 2 structures" in rows[Protocol.FIT_SKELETON, "all", Measure.SURFACE, "organs"].note
    assert "fewer than 25" in rows[Protocol.VERTICES, "25", Measure.VERTEX, "organs"].note


def test_names_stay_text_and_what_no_case_allows_is_said(evaluation, tmp_path):
    write_report(tmp_path, evaluation, "<i>mine</i>")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert not re.search("<script>|<b>unreadable|<i>mine", page)
    for text in ("&lt;script&gt;", T13.message, "needs a known sex, height and weight", "needs skin"):
        assert text in page
    statuses = {row["case"]: row["status"] for row in rows_of(tmp_path / "cases.csv")}
    assert (statuses[f"'{FORMULA}"], statuses["odd"], statuses["broken"]) == ("evaluated", "held back", "skipped")


def test_the_estimators_are_compared_by_sex_and_called_synthetic(evaluation, tmp_path):
    write_report(tmp_path, evaluation, "mine")
    rows = rows_of(tmp_path / "default_patients.csv")
    errors = {(row["method"], row["sex"]): float(row["mean_mm"]) for row in rows}
    assert set(errors) == {(method, sex) for method in METHODS for sex in "FM"}
    assert all(errors["posterior", sex] < errors["linear", sex] for sex in "FM")
    assert "These bodies are synthetic" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_command_reports_on_a_real_case_and_skips_a_bad_one(data, small, tmp_path, capsys):
    cases, report = tmp_path / "cases", tmp_path / "report"
    shutil.copytree(data / "test" / "legs-z001", cases / "legs")
    (cases / "empty").mkdir()
    write_model(tmp_path / "small.boss", small)
    options = ["--model", str(tmp_path / "small.boss"), "--jobs", "1", "--random-bodies", "1"]
    assert main(["evaluate", str(cases), "-o", str(report), *options]) == 0
    assert "Evaluated 1, held back 0 and skipped 1" in capsys.readouterr().out

    page = (report / "report.html").read_text(encoding="utf-8")
    assert re.findall(r"<h2>Figure (\w+)", page) == ["5", "6", "7a", "7b", "8", "9", "10", "11"]
    assert set(re.findall(r'(?:src|href)="(\w*)', page)) == {"data"}
    protocols = {row["protocol"] for row in rows_of(report / "measurements.csv")}
    assert protocols == {Protocol.MEAN, Protocol.VERTICES, Protocol.METADATA, Protocol.FIT}
    (surface,) = (row for row in rows_of(report / "summary.csv") if row["measure"] == Measure.SURFACE and row["value"])
    assert (surface["structures"], surface["n"]) == ("bones", "1")
    assert 0.5 < float(surface["value"]) < 8


@pytest.mark.parametrize(("options", "message"), [([], "No case in"), (["--jobs", "0"], "--jobs is 0")])
def test_bad_input_leaves_no_report(tmp_path, capsys, options, message):
    (tmp_path / "cases" / "empty").mkdir(parents=True)
    assert main(["evaluate", str(tmp_path / "cases"), "-o", str(tmp_path / "report"), *options]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "report").exists()
