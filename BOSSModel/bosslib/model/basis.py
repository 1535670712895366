"""A coarse basis for smooth displacements: patches of the template, each with an affine map of its own.

A patch has four (3,) coefficients in mm: its shift, and the change of that over one patch radius along x, y and z.
Blended, they give any affine map of a structure exactly. Shape modes are stored in this basis, and the
free-form registration starts in it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bosslib.geometry.arrays import Floats, Ints, dot


@dataclass(frozen=True, eq=False)
class PatchBasis:
    weights: sparse.csr_array  # (n, P), rows sum to 1
    points: Floats  # (n, 3) mm
    centres: Floats  # (P, 3) mm
    radii: Floats  # (P,) mm

    @classmethod
    def on(cls, weights: sparse.csr_array, points: Floats) -> PatchBasis:
        mass = weights.sum(axis=0, dtype=float)
        centres = weights.T @ points / mass[:, None]
        return cls(weights, points, centres, np.sqrt(weights.T @ dot(points, points) / mass - dot(centres, centres)))

    def subset(self, rows: Ints) -> PatchBasis:
        return PatchBasis(self.weights[rows], self.points[rows], self.centres, self.radii)

    @cached_property
    def _features(self) -> Floats:
        """(stored weights, 4): 1, and the point's place within the patch."""
        patches = self.weights.indices
        features = np.ones((len(patches), 4))
        offsets = np.repeat(self.points, np.diff(self.weights.indptr), axis=0) - self.centres.take(patches, axis=0)
        np.divide(offsets, self.radii.take(patches)[:, None], out=features[:, 1:])
        return features

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """(n, 4P): from (4P, 3) coefficients to the displacement of each point."""
        columns = self.weights.indices[:, None] * 4 + np.arange(4, dtype=self.weights.indices.dtype)
        values = self._features * self.weights.data[:, None]
        shape = len(self.points), 4 * len(self.radii)
        return sparse.csr_array((values.ravel(), columns.ravel(), self.weights.indptr * 4), shape)

    def displacements(self, coefficients: Floats) -> Floats:
        """(n, 3) `matrix @ coefficients`, for a basis that is used once: the matrix is slow to build."""
        shifts, gradients = np.split(coefficients.reshape(-1, 4, 3), [1], axis=1)
        gradients = gradients / self.radii[:, None, None]
        blended = (self.weights @ gradients.reshape(-1, 9)).reshape(-1, 3, 3)
        offsets = self.weights @ (shifts - self.centres[:, None] @ gradients)[:, 0]
        return np.einsum("nd,nda->na", self.points, blended) + offsets

    @cached_property
    def _transposed(self) -> sparse.csr_array:
        return self.matrix.T.tocsr()

    def gram(self, weights: Floats) -> sparse.csr_array:
        """(4P, 4P): the squared displacement of the points, summed with (n,) weights."""
        matrix = self.matrix
        values = matrix.data * np.repeat(weights, np.diff(matrix.indptr))
        return self._transposed @ sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)

    def own_gram(self, weights: Floats) -> sparse.csr_array:
        """(4P, 4P): as `gram`, but of where each patch on its own would move the points."""
        patches, count = self.weights.indices, len(self.radii)
        shares = self.weights.data * np.repeat(weights, np.diff(self.weights.indptr))
        starts = np.arange(0, 4 * len(patches) + 1, 4)
        rows = (4 * patches[:, None] + np.arange(4)).ravel()
        weighted = sparse.csc_array(
            ((shares[:, None] * self._features).ravel(), rows, starts), (4 * count, len(patches))
        )
        blocks = (weighted @ self._features).reshape(-1, 4, 4)
        return sparse.csr_array(sparse.bsr_array((blocks, np.arange(count), np.arange(count + 1))))

    def bending(self, stiffness: Floats) -> sparse.csr_array:
        """(4P, 4P): the energy of overlapping patches that disagree on where a point goes, by its (n,) stiffness."""
        return self.own_gram(stiffness) - self.gram(stiffness)

    @cached_property
    def _projection(self) -> Any:
        ones = np.ones(len(self.points))
        # Nothing says how a flat patch changes across its plane, so a slight ridge keeps that at zero.
        ridge = sparse.diags_array(np.tile([0, 2e-3, 2e-3, 2e-3], len(self.radii)))
        return factorised(self.gram(ones) + self.bending(0.03 * ones) + ridge)

    def project(self, displacements: Floats) -> Floats:
        """The (4P, 3) coefficients that come closest to (n, 3) displacements."""
        return self._projection.solve(self.matrix.T @ displacements)


def factorised(matrix: sparse.sparray) -> Any:
    """A solver for a sparse, symmetric, positive definite matrix."""
    from scipy.sparse.linalg import splu  # slow to import, and an estimate does without

    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
