"""Probabilistic PCA with missing data (Tipping and Bishop), by EM, in memory linear in the columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from bosslib.geometry.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class Gaussian:
    """`mean + z @ modes + noise`, with z standard normal."""

    mean: Floats  # (D,)
    modes: Floats  # (K, D), orthogonal, the largest first
    noise: float  # standard deviation of each column


class _Holes:
    """Columns that are missing in the same rows share all their small matrices."""

    def __init__(self, observed: Bools) -> None:
        packed = np.ascontiguousarray(np.packbits(observed, axis=0).T)
        _, first, pattern = np.unique(
            packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
        )
        self.observed = observed[:, first].astype(float)  # (N, patterns)
        order, sizes = np.argsort(pattern, kind="stable"), np.bincount(pattern)
        starts = np.cumsum(sizes) - sizes
        # Patterns of equal size are handled as one batch: (patterns,) numbers and (patterns, size) columns.
        self.batches = [
            (own := np.flatnonzero(sizes == size), order[starts[own, None] + np.arange(size)])
            for size in np.unique(sizes)
        ]

    def grams(self, modes: Floats) -> Floats:
        """(N, K, K): for each row, the Gram matrix of the modes over the columns that it has."""
        total = np.zeros((len(self.observed), len(modes) ** 2))
        for patterns, columns in self.batches:
            blocks = modes.T[columns]
            total += self.observed[:, patterns] @ (blocks.swapaxes(1, 2) @ blocks).reshape(len(patterns), -1)
        return total.reshape(-1, len(modes), len(modes))

    def regress(self, moments: Floats, products: Floats) -> Floats:
        """(K, D) least squares for each column, from its rows' (N, K, K) moments and its (K, D) products."""
        solution, count = np.empty_like(products), len(products)
        for patterns, columns in self.batches:
            systems = (self.observed[:, patterns].T @ moments.reshape(len(moments), -1)).reshape(-1, count, count)
            solved = np.linalg.solve(systems + 1e-9 * np.eye(count), products.T[columns].swapaxes(1, 2))
            solution.T[columns] = solved.swapaxes(1, 2)
        return solution


def posterior(gaussian: Gaussian, data: Floats, observed: Bools) -> tuple[Floats, Floats]:
    """The (N, K) means and (N, K, K) covariances of z, for (N, D) rows with holes."""
    return _expect(gaussian, np.where(observed, data - gaussian.mean, 0), _Holes(observed))


def _expect(gaussian: Gaussian, centred: Floats, holes: _Holes) -> tuple[Floats, Floats]:
    covariances = np.linalg.inv(np.eye(len(gaussian.modes)) + holes.grams(gaussian.modes) / gaussian.noise**2)
    return np.einsum("nij,nj->ni", covariances, centred @ gaussian.modes.T) / gaussian.noise**2, covariances


def leading(rows: Floats, count: int) -> Floats:
    """(k, D) up to `count` principal axes of (N, D) rows about zero, each times its singular value."""
    if min(rows.shape) > max(2000, 2 * count):  # exactly, it would take cubic time: first find their subspace
        basis = rows @ np.random.default_rng(0).standard_normal((rows.shape[1], 2 * count), np.float32)
        for _ in range(2):
            basis = rows @ (rows.T @ np.linalg.qr(basis)[0])
        rows = np.linalg.qr(basis)[0].T @ rows
    is_wide = len(rows) <= rows.shape[1]
    values, vectors = np.linalg.eigh((rows @ rows.T if is_wide else rows.T @ rows).astype(float))
    kept = slice(-1, -1 - max(1, min(count, int((values > 1e-7 * values[-1]).sum()))), -1)
    axes = vectors[:, kept].T.astype(rows.dtype)
    return axes @ rows if is_wide else axes * np.sqrt(values[kept, None], dtype=rows.dtype)


def pca(data: Floats, components: int, weights: Floats | None = None) -> Gaussian:
    """Of (N, D) complete rows. The noise is what the modes leave."""
    shares = np.full(len(data), 1 / len(data)) if weights is None else weights / weights.sum()
    mean = shares.astype(data.dtype) @ data
    scaled = data - mean
    scaled *= np.sqrt(shares, dtype=data.dtype)[:, None]
    modes = leading(scaled, components)
    total, explained = (np.einsum("nd,nd->", rows, rows, dtype=float) for rows in (scaled, modes))
    return Gaussian(mean, modes, float(np.sqrt(max(total - explained, 1e-7 * total + 1e-9) / data.shape[1])))


def validated(data: Floats, observed: Bools, sizes: Sequence[int]) -> tuple[int, float | None]:
    """The number of modes, and the noise, with which part of a row best predicts the rest, in rows that are left out.

    Where holes are large, that noise is well above the likeliest, since neighbouring columns err alike.
    Too few rows to leave any out get all the modes that they span, and no noise.
    """
    if len(data) < 10:
        return min(max(sizes), len(data) - 1), None
    left_out = np.arange(len(data)) % 5 == 0
    fitted = ppca(data[~left_out], observed[~left_out], max(sizes), rounds=4)
    rows, known = data[left_out], observed[left_out]
    hidden = known & ~np.roll(known, 1, axis=0)  # holes like those of the data, where it has any
    if hidden.sum() < 0.05 * known.sum():
        hidden = known & (np.random.default_rng(0).random(data.shape[1]) < 0.5)
    centred, holes = rows - fitted.mean, _Holes(known & ~hidden)
    grams, products = holes.grams(fitted.modes), (centred * (known & ~hidden)) @ fitted.modes.T
    errors = {}
    for size, factor in product(sorted({min(size, len(fitted.modes)) for size in sizes}), (1, 2, 4, 8, 16, 32)):
        noise = factor * np.sqrt(fitted.noise**2 + np.square(fitted.modes[size:]).sum() / data.shape[1])
        latent = np.linalg.solve(grams[:, :size, :size] + noise**2 * np.eye(size), products[:, :size, None])[..., 0]
        errors[size, float(noise)] = np.square(latent.astype(data.dtype) @ fitted.modes[:size] - centred)[hidden].sum()
    return next(choice for choice, error in errors.items() if error <= 1.02 * min(errors.values()))


def ppca(
    data: Floats,
    observed: Bools,
    components: int,
    weights: Floats | None = None,
    noise: float | None = None,
    rounds: int = 30,
) -> Gaussian:
    """From (N, D) rows, each counted by its weight. The noise is estimated unless it is given.

    What `data` holds in the holes is the first guess at them, and must be finite.
    """
    weights = np.ones(len(data)) if weights is None else weights
    fitted, holes = pca(data, components, weights), _Holes(observed)
    centre, known = fitted.mean, (data - fitted.mean) * observed
    fitted = Gaussian(np.zeros_like(centre), fitted.modes, noise or fitted.noise)
    total, count = weights @ np.einsum("nd,nd->n", known, known, dtype=float), weights @ observed.sum(axis=1)
    previous = np.inf
    for _ in range(rounds):
        latent, covariances = _expect(fitted, known - observed * fitted.mean, holes)
        with_one = np.column_stack([latent, np.ones(len(data))])
        moments = np.pad(covariances, ((0, 0), (0, 1), (0, 1))) + with_one[:, :, None] * with_one[:, None]
        moments *= weights[:, None, None]
        products = (with_one.T * weights).astype(data.dtype) @ known
        solution = holes.regress(moments, products)
        error = max(total - np.einsum("kd,kd->", solution, products, dtype=float), 1e-9 * total) / count

        # Make z standard normal again (parameter expansion): plain EM creeps towards that over hundreds of rounds.
        overall = moments.sum(axis=0) / weights.sum()
        shift = overall[-1, :-1]
        spread = np.linalg.cholesky(overall[:-1, :-1] - np.outer(shift, shift))
        mean, modes = (
            solution[-1] + shift.astype(data.dtype) @ solution[:-1],
            spread.T.astype(data.dtype) @ solution[:-1],
        )
        fitted = Gaussian(mean, modes, noise or float(np.sqrt(error)))
        if abs(previous - error) < 1e-3 * error:
            break
        previous = error
    vectors = np.linalg.eigh((fitted.modes @ fitted.modes.T).astype(float))[1][:, ::-1]
    return Gaussian(centre + fitted.mean, vectors.T.astype(data.dtype) @ fitted.modes, fitted.noise)
