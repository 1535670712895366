"""What a model's bodies measure, and how each measure changes with the shape."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from bosslib.geometry.arrays import Floats
from bosslib.model.body_model import BodyModel
from bosslib.model.measures import weight_kg
from bosslib.model.tape import Tape

ROOT_WEIGHT = "root_weight"
"""The square root of the weight in kg, which the shape follows almost linearly. All other measures are the tape's."""


class Gauge:
    def __init__(self, model: BodyModel) -> None:
        self.model, template = model, model.template
        self._tape, self._mean = Tape(template), model.rest_vertices(np.zeros(len(model.space.modes)))
        self._site_basis = self._tape.sites @ template.basis.matrix
        self._weighed = [template.span(name) for name in ("skin", "lung_left", "lung_right")]
        self._weighed_bases = [template.basis.matrix[span] for span in self._weighed]
        self.slopes, self.volume_slopes = cache(self._slopes), cache(self._volume_slopes)

    def read(self, coefficients: Floats, names: Sequence[str], sex: str | None) -> Floats:
        """(names,) of the body with these (4P, 3) coefficients."""
        template = self.model.template
        sites = self._tape.sites @ template.mesh.points + self._site_basis @ coefficients
        measures = self._tape.read(sites, [name for name in names if name != ROOT_WEIGHT])
        if ROOT_WEIGHT in names:
            vertices = np.empty_like(template.mesh.points)
            for span, basis in zip(self._weighed, self._weighed_bases, strict=True):
                vertices[span] = template.mesh.points[span] + basis @ coefficients
            measures[ROOT_WEIGHT] = np.sqrt(weight_kg(template, vertices, sex))
        return np.array([measures[name] for name in names])

    def _slopes(self, name: str) -> Floats:
        """(size,) of a measure, at the mean."""
        if name == ROOT_WEIGHT:
            return np.sqrt(weight_kg(self.model.template, self._mean, None)) / 2 * self.volume_slopes("skin")
        return self.model.space.slopes(self._site_basis.T @ self._tape.slopes(self._tape.sites @ self._mean, name))

    def _volume_slopes(self, name: str) -> Floats:
        """(size,) of the logarithm of a structure's volume, at the mean."""
        template = self.model.template
        mesh, basis = template.part(self._mean, name), template.basis.matrix[template.span(name)]
        return self.model.space.slopes(basis.T @ (mesh.normals * mesh.point_areas[:, None])) / (1000 * mesh.volume_ml)


@lru_cache(maxsize=2)
def gauge_of(model: BodyModel) -> Gauge:
    return Gauge(model)
