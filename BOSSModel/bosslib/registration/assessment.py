"""What a fit rests on: which vertices the scan shows, how far off they are, and each structure's status."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bosslib.anatomy.findings import ALARM, NOTE, Finding
from bosslib.anatomy.patient import Patient
from bosslib.geometry.arrays import Bools, Floats, length
from bosslib.geometry.mesh import Mesh
from bosslib.model.body import Body
from bosslib.model.skeleton import Pose
from bosslib.model.template import Template
from bosslib.registration.matching import match_all
from bosslib.registration.targets import Targets

SLAB_MM = 120.0
POOR_FIT = 0.8  # of the distance at which a vertex still counts as on the surface
DUE_MM, DUE_SHARE = 5.0, 0.9  # a structure with this share this far within the view should have a label
OBSERVED_SHARE, PARTIAL_SHARE = 0.85, 0.02


@dataclass(frozen=True, eq=False)
class Assessment:
    observed: Bools  # (V,)
    residuals: Floats  # (V,) mm, NaN out of view
    status: dict[str, str]
    errors_mm: dict[str, float]
    findings: list[Finding]

    def body(
        self, template: Template, vertices: Floats, pose: Pose, patient: Patient, earlier: Sequence[Finding]
    ) -> Body:
        """The body with the (V, 3) vertices that were assessed. Findings of earlier stages come first."""
        return Body(
            template=template.fingerprint,
            vertices=vertices,
            pose=pose,
            observed=self.observed,
            residuals=self.residuals,
            status=self.status,
            errors_mm=self.errors_mm,
            patient=patient,
            findings=(*earlier, *self.findings),
        )


def assess(targets: Targets, vertices: Floats, missing: tuple[str, ...] = (), on_surface_mm: float = 2.5) -> Assessment:
    """For (V, 3) vertices. The missing structures are already known to be absent."""
    scan = targets.scan
    template, count = targets.template, len(targets.template.names)
    cloud = targets.model_cloud(np.arange(len(vertices)), vertices, Mesh(vertices, template.mesh.faces).normals)
    matches = match_all(targets, cloud, on_surface_mm, facing_mm=1.0)
    distances, rows, there = length(matches.gaps), matches.rows, matches.from_model

    residuals, observed = np.full(len(vertices), np.nan), np.zeros(len(vertices), bool)
    residuals[rows[there]] = distances[there]
    observed[rows[there]] = (matches.weights[there] > 0) & (distances[there] < on_surface_mm)

    counted = (
        ~there
        | observed[rows]
        | ~(cloud.loose[rows] | np.array([s.partial for s in targets.surfaces])[cloud.regions[rows]])
    )
    groups = 2 * template.owners[rows[counted]] + there[counted]
    sums, counts = (np.bincount(groups, w, 2 * count).reshape(-1, 2) for w in (distances[counted], None))
    errors = (sums / np.maximum(counts, 1)).sum(axis=1) / np.maximum((counts > 0).sum(axis=1), 1)

    depths = scan.view.depth(vertices)
    shares, in_view, well_in_view = (shares_of(template, own) for own in (observed, depths > 0, depths > DUE_MM))
    status = {}
    for index, name in enumerate(template.names):
        region = targets.region_of_structure[index]
        if region >= 0 and shares[index] >= PARTIAL_SHARE:
            status[name] = "observed" if shares[index] >= OBSERVED_SHARE and in_view[index] > 0.98 else "partial"
        else:
            status[name] = (
                "absent" if name in missing or (name in scan.sought and well_in_view[index] > DUE_SHARE) else "inferred"
            )
    shown = [status[name] in ("observed", "partial") for name in template.names]
    observed &= np.array(shown)[template.owners]
    measured = {name: float(errors[index]) for index, name in enumerate(template.names) if counts[index].all()}
    findings = [absence_of(name) for name in template.names if status[name] == "absent" and name not in missing] + [
        Finding(
            "poor_fit",
            (name,),
            f"{name} lies {error:.1f} mm from its label, whose shape is unlike it. Check the label.",
        )
        for name, error in measured.items()
        if error > POOR_FIT * on_surface_mm
    ]
    findings += placement_findings(targets)
    return Assessment(observed, residuals, status, measured, findings)


def shares_of(template: Template, chosen: Bools) -> Floats:
    """(S,) the share of each structure that is among the (V,) chosen vertices, of what segmenters usually label."""
    expected = ~template.often_unlabelled
    return np.bincount(template.owners, chosen & expected) / np.bincount(template.owners, expected)


def absence_of(name: str, score: float = ALARM) -> Finding:
    return Finding(
        "absent", (name,), f"{name} should be in view and has no label: it is missing, or was missed.", score
    )


def placement_findings(targets: Targets) -> list[Finding]:
    """A slab of skin, or of unnumbered bones, fits well at many levels of the body."""
    tells_level = any(len(surface.covers) <= 2 and surface.covers != ("skin",) for surface in targets.surfaces)
    if tells_level or len(targets.landmarks.places) or np.ptp(targets.cloud.points @ targets.frame[:, 0]) > SLAB_MM:
        return []
    message = "The scan is too short for these labels to tell its level in the body. Check it, or give a landmark."
    return [Finding("ambiguous_placement", tuple(name for s in targets.surfaces for name in s.covers), message, NOTE)]
