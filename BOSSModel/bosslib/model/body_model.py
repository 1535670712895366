"""Template and shape space together."""

from dataclasses import dataclass

from bosslib.geometry.arrays import Floats
from bosslib.model.shape_space import ShapeSpace
from bosslib.model.skeleton import Pose
from bosslib.model.template import Template


@dataclass(frozen=True, eq=False)
class BodyModel:
    template: Template
    space: ShapeSpace
    credits: str  # licence and sources, which travel with every model learned from this one

    def rest_vertices(self, shape: Floats) -> Floats:
        """(V, 3) mm, for a (K,) shape."""
        return self.template.mesh.points + self.template.basis.matrix @ self.space.coefficients(shape)

    def vertices(self, shape: Floats, pose: Pose) -> Floats:
        """(V, 3) RAS mm: Eq. 1."""
        return self.template.posed(self.rest_vertices(shape), pose)
