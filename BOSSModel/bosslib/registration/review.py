"""A second look at the labels, once the articulated fit says where each structure should be.

Stray pieces are dropped, labels for both of a pair are split, and labels that cover only part of a bone are
kept from shrinking it.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.structures import RIBS, STRUCTURES
from bosslib.geometry.arrays import Floats, Ints, evenly
from bosslib.model.template import Template
from bosslib.registration.ribs import without_false_end
from bosslib.registration.targets import Targets
from bosslib.surfaces.scan import Scan, Surface

STRAY_MM = {"bone": 13.0, "organ": 35.0, "skin": 80.0}  # from the structure, for a piece that is not its best
STRAY_ML = 0.5  # that raises an alarm
LEAST_AREA = {
    "rib_left_12": 0.2,
    "rib_right_12": 0.2,
    "rib_left_11": 0.4,
    "rib_right_11": 0.4,
    "bone": 0.55,
    "organ": 0.25,
}
"""Of the structure's area in view: a label with less is incomplete. The last ribs vary most in length."""
FOUND_SHARE = 0.12  # of its area in view, that a structure must find in a label that it shares with others


def reviewed(targets: Targets, vertices: Floats) -> Scan:
    """The (V, 3) vertices are the articulated fit's."""
    template, scan = targets.template, targets.scan
    surfaces, findings = dict(scan.surfaces), list(scan.findings)
    for region, name in enumerate(targets.names):
        surface, own = surfaces.pop(name), np.flatnonzero(targets.regions == region)
        surface, stray = _without_strays(surface, vertices, own)
        findings += stray
        for part_name, part in _shared_out(template, name, surface, vertices, own).items():
            if len(part.covers) == 1 and not part.partial and (lack := _lack(template, part, vertices)) > 1:
                part = replace(part, partial=True)
                message = f"The label of {part_name} covers only part of it. The rest was inferred."
                findings.append(Finding("incomplete_label", part.covers, message, lack))
            surfaces[part_name] = part
    joints = template.joint_regressor @ vertices
    for name in surfaces.keys() & set(RIBS):
        surfaces[name] = without_false_end(surfaces[name], joints[template.skeleton.index(name)])
    return replace(scan, surfaces=surfaces, findings=tuple(findings))


def _without_strays(surface: Surface, vertices: Floats, own: Ints) -> tuple[Surface, list[Finding]]:
    name, pieces = surface.covers[0], surface.mesh.pieces
    if not pieces.max() or len(surface.covers) > 2 or name == "costal_cartilages":
        return surface, []
    tree = cKDTree(vertices[own[::3]])
    members = [evenly(np.flatnonzero(pieces == piece), 100) for piece in range(pieces.max() + 1)]
    distances = np.array([np.median(tree.query(surface.mesh.points[rows])[0]) for rows in members])
    kept = (distances < distances.min() + STRAY_MM[STRUCTURES[name].layer])[pieces]
    if kept.all():
        return surface, []
    if name.startswith("rib") and name.endswith("12") and kept.mean() < 0.85:
        finding = Finding("extra_rib", (name,), f"The label of {name} holds a second rib, which was left out.")
    else:
        stray_ml = surface.mesh.keeping(~kept).volume_ml
        message = f"{stray_ml:.1f} ml of {name} lay far from it, and was left out."
        finding = Finding("stray_islands", surface.covers, message, stray_ml / STRAY_ML)
    return surface.keeping(kept), [finding]


def _shared_out(template: Template, name: str, surface: Surface, vertices: Floats, own: Ints) -> dict[str, Surface]:
    """A shared label: split between a pair if it has a piece for each, else kept for the structures found in it."""
    if len(surface.covers) == 1:
        return {name: surface}
    mesh, probes = surface.mesh, evenly(np.flatnonzero(~surface.cut), 400 * len(surface.covers))
    owners = template.owners[own[cKDTree(vertices[own]).query(mesh.points[probes])[1]]]
    areas = np.zeros((mesh.pieces.max() + 1, len(template.names)))
    np.add.at(areas, (mesh.pieces[probes], owners), mesh.point_areas[~surface.cut].sum() / max(len(probes), 1))
    if len(surface.covers) == 2 and "+" not in name and (areas.max(axis=1) >= 0.8 * areas.sum(axis=1)).all():
        owner = np.where(areas.any(axis=1), areas.argmax(axis=1), -1)[mesh.pieces]
        names = {template.names[index]: owner == index for index in np.unique(owner[owner >= 0])}
        return {each: replace(surface.keeping(kept), covers=(each,)) for each, kept in names.items()}
    expected = np.bincount(template.owners, template.mesh.point_areas * ~surface.view.cuts(vertices))
    missed = {template.names[index] for index in np.flatnonzero(areas.sum(axis=0) < FOUND_SHARE * expected)}
    found = tuple(each for each in surface.covers if each not in missed)
    return {name: surface if found in (surface.covers, ()) else replace(surface, covers=found)}


def _lack(template: Template, surface: Surface, vertices: Floats) -> float:
    """The least area that a complete label would have, as a multiple of this one's."""
    name = surface.covers[0]
    mesh, least = template.part(vertices, name), LEAST_AREA.get(name, LEAST_AREA.get(STRUCTURES[name].layer, 0.0))
    # The fit may be a centimetre off, which matters for what the scan's edge barely shows.
    due = (surface.view.depth(mesh.points) > 10) & ~template.often_unlabelled[template.span(name)]
    labelled = max(surface.mesh.point_areas[~surface.cut].sum(), 1.0)
    return float(least * mesh.point_areas[due].sum() / labelled) if due.mean() > 0.3 else 0.0
