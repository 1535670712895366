"""Triangle meshes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bosslib.geometry.arrays import Bools, Floats, Ints, cross, dot, length, unit
from bosslib.geometry.transforms import transformed


@dataclass(frozen=True, eq=False)
class Mesh:
    points: Floats  # (n, 3), RAS mm
    faces: Ints  # (m, 3), counter-clockwise seen from outside

    @cached_property
    def face_vectors(self) -> Floats:
        """(m, 3) outward normals, as long as each face's area in mm²."""
        first, second, third = (self.points.take(corner, axis=0) for corner in self.faces.T)
        second -= first
        third -= first
        return cross(second, third) / 2

    @cached_property
    def _corner_sums(self) -> sparse.csc_array:
        """(n, m): adds a value of each face to its three points."""
        corners = self.faces.ravel()
        starts = np.arange(0, len(corners) + 1, 3, dtype=corners.dtype)
        ones = np.ones(len(corners), self.points.dtype)
        return sparse.csc_array((ones, corners, starts), (len(self.points), len(self.faces)))

    @cached_property
    def _point_vectors(self) -> Floats:
        return self._corner_sums @ self.face_vectors

    @cached_property
    def normals(self) -> Floats:
        """(n, 3) outward unit normals."""
        return unit(self._point_vectors)

    @cached_property
    def point_areas(self) -> Floats:
        """(n,) each point's share of the surface, mm²."""
        return self._corner_sums @ length(self.face_vectors) / 3

    @property
    def face_volumes(self) -> Floats:
        """(m,) signed mm³ that sum to the volume of each closed piece."""
        return dot(self.face_vectors, self.points.take(self.faces[:, 0], axis=0) - self.points.mean(axis=0)) / 3

    @property
    def volume_ml(self) -> float:
        return float(np.vdot(self._point_vectors, self.points - self.points.mean(axis=0))) / 9000

    @property
    def half_edges(self) -> Ints:
        """(3m, 2) start and end; row 3f + c starts at corner c of face f."""
        return np.column_stack([self.faces.ravel(), self.faces[:, [1, 2, 0]].ravel()])

    @property
    def rim(self) -> Bools:
        """(n,) the points on the border of a hole."""
        leaving = graph(self.half_edges, len(self.points))
        return abs(leaving - leaving.T).sum(axis=1) > 0

    @cached_property
    def pieces(self) -> Ints:
        """(n,) the number of the connected piece that each point lies in."""
        spokes = np.concatenate([self.faces[:, :2], self.faces[:, 1:]])
        return connected_components(graph(spokes, len(self.points)), directed=False)[1]

    def keeping(self, kept: Bools) -> Mesh:
        """The (n,) kept points, and the faces that lie wholly among them."""
        renumbered = (np.cumsum(kept) - 1).astype(self.faces.dtype)
        first, second, third = kept.take(self.faces).T
        return Mesh(self.points.compress(kept, 0), renumbered.take(self.faces.compress(first & second & third, 0)))

    def inside_out(self) -> Mesh:
        return Mesh(self.points, np.ascontiguousarray(self.faces[:, ::-1]))

    def transformed(self, matrix: Floats) -> Mesh:
        """Under a (4, 4) affine map, still facing outwards if that mirrors."""
        moved = Mesh(transformed(self.points, matrix), self.faces)
        return moved if np.linalg.det(matrix) > 0 else moved.inside_out()


def joined(meshes: Sequence[Mesh]) -> Mesh:
    starts = np.cumsum([0, *(len(mesh.points) for mesh in meshes[:-1])])
    faces = [mesh.faces + int(start) for mesh, start in zip(meshes, starts, strict=True)]
    return Mesh(np.concatenate([mesh.points for mesh in meshes]), np.concatenate(faces))


def graph(edges: Ints, size: int, weights: Floats | None = None) -> sparse.csr_array:
    """The (size, size) matrix with an entry for each of the (e, 2) directed edges."""
    values = np.ones(len(edges), np.float32) if weights is None else weights
    return sparse.csr_array((values, (edges[:, 0], edges[:, 1])), (size, size))


def neighbour_mean(edges: Ints, size: int) -> sparse.csr_array:
    """(size, size): averages values over the ends of the (e, 2) edges that leave each point."""
    degree = np.bincount(edges[:, 0], minlength=size)
    return graph(edges, size, (1 / degree[edges[:, 0]]).astype(np.float32))
