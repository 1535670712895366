from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import subspace_angles

from bosslib.anatomy.patient import Patient
from bosslib.estimation.default_patient import default_patient
from bosslib.learning.ppca import posterior, ppca
from bosslib.learning.samples import sample_of
from bosslib.learning.unposing import unposed
from bosslib.learning.update import updated
from bosslib.model.postures import posture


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
