"""Array types, and row-wise vector arithmetic."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def library_of(array: Any) -> Any:
    """numpy or torch, for the few functions that serve both."""
    return sys.modules["torch" if hasattr(array, "requires_grad") else "numpy"]


def dot(a: Floats, b: Floats) -> Floats:
    """(..., d), (..., d) -> (...)."""
    return library_of(a).einsum("...d,...d->...", a, b)


def cross(a: Floats, b: Floats) -> Floats:
    """(..., 3), (..., 3) -> (..., 3). `numpy.cross` copies both first."""
    product = np.empty(a.shape, np.result_type(a, b))
    for axis, first, second in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        np.subtract(a[..., first] * b[..., second], a[..., second] * b[..., first], out=product[..., axis])
    return product


def length(vectors: Floats) -> Floats:
    """(..., d) -> (...)."""
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: Floats) -> Floats:
    """(..., d) scaled to length 1; zero vectors stay zero."""
    return vectors / np.maximum(length(vectors), 1e-12)[..., None]


def sum_by(groups: Ints, values: Floats, count: int) -> Floats:
    """Add (n, d) values into `count` rows chosen by the (n,) groups."""
    return np.column_stack([np.bincount(groups, column, count) for column in values.T])


def sphere_centre(points: Floats) -> Floats:
    """(d,) the centre of the circle or sphere that best fits (n, d) points."""
    design = np.column_stack([2 * points, np.ones(len(points))])
    return np.linalg.lstsq(design, (points**2).sum(axis=1), rcond=None)[0][:-1]


def evenly(indices: Ints, count: int) -> Ints:
    """At most `count` of the indices, spread over all of them.

    The golden-ratio sequence does not fall into step with the rows of a voxel grid, as a fixed stride does.
    """
    if len(indices) <= count:
        return indices
    jitter = np.arange(count) * 0.6180339887 % 1
    return indices[((np.arange(count) + jitter) * len(indices) / count).astype(int)]
