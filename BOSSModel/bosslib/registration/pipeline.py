"""The stages of a registration, in order."""

from bosslib.anatomy.patient import Patient
from bosslib.geometry.arrays import Floats
from bosslib.geometry.fairing import uncreased
from bosslib.geometry.mesh import Mesh
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel
from bosslib.model.skeleton import Pose
from bosslib.model.template import Template
from bosslib.progress import Progress, silent, span
from bosslib.registration.articulated import Freedom, fit_articulated
from bosslib.registration.articulation import place_all
from bosslib.registration.assessment import assess
from bosslib.registration.detail import fit_detail
from bosslib.registration.patches import fit_patches
from bosslib.registration.targets import Targets
from bosslib.surfaces.scan import Scan


def register_scan(model: BodyModel, scan: Scan, patient: Patient, progress: Progress = silent) -> Body:
    template = model.template
    targets = Targets(template, scan)
    articulation = fit_articulated(model, scan, targets, patient, Freedom.SEGMENTS, span(progress, 0.0, 0.3))
    vertices = place_all(model, articulation).points
    vertices = fit_patches(targets, vertices, span(progress, 0.3, 0.6))
    vertices = fit_detail(targets, vertices, span(progress, 0.6, 0.9))
    vertices = uncreased(Mesh(vertices, template.mesh.faces))
    progress(0.9, "Measuring the fit")
    found = assess(scan, targets, vertices)
    return Body(
        template.fingerprint,
        vertices,
        articulation.pose,
        found.observed,
        found.residuals,
        found.status,
        found.errors_mm,
        patient,
        scan.findings,
        scan.fingerprint,
    )


def pose_on_scan(model: BodyModel, scan: Scan, patient: Patient, progress: Progress = silent) -> Pose:
    """The pose that lays the body expected of this patient over the scan, with its shape kept."""
    return fit_articulated(model, scan, Targets(model.template, scan), patient, Freedom.POSE, progress).pose


def distances_to_scan(template: Template, scan: Scan, vertices: Floats) -> tuple[Floats, dict[str, float]]:
    """For a body that was not bent onto the scan: each vertex's (V,) residual and each structure's error, in mm."""
    found = assess(scan, Targets(template, scan), vertices)
    return found.residuals, found.errors_mm
