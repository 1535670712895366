"""The stages of a registration, in order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.labels import REGIONS
from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import BONES, ORGANS, VERTEBRAE
from bosslib.geometry.arrays import Bools, Floats
from bosslib.geometry.fairing import uncreased
from bosslib.geometry.mesh import Mesh
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel
from bosslib.model.collisions import pushed_out, within_skin
from bosslib.model.skeleton import Pose
from bosslib.model.skin_guard import guard_of
from bosslib.model.template import Template
from bosslib.parallel import meanwhile
from bosslib.progress import Progress, silent, span
from bosslib.registration.articulated import ArticulatedFit
from bosslib.registration.articulation import place_all
from bosslib.registration.assessment import assess
from bosslib.registration.false_labels import without_specks
from bosslib.registration.free_form import fit_free_form
from bosslib.registration.gauss_newton import Freedom
from bosslib.registration.links import link
from bosslib.registration.model_fit import deviations, fit_model
from bosslib.registration.numbering import numbering_findings
from bosslib.registration.patches import STRIDE
from bosslib.registration.review import reviewed
from bosslib.registration.ribs import with_ribs_rejoined
from bosslib.registration.spine import Spine, gap_findings, read_spine, without_missing
from bosslib.registration.targets import Targets
from bosslib.surfaces.scan import Scan

NEAR_MODEL_MM = 15.0  # a vertex of a model fit counts as observed this close to the scan


@dataclass(frozen=True, eq=False)
class Articulated:
    """The articulated fit, and what it has shown of the labels."""

    targets: Targets  # of the scan as reviewed
    spine: Spine  # with the scan as it was before that
    vertices: Floats  # (V, 3) RAS mm
    pose: Pose
    shape: Floats  # (K,) of the whole body
    findings: tuple[Finding, ...]
    solver: ArticulatedFit  # with which the free-form stage goes on


def articulate(model: BodyModel, scan: Scan, patient: Patient, progress: Progress = silent) -> Articulated:
    template = model.template
    spine = read_spine(template, with_ribs_rejoined(without_specks(template, scan)))
    fit = ArticulatedFit(model, Targets(template, spine.scan), patient, spine.shifts)
    fit.run(Freedom.SEGMENTS, span(progress, 0.0, 0.8))
    checked = reviewed(fit.targets, place_all(fit.model, fit.articulation).points)
    if checked.surfaces != fit.targets.scan.surfaces:
        fit.aim_at(Targets(template, checked))
    fit.refine(Freedom.SEGMENTS, (5, 4, 3))
    vertices = place_all(fit.model, fit.articulation).points
    findings = (
        *checked.findings,
        *gap_findings(template, spine, fit.articulation.shifts),
        *numbering_findings(template, checked, vertices),
    )
    return Articulated(fit.targets, spine, vertices, fit.articulation.pose, fit.articulation.shape, findings, fit)


def register_scan(model: BodyModel, scan: Scan, patient: Patient, progress: Progress = silent) -> Body:
    template = model.template
    with meanwhile(lambda: (link(template, STRIDE), template.ring, template.face_pairs)):  # cached for later
        fit = articulate(model, scan, patient, span(progress, 0.0, 0.3))
    spine = fit.spine
    vertices, arrived = fit_free_form(model, fit.solver, span(progress, 0.3, 0.85))
    progress(0.85, "Separating the structures")
    vertices = separated(template, without_missing(template, vertices, spine.missing), arrived, spine.missing)
    vertices = uncreased(Mesh(vertices, template.mesh.faces), pairs=template.face_pairs, average=template.ring)
    progress(0.95, "Measuring the fit")
    found = assess(fit.targets, vertices, spine.missing)
    body = found.body(template, vertices, fit.solver.articulation.pose, patient, fit.findings)
    return replace(body, scan=scan.fingerprint)


def separated(template: Template, vertices: Floats, on_scan: Bools, missing: tuple[str, ...]) -> Floats:
    """The penetration term: vertices that the scan does not hold leave the structures that they lie in."""
    bones = [name for name in BONES if name not in missing]
    vertices = pushed_out(template, vertices, bones, bones, on_scan)
    neighbours = [name for name in (*ORGANS, *VERTEBRAE[-5:], *REGIONS["pelvis"]) if name != "bowel"]
    vertices = pushed_out(template, vertices, ["bowel"], neighbours, on_scan, reach_mm=25.0)
    return within_skin(template, vertices, on_scan)


def fit_scan(model: BodyModel, scan: Scan, patient: Patient, use: Sequence[str], progress: Progress = silent) -> Body:
    """Pose and shape alone, from the structures that match the patterns."""
    template, used = model.template, scan.only(use)
    with meanwhile(lambda: (template.ring, template.face_pairs, guard_of(template))):  # cached for later
        fitted = fit_model(model, used, patient, span(progress, 0.0, 0.7))
    progress(0.7, "Measuring the fit")
    with meanwhile(lambda: deviations(model, fitted)) as spread:
        vertices = model.sound_vertices(fitted.articulation.shape, fitted.articulation.pose)
        found = assess(fitted.targets, vertices, on_surface_mm=NEAR_MODEL_MM)
    body = found.body(template, vertices, fitted.articulation.pose, patient, fitted.targets.scan.findings)
    body = replace(body, deviations=spread.result())
    return body if len(used.surfaces) == len(scan.surfaces) else compared_with(template, scan, body)


def compared_with(template: Template, scan: Scan, body: Body) -> Body:
    """A body that was not bent onto the scan, with its distances from it."""
    found = assess(Targets(template, scan), body.vertices)
    return replace(body, residuals=found.residuals, errors_mm=found.errors_mm)
