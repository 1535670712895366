"""Labels that are missing, have islands, or take in another bone."""

from collections.abc import Collection, Iterator

import numpy as np
from scipy.spatial import cKDTree

from bosslib.anatomy.findings import ALARM, Finding
from bosslib.anatomy.structures import BONES, ORGANS, RIBS, SIDES, VERTEBRAE, mirrored_name
from bosslib.checks.limits import ISLAND_ML, ISLAND_MM
from bosslib.geometry.arrays import Floats, evenly
from bosslib.model.template import Template
from bosslib.registration.assessment import DUE_MM, DUE_SHARE, absence_of, shares_of
from bosslib.registration.pipeline import Articulated
from bosslib.surfaces.scan import Scan

SERIES = ((*VERTEBRAE, "sacrum"), *(tuple(name for name in RIBS if side in name) for side in SIDES))
MANY_LABELS = 10  # whoever labelled so many meant to label both of a pair
ORGAN_DUE_MM, ORGAN_DUE_SHARE = 20.0, 0.4  # an organ that the scan cuts is due if it shows this much
CLEAR_OF_EDGE_MM = 20.0  # nearer to it, a piece may join the rest beyond
OFF_OWN_MM, ON_OTHER_MM, TAKEN_SHARE = 6.0, 25.0, 0.25  # the last of the other bone's area in view
LEAST_TAKEN_MM2, LEAST_OF_LABEL = 400.0, 0.05  # less is a misfit at the joint
SWALLOWED_SHARE, JOINED_MM = 0.6, 10.0  # of the larger bone's usual area; between the two bones of a joint


def absences(template: Template, given: Scan, fit: Articulated) -> list[Finding]:
    """Structures in view that the segmenter looked for, or that its other labels imply."""
    labelled = {name for surface in given.surfaces.values() for name in surface.covers}
    sought = set(given.sought) | set(map(mirrored_name, labelled) if len(labelled) >= MANY_LABELS else ())
    for series in SERIES:
        places = [place for place, name in enumerate(series) if name in labelled]
        sought.update(series[min(places, default=0) : max(places, default=0)])
    # A label for both of a pair counts only for what the review found in it.
    found = {name for surface in fit.targets.scan.surfaces.values() for name in surface.covers}
    explained = {name for finding in fit.findings if finding.code == "false_label" for name in finding.structures}
    depths = given.view.depth(fit.vertices)
    scores = np.maximum(
        ((shares_of(template, depths > DUE_MM) - DUE_SHARE) / (1 - DUE_SHARE) * 2 + 1),
        shares_of(template, depths > ORGAN_DUE_MM) * np.isin(template.names, ORGANS) / ORGAN_DUE_SHARE,
    )
    unlabelled = sought - found - explained - set(fit.spine.missing)
    absent = {n: float(s) for n, s in zip(template.names, scores, strict=True) if n in unlabelled and s >= ALARM}
    if len(absent) > max(len(found), 3):
        message = f"{len(absent)} structures in view have no label. The segmenter probably did not look for them."
        return [Finding("absent", tuple(absent), message, ALARM / 2)]
    return [absence_of(name, score) for name, score in absent.items()]


def islands(given: Scan) -> Iterator[Finding]:
    """Those that were dropped when the surfaces were made. One that hugs its structure is a mere ragged edge."""
    for name, surface in given.surfaces.items():
        if len(surface.islands) and name not in ("skin", "bowel", "costal_cartilages") and 0 < len(surface.covers) <= 2:
            points, (places, volumes) = surface.mesh.points, np.hsplit(surface.islands, [3])
            distances = cKDTree(points[evenly(np.arange(len(points)), 5000)]).query(places)[0]
            counted = (surface.view.depth(places) > CLEAR_OF_EDGE_MM) | (not surface.view.cuts(points).any())
            scores = np.minimum(volumes[:, 0] / ISLAND_ML, distances / ISLAND_MM) * counted
            if scores.max() > ALARM / 2:
                ml, mm = volumes[scores.argmax(), 0], distances[scores.argmax()]
                message = f"An island of {ml:.1f} ml lies {mm:.0f} mm from the rest of {name}."
                yield Finding("stray_islands", surface.covers, message, float(scores.max()))


def swallowed_bones(template: Template, fit: Articulated, absent: Collection[str]) -> Iterator[Finding]:
    """A bone without a label, beside a label large enough for both. So large a one may have led the fit astray."""
    usual = dict(zip(template.names, np.bincount(template.owners, template.mesh.point_areas), strict=True))
    surfaces = fit.spine.scan.surfaces
    excess = {name: surfaces[name].mesh.point_areas.sum() - usual[name] for name in surfaces if name in BONES}
    for other in (name for name in absent if name in BONES):
        tree = cKDTree(template.mesh.points[template.span(other)])
        for name, extra in excess.items():
            score = float(extra / max(usual[name], usual[other])) / SWALLOWED_SHARE
            if score >= ALARM and tree.query(template.mesh.points[template.span(name)])[0].min() < JOINED_MM:
                yield _spanning(name, other, score)


def _spanning(name: str, other: str, score: float) -> Finding:
    return Finding("label_spans_bones", (name, other), f"The label of {name} takes in {other} as well.", score)


def shared_bones(template: Template, fit: Articulated, vertices: Floats) -> Iterator[Finding]:
    """Labels of one bone with a part on another of the (V, 3) body. The spine's reading has found most of its own."""
    rows = np.flatnonzero(template.within(*BONES))[::2]
    tree = cKDTree(vertices[rows], balanced_tree=False, compact_nodes=False)
    areas = np.bincount(template.owners, template.mesh.point_areas * (fit.targets.scan.view.depth(vertices) > 0))
    for name, surface in fit.spine.scan.surfaces.items():
        if name in BONES and not surface.cut.all():
            probes = surface.mesh.points[evenly(np.flatnonzero(~surface.cut), 400)]
            to_own = cKDTree(vertices[template.span(name)], balanced_tree=False).query(probes)[0]
            off = to_own > OFF_OWN_MM
            distances, nearest = tree.query(probes[off])
            others = template.owners[rows[nearest[distances < np.minimum(ON_OTHER_MM, to_own[off] / 2)]]]
            area = surface.mesh.point_areas[~surface.cut].sum()
            taken = np.bincount(others, minlength=len(areas)) * area / len(probes)
            scores = taken / np.maximum(TAKEN_SHARE * areas, max(LEAST_TAKEN_MM2, LEAST_OF_LABEL * area))
            if scores.max() >= ALARM:
                yield _spanning(name, template.names[scores.argmax()], float(scores.max()))
