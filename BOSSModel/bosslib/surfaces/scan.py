"""A case's surfaces, named as the model names them."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

import numpy as np

from bosslib.anatomy.findings import Finding
from bosslib.errors import InputError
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
    islands: Floats = field(default_factory=lambda: np.empty((0, 4)))  # (k, 4) a RAS point and the ml of each dropped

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

    def only(self, patterns: Sequence[str]) -> Scan:
        """As if the segmenter had looked for nothing but the structures or regions that match a shell pattern."""

        def matches(name: str, among: Sequence[str] = patterns) -> bool:
            return any(fnmatchcase(name, pattern) for pattern in among)

        names = {name: (name, *surface.covers) for name, surface in self.surfaces.items()}
        for pattern in patterns:
            if not any(matches(name, [pattern]) for own in names.values() if len(own) > 1 for name in own):
                raise InputError(f"Nothing in the segmentation is called {pattern}. It has {', '.join(self.surfaces)}.")
        surfaces = {name: surface for name, surface in self.surfaces.items() if any(map(matches, names[name]))}
        findings = tuple(finding for finding in self.findings if any(map(matches, finding.structures)))
        return replace(self, surfaces=surfaces, sought=frozenset(filter(matches, self.sought)), findings=findings)

    @property
    def fingerprint(self) -> str:
        """The same for the same labels, however they are stored or placed. A study counts each scan once by it."""
        names = sorted(self.surfaces.keys() - {"skin"}) or ["skin"]  # a skin may come from a CT that is given or not
        meshes = [self.surfaces[name].mesh for name in names]
        sizes = [(len(mesh.faces), round(mesh.point_areas.sum()), round(mesh.volume_ml, 2)) for mesh in meshes[:3]]
        return hashlib.sha256(repr((names, sizes)).encode()).hexdigest()[:16]
