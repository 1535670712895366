"""A body as it is exported: its surfaces, and its voxels once a format asks for them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from bosslib.anatomy.patient import Patient
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.volume import Grid, Volume
from bosslib.model.body import Body
from bosslib.model.template import Template
from bosslib.phantoms.voxels import LABELS, label_map


def present_meshes(template: Template, body: Body) -> dict[str, Mesh]:
    """Without the structures that the body lacks."""
    return {name: mesh for name, mesh in template.parts(body.vertices).items() if body.status[name] != "absent"}


@dataclass(frozen=True, eq=False)
class Phantom:
    meshes: dict[str, Mesh]
    patient: Patient
    spacing_mm: float

    @cached_property
    def grid(self) -> Grid:
        skin = self.meshes["skin"].points
        return Grid.covering(skin.min(axis=0) - self.spacing_mm, skin.max(axis=0) + self.spacing_mm, self.spacing_mm)

    @cached_property
    def labels(self) -> Volume:
        return label_map(self.meshes, self.grid)

    @property
    def names(self) -> dict[int, str]:
        """Of the values in `labels`."""
        return {value: name for value, name in LABELS.items() if name in self.meshes}
