"""How sure an estimate is: a standard deviation for each vertex, and intervals for organs and girths."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import ORGANS
from bosslib.estimation.posterior import Posterior
from bosslib.geometry.arrays import Bools, Floats
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel
from bosslib.model.gauge import gauge_of
from bosslib.model.skeleton import Pose

COVERAGE, SPREADS = 0.9, 1.645
TAPED = ("chest", "waist", "hip", "thigh", "sagittal_diameter", "biacromial_breadth", "crotch_height")
# The model has one spread for everyone. In the surveys' training rows, a girth's grows with this power of the BMI,
# and is so many times larger in women than in men.
GIRTH_SPREADS = {
    "chest": (0.8, 1.46),
    "waist": (0.5, 1.06),
    "hip": (1.0, 1.18),
    "thigh": (1.15, 1.13),
    "sagittal_diameter": (0.5, 0.96),
}
SURVEYS_BMI = 27.8
_OVER_A_PATCH = np.array([1, 1 / 3, 1 / 3, 1 / 3], np.float32)  # the mean square that each coefficient adds


class Interval(NamedTuple):
    """The estimate, between the bounds that hold `COVERAGE` of such patients."""

    low: float
    value: float
    high: float

    @classmethod
    def about(cls, value: float, deviation: float) -> "Interval":
        return cls(float(value - SPREADS * deviation), float(value), float(value + SPREADS * deviation))


@dataclass(frozen=True)
class OrganIntervals:
    volume_ml: Interval
    centre_mm: tuple[Interval, ...]  # along R, A and S


@dataclass(frozen=True, eq=False)
class Uncertainty:
    model: BodyModel
    patient: Patient
    posterior: Posterior
    anchors: Bools | None = None  # (V,) what a scan holds in place; without one, the pelvis is held

    def deviations(self, pose: Pose) -> Floats:
        """(V, 3) mm along R, A and S."""
        template = self.model.template
        variances = _patch_variances(self.model, self.posterior.covariance.tobytes(), self._anchor.tobytes())
        turns = template.patch_joints @ template.skeleton.world_rotations(pose).reshape(-1, 9)
        return template.patch_weights @ np.sqrt(np.einsum("pab,pb->pa", turns.reshape(-1, 3, 3) ** 2, variances))

    def organs(self, body: Body) -> dict[str, OrganIntervals]:
        template, space, found = self.model.template, self.model.space, {}
        turn = template.skeleton.world_rotations(body.pose)[0]
        for name in ORGANS:
            mesh, basis = template.part(body.vertices, name), template.basis.matrix[template.span(name)]
            shares = mesh.point_areas / mesh.point_areas.sum()
            gradient = shares @ basis - self._anchor
            centre = [
                Interval.about(place, self._deviation(space.slopes(np.outer(gradient, way))))
                for place, way in zip(shares @ mesh.points, turn, strict=True)
            ]
            logarithm = Interval.about(
                np.log(mesh.volume_ml), self._deviation(gauge_of(self.model).volume_slopes(name))
            )
            found[name] = OrganIntervals(Interval(*np.exp(logarithm).tolist()), tuple(centre))
        return found

    def measures(self) -> dict[str, Interval]:
        """In mm, by the tape's names."""
        gauge, found = gauge_of(self.model), {}
        heaviness = (self.patient.bmi or SURVEYS_BMI) / SURVEYS_BMI
        femaleness = {"F": 0.5, "M": -0.5, None: 0}[self.patient.sex]
        values = gauge.read(self.model.space.coefficients(self.posterior.shape), TAPED, None)
        for name, value in zip(TAPED, values, strict=True):
            power, by_sex = GIRTH_SPREADS.get(name, (0, 1))
            deviation = self._deviation(gauge.slopes(name)) * heaviness**power * by_sex**femaleness
            found[name] = Interval.about(value, 0 if name in self.posterior.given else deviation)
        return found

    def _deviation(self, slopes: Floats) -> float:
        whole, local = np.split(slopes, [len(self.posterior.shape)])
        return float(np.sqrt(whole @ self.posterior.covariance @ whole + local @ local))

    @cached_property
    def _anchor(self) -> Floats:
        """(4P,): the anchors' mean displacement, from the coefficients."""
        template = self.model.template
        if self.anchors is None:
            return (template.joint_regressor[[0]] @ template.basis.matrix).toarray()[0]
        return self.anchors / self.anchors.sum() @ template.basis.matrix


@lru_cache(maxsize=4)
def _patch_variances(model: BodyModel, covariance: bytes, anchor: bytes) -> Floats:
    """(P, 3) mm² in the rest pose. They depend only on which facts are known, so a slider reuses them."""
    space, count = model.space, len(model.space.modes)
    modes = space.modes.reshape(count, -1, 4, 3).copy()
    modes[:, :, 0] -= (np.frombuffer(anchor).astype(np.float32) @ space.modes)[:, None]
    root = np.linalg.cholesky(np.frombuffer(covariance).reshape(count, count))
    left = root.T.astype(np.float32) @ modes.reshape(count, -1)
    local = np.concatenate([np.square(own.modes).sum(axis=0) for own in space.local])
    return _OVER_A_PATCH @ (np.einsum("kc,kc->c", left, left) + local.ravel()).reshape(-1, 4, 3)
