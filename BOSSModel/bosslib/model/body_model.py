"""Template and shape space together."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bosslib.geometry.arrays import Floats
from bosslib.geometry.fairing import uncreased
from bosslib.geometry.mesh import Mesh
from bosslib.model.collisions import within_skin
from bosslib.model.shape_space import ShapeSpace
from bosslib.model.skeleton import Pose
from bosslib.model.template import Template


@dataclass(frozen=True, eq=False)
class BodyModel:
    template: Template
    space: ShapeSpace
    credits: str  # licence and sources, which travel with every model learned from this one

    def rest_vertices(self, shape: Floats, pose: Pose | None = None) -> Floats:
        """(V, 3) mm in the rest pose, with the correctives of a pose if one is given."""
        coefficients = self.space.coefficients(shape, pose.rotations if pose else None)
        return self.template.mesh.points + self.template.basis.matrix @ coefficients

    def vertices(self, shape: Floats, pose: Pose) -> Floats:
        """(V, 3) RAS mm: Eq. 1."""
        return self.template.posed(self.rest_vertices(shape, pose), pose)

    def sound_vertices(self, shape: Floats, pose: Pose) -> Floats:
        """(V, 3) RAS mm: Eq. 1, mended where a linear model fails a very lean or unusual body.

        The skin is kept over what is within it, and creases are relaxed.
        """
        vertices = uncreased(Mesh(self.vertices(shape, pose), self.template.mesh.faces), pairs=self.template.face_pairs)
        vertices = within_skin(self.template, vertices, np.zeros(len(vertices), bool))
        skin = self.template.span("skin")
        vertices[skin] = uncreased(self.template.part(vertices, "skin"))
        return vertices

    def truncated(self, components: int) -> BodyModel:
        return replace(self, space=self.space.truncated(components))

    def without_local_modes(self) -> BodyModel:
        return self.truncated(len(self.space.modes))
