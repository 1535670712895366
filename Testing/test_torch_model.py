from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse

from bosslib.anatomy.patient import Patient
from bosslib.model.postures import posture
from bosslib.model.torch_model import TorchBodyModel


@pytest.fixture(scope="module")
def corrected(model):
    """With random pose correctives, which the shipped model has none of."""
    correctives = sparse.random_array(model.space.correctives.shape, density=1e-3, format="csr", random_state=0)
    return replace(model, space=replace(model.space, correctives=correctives))


@pytest.fixture(scope="module")
def module(corrected):
    return TorchBodyModel(corrected).double()


def test_a_batch_equals_the_numpy_model(corrected, module):
    shapes = np.array([corrected.space.draw(Patient(), np.random.default_rng(seed)) for seed in (0, 1)])
    poses = [posture(corrected.template.skeleton, "up", "bent"), corrected.template.skeleton.rest_pose()]
    vertices = module(
        torch.tensor(shapes), torch.tensor(np.array([pose.rotations for pose in poses])), torch.zeros(2, 3)
    )
    for found, shape, pose in zip(vertices.numpy(), shapes, poses, strict=True):
        assert np.abs(found - corrected.vertices(shape, pose)).max() < 0.01


def test_gradients_are_right_even_at_the_rest_pose(module):
    generator = torch.Generator().manual_seed(0)
    inputs = [
        torch.zeros(1, *size, dtype=torch.float64, requires_grad=True)
        for size in ((10,), (len(module.skeleton.names), 3), (3,))
    ]
    weights, *steps = (
        torch.randn(size, generator=generator, dtype=torch.float64)
        for size in (module.mean.shape, *(x.shape for x in inputs))
    )
    gradients = torch.autograd.grad((module(*inputs) * weights).sum(), inputs)
    ahead, behind = ((module(*(size * step for step in steps)) * weights).sum().item() for size in (1e-6, -1e-6))
    assert sum((g * step).sum().item() for g, step in zip(gradients, steps, strict=True)) == pytest.approx(
        (ahead - behind) / 2e-6, rel=1e-4
    )
