"""A case's surfaces, named as the model names them."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from bosslib.anatomy.findings import Finding
from bosslib.geometry.arrays import Bools, Floats
from bosslib.geometry.mesh import Mesh
from bosslib.surfaces.field_of_view import FieldOfView


@dataclass(frozen=True, eq=False)
class Surface:
    mesh: Mesh
    cut: Bools  # (n,) the points on faces that the scan's limits made, not the anatomy
    view: FieldOfView
    covers: tuple[str, ...]  # the structures that it may be the surface of; none for a bone that the template lacks
    partial: bool = False  # the label covers only some of the structure, even within the view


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
        sizes = [(name, len(surface.mesh.faces)) for name, surface in sorted(self.surfaces.items()) if name != "skin"]
        volume = round(sum(self.surfaces[name].mesh.volume_ml for name, _ in sizes[:3]))
        return hashlib.sha256(repr((sizes or len(self.surfaces["skin"].mesh.faces), volume)).encode()).hexdigest()[:16]
