"""Spines that are not the template's: a vertebra too many or too few, or one label across two."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from bosslib.anatomy.findings import NOTE, Finding
from bosslib.anatomy.labels import EXTRA_BONES
from bosslib.anatomy.structures import STRUCTURES, VERTEBRAE
from bosslib.geometry.arrays import Floats, length, unit
from bosslib.geometry.mesh import Mesh
from bosslib.model.template import Template
from bosslib.surfaces.scan import Scan, Surface

COLUMN = (*VERTEBRAE, "sacrum")
SWOLLEN, SHRUNKEN, DOUBLED = 1.25, 0.72, 1.6  # a label's volume against what its neighbours' volumes lead to expect
FULLER = dict(zip(VERTEBRAE[2:9], (1.15, 1.15, 1.35, 1.5, 1.35, 1.4, 1.1), strict=True))
"""From C3 to T2, the training cases' vertebrae have so many times the volume of the template's."""
ROOM_MM = 17.0  # more than usual between two vertebrae, in which another would fit
WAFER = (0.35, 0.04)  # what is left, across and along the spine, of a vertebra that the patient does not have


@dataclass(frozen=True, eq=False)
class Spine:
    scan: Scan  # with the findings added, and two vertebrae that share a label as one region
    shifts: Floats  # (J, 3) mm that make room for an extra vertebra, or close up over a missing one
    missing: tuple[str, ...]


def read_spine(template: Template, scan: Scan) -> Spine:
    scan = _with_shared_labels_pooled(template, scan)
    skeleton, findings, missing = template.skeleton, list(scan.findings), []
    arms = skeleton.arms(template.joint_regressor @ template.mesh.points)
    shifts = np.zeros_like(arms)
    for extra in sorted(scan.surfaces.keys() & EXTRA_BONES.keys()):
        above = EXTRA_BONES[extra]
        message = f"The patient has a {extra}, which the template has not. The rest was fitted around it."
        code = "extra_rib" if extra.startswith("rib") else "extra_vertebra"
        findings.append(Finding(code, (above,), message, NOTE))
        if above in VERTEBRAE:
            shifts[skeleton.index(above)] = arms[skeleton.index(above) + 1]

    covered = {name for surface in scan.surfaces.values() for name in surface.covers}
    for above, name, below in zip(COLUMN, COLUMN[1:], COLUMN[2:], strict=False):
        if name not in covered and {above, below} <= scan.surfaces.keys():
            usual = _gap(template.part(template.mesh.points, above), template.part(template.mesh.points, below))
            if (closeness := 0.55 * usual / _gap(scan.surfaces[above].mesh, scan.surfaces[below].mesh)) > 1:
                joint = skeleton.index(name)
                shifts[[joint, joint + 1]] = -arms[joint + 1] / 2
                missing.append(name)
                message = f"{above} rests on {below}: the patient has no {name}, or the vertebrae are misnumbered."
                findings.append(Finding("missing_vertebra", (name,), message, closeness))
    return Spine(replace(scan, findings=tuple(findings)), shifts, tuple(missing))


def _gap(upper: Mesh, lower: Mesh) -> float:
    """The mm between two vertebrae where they face each other, which the tips of their processes hardly change."""
    from_upper = upper.points[:: len(upper.points) // 300 + 1, None] - lower.points[:: len(lower.points) // 600 + 1]
    return float(np.percentile(length(from_upper).min(axis=1), 20))


def _with_shared_labels_pooled(template: Template, scan: Scan) -> Scan:
    """A label that has taken much of its neighbour says nothing of where the two meet, so both are fitted to both."""
    surfaces, findings = dict(scan.surfaces), list(scan.findings)
    whole = [name for name in VERTEBRAE if name in surfaces and surfaces[name].cut.mean() < 0.02]
    if len(whole) < 3:
        return scan
    usual_ml = {name: template.part(template.mesh.points, name).volume_ml * FULLER.get(name, 1) for name in whole}
    ratios = {name: surfaces[name].mesh.volume_ml / usual_ml[name] for name in whole}
    for name in whole:
        level = VERTEBRAE.index(name)
        nearest = sorted(whole, key=lambda other: abs(VERTEBRAE.index(other) - level))[1:7]
        usual = float(np.median([ratios[other] for other in nearest]))
        if name not in surfaces or ratios[name] < SWOLLEN * usual:
            continue
        beside = [VERTEBRAE[i] for i in (level - 1, level + 1) if 0 <= i < len(VERTEBRAE)]
        sizes = {other: ratios.get(other, np.inf if other in scan.surfaces else 0.0) / usual for other in beside}
        other = min(sizes, key=lambda other: sizes[other])
        doubled, score = ratios[name] > DOUBLED * usual, (ratios[name] / usual - 1) / (SWOLLEN - 1)
        if doubled if not sizes[other] else sizes[other] < SHRUNKEN:
            parts = [surfaces.pop(each) for each in (name, other) if each in surfaces]
            surfaces[f"{name}+{other}"] = replace(Surface.joined(parts), covers=(name, other))
            message = f"The label of {name} takes in {other} as well. The two were fitted to it together."
            findings.append(Finding("label_spans_bones", (name, other), message, score))
        elif doubled:
            message = f"The label of {name} is large enough for two vertebrae. The patient may have an extra one."
            findings.append(Finding("label_spans_bones", (name,), message, score))
    return replace(scan, surfaces=surfaces, findings=tuple(findings))


def gap_findings(template: Template, spine: Spine, shifts: Floats) -> list[Finding]:
    """Vertebrae that the fit had to set far apart, with no label to say why. The shifts are (J, 3) mm."""
    findings = []
    for above, below in pairwise(COLUMN):
        joint = template.skeleton.index(above)
        room = float((shifts - spine.shifts)[joint, 2]) / ROOM_MM
        if {above, below} <= spine.scan.surfaces.keys() and room > 1:
            message = f"There is room for a vertebra between {above} and {below}. The patient may have an extra one."
            findings.append(Finding("extra_vertebra", (above, below), message, room))
    return findings


def without_missing(template: Template, vertices: Floats, missing: tuple[str, ...]) -> Floats:
    """(V, 3) vertices with each missing vertebra shrunk to a wafer in the disc, where it disturbs no other bone."""
    vertices, joints = vertices.copy(), template.joint_regressor @ vertices
    for name in missing:
        joint, span = template.skeleton.index(STRUCTURES[name].joint), template.span(name)
        up, offsets = unit(joints[joint + 2] - joints[joint + 1]), vertices[span] - vertices[span].mean(axis=0)
        along = np.outer(offsets @ up, up)
        vertices[span] = joints[joint + 1] + WAFER[0] * (offsets - along) + WAFER[1] * along
    return vertices
