"""The template: every structure as a closed mesh, rigged on one skeleton."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from bosslib.anatomy.structures import MIRRORED_IN_SITUS_INVERSUS, STRUCTURES
from bosslib.geometry.arrays import Bools, Floats, Ints
from bosslib.geometry.fairing import face_pairs
from bosslib.geometry.mesh import Mesh, neighbour_mean
from bosslib.model.basis import PatchBasis
from bosslib.model.skeleton import Pose, Skeleton
from bosslib.model.skinning import posed


@dataclass(frozen=True, eq=False)
class Template:
    """Supine, in RAS mm, with the arms spread. The vertices and faces of a structure are consecutive."""

    mesh: Mesh  # V vertices
    names: tuple[str, ...]  # (S,) structures
    vertex_starts: Ints  # (S + 1,)
    skeleton: Skeleton
    skin_weights: sparse.csr_array  # (V, J), rows sum to 1
    joint_regressor: sparse.csr_array  # (J, V): each joint from the vertices of its own bone
    patch_weights: sparse.csr_array  # (V, P), rows sum to 1
    struts: Ints  # (E, 2) virtual edges through thin bone, between its two faces
    often_unlabelled: Bools  # (V,) rib heads and the lower sacrum, which segmenters leave out

    @cached_property
    def topology(self) -> str:
        """Templates with the same one have the same structures, triangles and joints."""
        return _digest(self.mesh.faces, repr((self.names, self.skeleton.names, self.skeleton.parents.tolist())))

    @cached_property
    def fingerprint(self) -> str:
        """Bodies of templates with different fingerprints do not correspond, and their poses mean other things."""
        return f"{self.topology}-{_digest(np.rint(self.mesh.points * 64))}"  # rounded as in a model file

    @cached_property
    def basis(self) -> PatchBasis:
        return PatchBasis.on(self.patch_weights, self.mesh.points)

    @cached_property
    def ring(self) -> sparse.csr_array:
        """(V, V): averages over each vertex's neighbours."""
        return neighbour_mean(self.mesh.half_edges, len(self.mesh.points))

    @cached_property
    def face_pairs(self) -> Ints:
        return face_pairs(self.mesh)

    @cached_property
    def patch_spans(self) -> dict[str, slice]:
        """Where each structure's patches lie among all."""
        firsts = np.minimum.reduceat(self.patch_weights.indices, self.patch_weights.indptr[self.vertex_starts[:-1]])
        starts = [*firsts.tolist(), self.patch_weights.shape[1]]
        return {name: slice(*ends) for name, ends in zip(self.names, pairwise(starts), strict=True)}

    @cached_property
    def patch_joints(self) -> sparse.csr_array:
        """(P, J): each patch's mean skinning weights."""
        return sparse.csr_array(self.patch_weights.T @ self.skin_weights / self.patch_weights.sum(axis=0)[:, None])

    @cached_property
    def owners(self) -> Ints:
        """(V,) the index of each vertex's structure."""
        return np.repeat(np.arange(len(self.names)), np.diff(self.vertex_starts))

    @cached_property
    def _face_starts(self) -> Ints:
        return np.searchsorted(self.owners[self.mesh.faces[:, 0]], np.arange(len(self.names) + 1))

    def span(self, name: str) -> slice:
        """Where a structure's vertices lie among all."""
        index = self.names.index(name)
        return slice(int(self.vertex_starts[index]), int(self.vertex_starts[index + 1]))

    def within(self, *names: str) -> Bools:
        """(V,) the vertices of these structures."""
        return np.isin(self.names, names)[self.owners]

    def layer(self, layer: str) -> Bools:
        """(V,) the vertices of the `skin`, `bone` or `organ` layer."""
        return self.within(*(name for name in self.names if STRUCTURES[name].layer == layer))

    def part(self, vertices: Floats, name: str) -> Mesh:
        """One structure of a body with these (V, 3) vertices. It faces outwards even if it is a mirror image."""
        index, span = self.names.index(name), self.span(name)
        faces = self.mesh.faces[self._face_starts[index] : self._face_starts[index + 1]]
        mesh = Mesh(vertices[span], faces - span.start)
        return mesh.inside_out() if name in MIRRORED_IN_SITUS_INVERSUS and mesh.volume_ml < 0 else mesh

    def parts(self, vertices: Floats) -> dict[str, Mesh]:
        return {name: self.part(vertices, name) for name in self.names}

    def shaped(self, coefficients: Floats) -> Floats:
        """The (V, 3) vertices in the rest pose, for (4P, 3) mm in the patch basis."""
        # scipy is faster for one column at a time.
        return self.mesh.points + np.column_stack([self.basis.matrix @ column for column in coefficients.T])

    def posed(self, rest_vertices: Floats, pose: Pose) -> Floats:
        """The (V, 3) vertices of a body, moved from the rest pose."""
        return posed(self.skeleton, self.skin_weights, self.joint_regressor, rest_vertices, pose)


def _digest(whole_numbers: Ints | Floats, text: str = "") -> str:
    return f"{zlib.crc32(np.ascontiguousarray(whole_numbers, '<i4').data, zlib.crc32(text.encode())):08x}"
