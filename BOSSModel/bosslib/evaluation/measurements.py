"""How far a predicted body lies from a registered one, structure by structure."""

from collections.abc import Iterator
from enum import StrEnum
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bosslib.geometry.arrays import Floats, length
from bosslib.geometry.mesh import Mesh
from bosslib.model.body import Body
from bosslib.model.template import Template

INTERVAL_DEVIATIONS = NormalDist().inv_cdf(0.95)  # either way, for 90%


class Measure(StrEnum):
    VERTEX = "vertex error"
    CENTROID = "centroid error"
    SURFACE = "surface error"
    COVERAGE = "90% interval coverage"

    @property
    def unit(self) -> str:
        return "%" if self is Measure.COVERAGE else "mm"


class Measurement(NamedTuple):
    measure: Measure
    structure: str
    value: float
    weight: int  # in a mean over structures: the observed vertices, or 1 where each structure counts alike


class Reference:
    """A case's registration. Only its observed vertices are evidence."""

    def __init__(self, template: Template, body: Body) -> None:
        self._body, self._areas = body, Mesh(body.vertices, template.mesh.faces).point_areas
        spans = {name: template.span(name) for name in template.names}
        rows = {name: span.start + np.flatnonzero(body.observed[span]) for name, span in spans.items()}
        self._rows = {name: own for name, own in rows.items() if len(own)}

    @property
    def shown(self) -> set[str]:
        return set(self._rows)

    def vertex_errors(self, vertices: Floats) -> Iterator[Measurement]:
        """Of (V, 3) RAS mm vertices. Only a bone or organ that the scan shows whole has a centroid."""
        for name, rows in self._rows.items():
            gaps = vertices[rows] - self._body.vertices[rows]
            yield Measurement(Measure.VERTEX, name, float(length(gaps).mean()), len(rows))
            if name != "skin" and self._body.status[name] == "observed":
                yield Measurement(Measure.CENTROID, name, float(length(np.average(gaps, 0, self._areas[rows]))), 1)

    def fit_errors(self, fitted: Body) -> Iterator[Measurement]:
        """Of what `fit_scan` gives. Coverage counts each axis of each vertex as one interval."""
        assert fitted.deviations is not None
        yield from self.vertex_errors(fitted.vertices)
        covered = np.abs(fitted.vertices - self._body.vertices) <= INTERVAL_DEVIATIONS * fitted.deviations
        for name, rows in self._rows.items():
            yield Measurement(Measure.COVERAGE, name, 100 * float(covered[rows].mean()), len(rows))
            if name in fitted.errors_mm:
                yield Measurement(Measure.SURFACE, name, fitted.errors_mm[name], 1)
