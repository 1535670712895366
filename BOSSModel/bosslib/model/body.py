"""One person in the template's topology."""

from dataclasses import dataclass

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.patient import Patient
from bosslib.geometry.arrays import Bools, Floats
from bosslib.model.skeleton import Pose


@dataclass(frozen=True, eq=False)
class Body:
    template: str  # the fingerprint of the template it corresponds to
    vertices: Floats  # (V, 3) RAS mm
    pose: Pose
    observed: Bools  # (V,) which vertices lie on the scan's surfaces; the others are no evidence
    residuals: Floats  # (V,) mm to those surfaces; NaN where the scan has nothing to measure against
    status: dict[str, str]  # for each structure: observed, partial, inferred or absent
    errors_mm: dict[str, float]  # two-way mean distance to the scan's surface, for the structures it shows
    patient: Patient
    findings: tuple[Finding, ...] = ()
    scan: str = ""  # the fingerprint of the scan it was registered to; empty for an estimate or a model fit
    deviations: Floats | None = None  # (V, 3) mm, the posterior standard deviation of a model fit along R, A and S
