from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import subspace_angles

from bosslib.anatomy.patient import Patient
from bosslib.estimation.default_patient import default_patient
from bosslib.learning.correctives import with_correctives_refined
from bosslib.learning.mirroring import Mirror
from bosslib.learning.ppca import posterior, ppca, validated
from bosslib.learning.samples import Sample, sample_of
from bosslib.learning.unposing import unposed
from bosslib.learning.update import updated
from bosslib.model.postures import posture
from bosslib.model.shape_space import pose_features


@pytest.fixture
def low_rank():
    random = np.random.default_rng(0)
    modes = np.linalg.qr(random.standard_normal((80, 3)))[0].T * [[30], [20], [10]]
    clean = 5 + random.standard_normal((300, 3)) @ modes
    return modes, clean, clean + 0.2 * random.standard_normal(clean.shape), random.random(clean.shape) > 0.4


def test_ppca_recovers_a_subspace_and_its_noise_through_holes(low_rank):
    modes, clean, noisy, observed = low_rank
    fitted = ppca(np.where(observed, noisy, 0), observed, 3)
    assert np.degrees(subspace_angles(fitted.modes.T, modes.T)).max() < 2
    assert fitted.noise == pytest.approx(0.2, rel=0.1)
    filled = fitted.mean + posterior(fitted, noisy, observed)[0] @ fitted.modes
    assert np.abs(filled - clean)[~observed].mean() < 0.1


def test_ppca_without_holes_is_pca(low_rank):
    noisy = low_rank[2]
    fitted = ppca(noisy, np.ones(noisy.shape, bool), 3)
    _, values, vectors = np.linalg.svd(noisy - noisy.mean(axis=0), full_matrices=False)
    assert np.allclose(fitted.mean, noisy.mean(axis=0))
    assert np.allclose(np.abs(fitted.modes @ vectors[:3].T), np.diag(values[:3] / np.sqrt(len(noisy))), atol=0.01)


def test_unposing_undoes_any_pose(model):
    pose, patient = posture(model.template.skeleton, "up", "spread"), Patient("F", 160, 70)
    pose.rotations[:20] += 0.05
    pose.translation[:] = 100
    rest = model.rest_vertices(model.space.given(patient)[0])
    body = replace(default_patient(model, patient, pose), vertices=model.template.posed(rest, pose))
    assert np.ptp(unposed(model.template, body) - rest, axis=0).max() < 1e-6


def test_an_update_learns_what_was_observed_and_nothing_that_was_inferred(model):
    template, body = model.template, default_patient(model, Patient())
    trunk = ~template.within("skin", "spleen")

    def mean_after(liver_mm, spleen_mm):
        shifts = np.outer(liver_mm * template.within("liver") + spleen_mm * template.within("spleen"), [0, 0, 1])
        status = dict.fromkeys(template.names, "observed")
        sample = sample_of(template, replace(body, vertices=body.vertices + shifts, observed=trunk, status=status))
        return template.basis.matrix @ updated(template, model.space, [sample]).mean

    plain = mean_after(0, 0)
    assert 0.3 < (mean_after(20, 0) - plain)[template.span("liver"), 2].mean() < 10
    assert np.abs(mean_after(0, 50) - plain).max() < 0.05


def drawn(model, count, shown, random, change=lambda rotations: 0.0):
    """Synthetic samples that show the structures named."""
    template, space = model.template, model.space
    observed = template.patch_weights.T @ template.within(*shown) > 0
    for _ in range(count):
        rotations = 0.5 * random.standard_normal((len(template.skeleton.names), 3))
        coefficients = space.coefficients(space.draw(Patient(), random)) + change(rotations)
        yield Sample(coefficients.astype(np.float32), observed, np.full(3, np.nan), rotations)


def test_lone_livers_teach_their_form_and_not_their_place(model):
    template, random, liver = model.template, np.random.default_rng(0), model.template.span("liver")
    across = template.mesh.points[:, 0] - template.mesh.points[liver, 0].mean()
    bend = np.outer((across / 30) ** 2 * template.within("liver"), [0, 1, 0])
    change = template.basis.project(bend + np.array([0, 0, 80]))
    space = updated(template, model.space, list(drawn(model, 60, ["liver"], random, lambda _: change)))
    learned = (template.basis.matrix @ (space.mean - model.space.mean))[liver]
    assert np.abs(learned.mean(axis=0)).max() < 1.5
    assert np.corrcoef(learned[:, 1], bend[liver, 1])[0, 1] > 0.7
    assert np.array_equal(space.modes, model.space.modes)
    counts = {
        name: new.patients - old.patients
        for name, new, old in zip(template.names, space.local, model.space.local, strict=True)
    }
    assert {name: count for name, count in counts.items() if count} == {"liver": 60}


def test_a_mirror_image_has_the_other_sides_bones_and_no_organs(model):
    template = model.template
    shift = np.outer(template.within("hip_left", "sacrum", "liver"), [5.0, 2, 1])
    (sample,) = drawn(model, 1, ["hip_left", "sacrum", "liver"], np.random.default_rng(0))
    image = Mirror(template)(replace(sample, coefficients=template.basis.project(shift)))
    assert [name for name, span in template.patch_spans.items() if image.observed[span].any()] == [
        "sacrum",
        "hip_right",
    ]
    moved = (template.basis.matrix @ image.coefficients)[template.within("sacrum", "hip_right")]
    assert np.allclose(moved, [-5, 2, 1], atol=0.05)


@pytest.mark.parametrize(("count", "supported"), [(10, False), (80, True)])
def test_a_pose_corrective_is_learned_only_from_a_cohort_that_supports_it(model, count, supported):
    template, knee = model.template, model.template.skeleton.index("tibia_left")
    to_knee = np.linalg.norm(template.mesh.points - (template.joint_regressor @ template.mesh.points)[knee], axis=1)
    bulge = template.basis.project(
        25 * (np.exp(-((to_knee / 80) ** 2)) * template.layer("skin"))[:, None] * template.mesh.normals
    )

    def change(rotations):
        return bulge * pose_features(rotations)[9 * knee + 7]

    samples = list(drawn(model, count, ["skin", "femur_left"], np.random.default_rng(0), change))
    space, bent = (
        with_correctives_refined(template, model.space, samples),
        posture(template.skeleton, legs="bent").rotations,
    )
    left = np.linalg.norm(template.basis.matrix @ (space.correction(bent) - change(bent)))
    assert (left < 0.7 * np.linalg.norm(template.basis.matrix @ change(bent))) == supported


def test_the_number_of_modes_and_the_noise_come_from_the_data(low_rank):
    _, _, noisy, observed = low_rank
    assert validated(np.where(observed, noisy, 5), observed, range(1, 9)) == (3, pytest.approx(0.2, rel=0.3))
