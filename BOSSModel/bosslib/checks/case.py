"""All the checks of one case. They need the articulated fit, but none of the free-form stages."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from bosslib.anatomy.findings import ALARM, MOST, NOTE, Finding
from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import BONES, VERTEBRAE
from bosslib.checks import labels
from bosslib.checks.comparison import departures_mm, stretched_onto_labels
from bosslib.checks.cuts import flat_cuts
from bosslib.checks.limits import AMONG_VERTEBRAE, IF_CUT, JOINT_MM, POSITION_Z, SHAPE_MM, VOLUME_Z, limit_for
from bosslib.checks.positions import dislocations, misplacements
from bosslib.checks.results import CaseCheck, StructureCheck
from bosslib.checks.volumes import Expected, expected_volumes, reference_for
from bosslib.model.body_model import BodyModel
from bosslib.model.template import Template
from bosslib.progress import Progress, silent, span
from bosslib.registration.assessment import placement_findings
from bosslib.registration.pipeline import Articulated, articulate
from bosslib.surfaces.scan import Scan, Surface
from bosslib.surfaces.segmentation import Case

COMPONENTS = 25  # with more, the fit would follow a faulty label
AT_EDGE_MM, OUT_OF_VIEW = 2.0, 0.1  # a label this near the edge is cut, and so is one whose structure is this far out
WORTH_A_NOTE = 0.75
OF_FORM = ("implausible_shape", "implausible_size", "implausible_position")
EXPLAINS = {
    "vertebra_numbering": ("implausible_shape",),
    "rib_numbering": (*OF_FORM, "label_spans_bones"),
    "label_spans_bones": (*OF_FORM, "absent", "stray_islands", "incomplete_label", "extra_rib", "swapped_rib_piece"),
    "cut_label": (*OF_FORM, "incomplete_label"),
    "incomplete_label": ("implausible_shape", "implausible_position"),
}
"""One fault is reported once: these findings stand for the others on the same structures."""


def check_scan(
    model: BodyModel, model_name: str, case: Case, scan: Scan, patient: Patient, progress: Progress = silent
) -> CaseCheck:
    """The scan is the case's."""
    coarse = model.truncated(COMPONENTS)
    fit = articulate(coarse, scan, patient, span(progress, 0.0, 0.75))
    progress(0.75, "Checking the labels")
    template, reviewed = model.template, fit.targets.scan
    stretched = stretched_onto_labels(model, fit.targets, fit.vertices)
    cuts = list(flat_cuts(reviewed, case.segmentation))
    absences = labels.absences(template, scan, fit)

    expected = expected_volumes(model, patient)
    structures = {}
    for name, surface in reviewed.surfaces.items():
        status = _status(template, fit, surface, any(cut.structures == surface.covers for cut in cuts))
        structures[name] = _measured(surface, status, expected)
    whole = {name for name, found in structures.items() if found.status == "whole"}
    missing = (*fit.spine.missing, *(name for found in absences if found.score >= ALARM for name in found.structures))
    structures |= dict.fromkeys(missing, StructureCheck("absent"))

    findings = [
        *(found for found in fit.findings if not (found.code == "stray_islands" and found in scan.findings)),
        *labels.islands(scan),
        *labels.shared_bones(template, fit, stretched),
        *labels.swallowed_bones(template, fit, missing),
        *cuts,
        *absences,
        *placement_findings(fit.targets),
        *_sizes(reviewed, structures, expected),
        *_shapes(reviewed, whole, departures_mm(fit.targets, stretched)),
        *_positions(
            misplacements(coarse, patient, fit, stretched, whole),
            dislocations(template, stretched, reviewed.surfaces.keys(), whole),
        ),
    ]
    if cut := tuple(name for name, found in structures.items() if found.status == "cut"):
        findings.append(Finding("cut_by_scan", cut, f"The scan shows only part of {', '.join(cut)}.", NOTE))
    if scan.unused_labels:
        message = f"These labels were not checked: {', '.join(scan.unused_labels)}."
        findings.append(Finding("unused_labels", (), message, NOTE))
    return CaseCheck(_ranked(findings), dict(sorted(structures.items())), reference_for(patient, model_name))


def _status(template: Template, fit: Articulated, surface: Surface, ends_flat: bool) -> str:
    """A scan may end aslant within its grid, where only the fit tells that a structure goes on."""
    beyond = surface.view.depth(fit.vertices[template.within(*surface.covers)]) < 0
    if surface.view.depth(surface.mesh.points).min() < AT_EDGE_MM or beyond.sum() > OUT_OF_VIEW * len(beyond):
        return "cut"
    return "partial" if surface.partial or ends_flat else "whole"


def _measured(surface: Surface, status: str, expected: Mapping[str, Expected]) -> StructureCheck:
    volume_ml, own = surface.mesh.volume_ml, [expected[name] for name in surface.covers]
    if status != "whole" or not 0 < len(own) <= 2 or volume_ml <= 0:
        return StructureCheck(status, volume_ml)
    usual = Expected(sum(each.volume_ml for each in own), own[0].spread)
    return StructureCheck(status, volume_ml, usual.z_score(volume_ml), usual.volume_ml)


def _sizes(scan: Scan, structures: Mapping[str, StructureCheck], expected: Mapping[str, Expected]) -> Iterator[Finding]:
    """A bone is held against the case's other bones, which are all large in a large patient."""
    ml = {name: (s.volume_ml, s.expected_ml) for name, s in structures.items() if s.volume_ml and s.expected_ml}
    ratios = {name: np.log(volume_ml / expected_ml) for name, (volume_ml, expected_ml) in ml.items()}
    bones = [ratio for name, ratio in ratios.items() if name in BONES]
    build = np.median(bones) if len(bones) >= 4 else 0.0
    for name, ratio in ratios.items():
        covers = scan.surfaces[name].covers
        usual, spread, against = 0.0, expected[covers[0]].spread, "is usual"
        if name in VERTEBRAE and len(beside := [ratios[other] for other in _beside(name) if other in ratios]) >= 3:
            usual, spread, against = np.median(beside), AMONG_VERTEBRAE, "would suit its neighbours"
        elif name in BONES and build:
            usual, against = build, "would suit the other bones"
        if name != "skin" and (score := abs(ratio - usual) / spread / VOLUME_Z) > WORTH_A_NOTE:
            message = f"{name} has {ml[name][0]:.0f} ml, where {ml[name][1] * np.exp(usual):.0f} ml {against}."
            yield Finding("implausible_size", covers, message, score)


def _beside(vertebra: str) -> list[str]:
    return [other for other in VERTEBRAE if 0 < abs(VERTEBRAE.index(other) - VERTEBRAE.index(vertebra)) <= 3]


def _shapes(scan: Scan, whole: Collection[str], departures: Mapping[str, float]) -> Iterator[Finding]:
    for name, off_mm in departures.items():
        covers = scan.surfaces[name].covers
        if (score := off_mm / limit_for(SHAPE_MM, covers[0]) / (1 if name in whole else IF_CUT)) > WORTH_A_NOTE:
            message = f"Part of the label of {name} lies {off_mm:.0f} mm from the likeliest shape of it."
            yield Finding("implausible_shape", covers, message, score)


def _positions(
    misplaced: Mapping[str, tuple[float, float]], gaps_mm: Mapping[tuple[str, str], float]
) -> Iterator[Finding]:
    for name, (off_mm, z) in misplaced.items():
        if z > WORTH_A_NOTE * POSITION_Z:
            message = f"{name} lies {off_mm:.0f} mm from where the other structures put it."
            yield Finding("implausible_position", (name,), message, z / POSITION_Z)
    at_fault = {name for name, (_, z) in misplaced.items() if z >= POSITION_Z}
    for (name, parent), gap_mm in gaps_mm.items():
        if gap_mm > WORTH_A_NOTE * JOINT_MM and parent not in at_fault:
            message = f"{name} lies {gap_mm:.0f} mm off its joint with {parent}."
            yield Finding("implausible_position", (name,), message, gap_mm / JOINT_MM)


def _ranked(findings: list[Finding]) -> tuple[Finding, ...]:
    for code, lesser in EXPLAINS.items():
        names = {name for found in findings if found.code == code for name in found.structures}
        findings = [found for found in findings if not (found.code in lesser and names >= set(found.structures))]
    alarmed = {found.structures for found in findings if found.score >= ALARM}
    findings = [f for f in findings if not (f.code in OF_FORM and f.score < ALARM and f.structures in alarmed)]
    strongest: dict[tuple[str, tuple[str, ...]], Finding] = {}  # two checks may see the same
    for found in sorted(findings, key=lambda found: -found.score):
        strongest.setdefault((found.code, found.structures), replace(found, score=min(float(found.score), MOST)))
    return tuple(strongest.values())
