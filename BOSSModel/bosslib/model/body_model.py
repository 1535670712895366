"""Template and shape space together."""

from __future__ import annotations

from dataclasses import dataclass, replace

from bosslib.geometry.arrays import Floats
from bosslib.geometry.fairing import uncreased
from bosslib.geometry.mesh import Mesh
from bosslib.model.shape_space import ShapeSpace
from bosslib.model.skeleton import Pose
from bosslib.model.skin_guard import guard_of
from bosslib.model.template import Template


@dataclass(frozen=True, eq=False)
class BodyModel:
    template: Template
    space: ShapeSpace
    credits: str  # licence and sources, which travel with every model learned from this one

    def rest_vertices(self, shape: Floats, pose: Pose | None = None) -> Floats:
        """(V, 3) mm in the rest pose, with the correctives of a pose if one is given."""
        return self.template.shaped(self.space.coefficients(shape, pose.rotations if pose else None))

    def vertices(self, shape: Floats, pose: Pose) -> Floats:
        """(V, 3) RAS mm: Eq. 1."""
        return self.template.posed(self.rest_vertices(shape, pose), pose)

    def sound_vertices(self, shape: Floats, pose: Pose) -> Floats:
        """(V, 3) RAS mm: Eq. 1, mended where a linear model fails a very lean or unusual body.

        The skin is kept over what is within it, and creases are relaxed.
        """
        template, vertices = self.template, self.vertices(shape, pose)
        guard_of(template).cover(vertices, pose, rounds=4, tolerated_mm=1.0)
        vertices = uncreased(Mesh(vertices, template.mesh.faces), pairs=template.face_pairs, average=template.ring)
        vertices[template.span("skin")] = uncreased(template.part(vertices, "skin"))
        return vertices

    def truncated(self, components: int) -> BodyModel:
        return replace(self, space=self.space.truncated(components))

    def without_local_modes(self) -> BodyModel:
        return self.truncated(len(self.space.modes))
