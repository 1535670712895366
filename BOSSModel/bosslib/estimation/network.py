"""The default-patient paper's network (its Fig. 2 and Eq. 8). The paper gives no layer sizes: these are ours."""

import numpy as np
import torch
from torch import nn

from bosslib.estimation.regressions import standardiser
from bosslib.estimation.training import Bodies, Predictor
from bosslib.geometry.arrays import Floats

IMAGE_SIDE, CHANNELS, WIDTH = 8, 8, 32
STEPS, BATCH, LEARNING_RATE = 200, 128, 0.01


def layers(outputs: int) -> nn.Module:
    def dense(inputs: int, size: int) -> list[nn.Module]:
        return [nn.Linear(inputs, size), nn.BatchNorm1d(size), nn.ReLU()]

    def convolution(inputs: int, size: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, size, 3, padding=1), nn.BatchNorm2d(size), nn.ReLU(), nn.MaxPool2d(2)]

    return nn.Sequential(
        *dense(2, WIDTH),
        *dense(WIDTH, IMAGE_SIDE**2),
        nn.Unflatten(1, (1, IMAGE_SIDE, IMAGE_SIDE)),
        *convolution(1, CHANNELS),
        *convolution(CHANNELS, CHANNELS),
        nn.Flatten(),
        *dense(CHANNELS * (IMAGE_SIDE // 4) ** 2, WIDTH),
        nn.Linear(WIDTH, outputs),
    )


def trained(bodies: Bodies) -> Predictor:
    standard, mean = standardiser(bodies.measures), bodies.shapes.mean(axis=0)
    inputs, wanted, sizes_mm = map(_tensor, (standard(bodies.measures), (bodies.shapes - mean)[:, 1:], bodies.sizes_mm))
    with torch.random.fork_rng(devices=[]), torch.enable_grad():  # repeatable, and the caller's seed is left alone
        torch.manual_seed(0)
        network = layers(wanted.shape[1])
        optimiser = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=0.5, fused=True)
        for step in range(STEPS):
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / STEPS)
            rows = torch.randint(len(inputs), (BATCH,))
            optimiser.zero_grad()
            ((network(inputs[rows]) - wanted[rows]) * sizes_mm[1:]).square().mean().backward()
            optimiser.step()
    network.eval()
    return lambda measures: mean + np.pad(network(_tensor(standard(measures))).detach().numpy(), ((0, 0), (1, 0)))


def _tensor(values: Floats) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float32)
