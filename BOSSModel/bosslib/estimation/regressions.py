"""The default-patient paper's regressions from height and weight to a body (its Eq. 2 to 7)."""

from collections.abc import Callable

import numpy as np

from bosslib.estimation.training import Bodies, Predictor
from bosslib.geometry.arrays import Floats

Kernel = Callable[[Floats, Floats], Floats]
"""(n, m) from (n, 2) and (m, 2) standardised measures."""

KERNEL_WIDTH = 3.0  # standard deviations
KEPT_VARIANCE = 0.995


def linear(bodies: Bodies) -> Predictor:
    """Eq. 2 and 3, as written: without an intercept."""
    matrix = np.linalg.pinv(bodies.measures) @ bodies.shapes
    return lambda measures: measures @ matrix


def affine(inputs: Floats, shapes: Floats) -> Predictor:
    """Least squares from (N, d) inputs, with an intercept."""
    centre, mean = inputs.mean(axis=0), shapes.mean(axis=0)
    matrix = np.linalg.pinv(inputs - centre) @ (shapes - mean)
    return lambda given: mean + (given - centre) @ matrix


def linear_kernel(first: Floats, second: Floats) -> Floats:
    return first @ second.T


def gaussian_kernel(first: Floats, second: Floats) -> Floats:
    return np.exp(-np.square(first[:, None] - second).sum(axis=2) / (2 * KERNEL_WIDTH**2))


def kernel_pca(kernel: Kernel, bodies: Bodies) -> Predictor:
    """Eq. 4. The features are centred, so the regression on them needs an intercept."""
    standard = standardiser(bodies.measures)
    known = standard(bodies.measures)
    gram = kernel(known, known)
    means = gram.mean(axis=0)

    def centred(rows: Floats) -> Floats:
        return rows - means - (rows - means).mean(axis=1, keepdims=True)

    variances, axes = (values[..., ::-1] for values in np.linalg.eigh(centred(gram)))
    axes = axes[:, : _enough(variances)]
    regression = affine(centred(gram) @ axes, bodies.shapes)
    return lambda measures: regression(centred(kernel(standard(measures), known)) @ axes)


def active_shape_model(bodies: Bodies) -> Predictor:
    """Eq. 5 to 7: one PCA of shape and measures, which are weighted to vary as much as the shape does."""
    standard, mean = standardiser(bodies.measures), bodies.shapes.mean(axis=0)
    shapes_mm = (bodies.shapes - mean) * bodies.sizes_mm
    weight = np.sqrt(shapes_mm.var(axis=0).sum() / 2)
    _, spreads, axes = np.linalg.svd(np.hstack([shapes_mm, weight * standard(bodies.measures)]), full_matrices=False)
    modes = (spreads[:, None] * axes)[: _enough(spreads**2)]
    of_shape, of_measures = modes[:, :-2] / bodies.sizes_mm, modes[:, -2:] / weight
    return lambda measures: mean + standard(measures) @ np.linalg.pinv(of_measures) @ of_shape


def standardiser(measures: Floats) -> Callable[[Floats], Floats]:
    centre, spread = measures.mean(axis=0), measures.std(axis=0)
    return lambda given: (given - centre) / spread


def _enough(variances: Floats) -> int:
    """How many of the descending variances hold `KEPT_VARIANCE`."""
    return int((np.cumsum(variances) < KEPT_VARIANCE * variances.sum()).sum()) + 1
