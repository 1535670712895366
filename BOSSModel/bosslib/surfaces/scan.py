"""A case's surfaces, named as the model names them."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bosslib.anatomy.findings import Finding
from bosslib.geometry.arrays import Bools, Floats
from bosslib.geometry.mesh import Mesh, joined
from bosslib.surfaces.field_of_view import FieldOfView


@dataclass(frozen=True, eq=False)
class Surface:
    mesh: Mesh
    cut: Bools  # (n,) the points on faces that the scan's limits made, not the anatomy
    view: FieldOfView
    covers: tuple[str, ...]  # the structures that it may be the surface of; none for a bone that the template lacks
    partial: bool = False  # the label covers only some of the structure, even within the view

    def keeping(self, kept: Bools) -> Surface:
        return replace(self, mesh=self.mesh.keeping(kept), cut=self.cut[kept])

    def separate(self) -> list[Surface]:
        """Its connected pieces."""
        pieces = self.mesh.pieces
        return [self.keeping(pieces == piece) for piece in range(pieces.max() + 1)] if pieces.any() else [self]

    @staticmethod
    def joined(parts: Sequence[Surface]) -> Surface:
        """In all else like the first."""
        mesh, cut = joined([part.mesh for part in parts]), np.concatenate([part.cut for part in parts])
        return replace(parts[0], mesh=mesh, cut=cut)


@dataclass(frozen=True, eq=False)
class Scan:
    surfaces: Mapping[str, Surface]  # by the keys of `anatomy.labels.REGIONS` and `EXTRA_BONES`
    view: FieldOfView  # of the labels
    sought: frozenset[str]  # the structures that the segmentation would have labelled, had they been there
    unused_labels: tuple[str, ...]
    findings: tuple[Finding, ...]
    landmarks: Mapping[str, Floats] = field(default_factory=dict)  # (3,) RAS mm

    @property
    def fingerprint(self) -> str:
        """The same for the same labels, however they are stored or placed. A study counts each scan once by it."""
        names = sorted(self.surfaces.keys() - {"skin"}) or ["skin"]  # a skin may come from a CT that is given or not
        meshes = [self.surfaces[name].mesh for name in names]
        sizes = [(len(mesh.faces), round(mesh.point_areas.sum()), round(mesh.volume_ml, 2)) for mesh in meshes[:3]]
        return hashlib.sha256(repr((names, sizes)).encode()).hexdigest()[:16]
