"""Vertebrae or ribs that are numbered one off. Each label then still lies on a bone much like its own."""

from collections import Counter

import numpy as np
from scipy.spatial import cKDTree

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.structures import RIBS, SIDES, VERTEBRAE
from bosslib.geometry.arrays import Floats, dot, evenly, length
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.transforms import rigid_fit
from bosslib.model.template import Template
from bosslib.surfaces.scan import Scan

LEVELS = np.arange(0, len(VERTEBRAE) - 0.95, 0.1)  # along the spine, in vertebrae from C1
NEAR_SPINE_MM, END_MM = 60.0, 10.0  # from the spine's axis; of a rib, that counts as its inner end
FULL_STEP = 0.6  # the levels by which a rib must be off
WAYS = {-1: "above", 1: "below"}
PROBES, STEPS = 160, 5
SHAPE_GAIN = 0.12  # by which another numbering must fit the vertebrae better, as `_gains` measures it


def numbering_findings(template: Template, scan: Scan, vertices: Floats) -> list[Finding]:
    """The (V, 3) vertices are the articulated fit's."""
    gains, ribs = _gains(template, scan, vertices), _rib_offsets(template, scan, vertices)
    shift = max(gains, key=lambda shift: gains[shift])
    # Ribs that all join the next vertebra make it far likelier that the vertebrae are at fault, if only a little.
    ribs_agree = list(ribs.values()).count(-shift) > max(1, len(ribs) / 2)
    score = gains[shift] / SHAPE_GAIN * (4 if ribs_agree else 1)
    findings, vertebrae = [], tuple(name for name in VERTEBRAE if name in scan.surfaces)
    if score >= 1:
        message = f"The vertebrae seem to be numbered one off: each has the shape of the one {WAYS[shift]} its label."
        findings.append(Finding("vertebra_numbering", vertebrae, message, score))
    for side in SIDES:
        own = {name: offset for name, offset in ribs.items() if side in name}
        counts = Counter(offset for offset in own.values() if offset and not (findings and offset == -shift))
        for offset, count in counts.most_common(1):
            names = tuple(name for name in own if own[name] == offset)
            if count >= 2 and count > len(own) / 4:
                message = (
                    f"{count} {side} ribs start at the vertebra {WAYS[offset]} their own, from {names[0]} on: "
                    "they or the vertebrae are misnumbered."
                )
                findings.append(Finding("rib_numbering", names, message, count / 2))
    return findings


def _rib_offsets(template: Template, scan: Scan, vertices: Floats) -> dict[str, int]:
    """For each rib whose label comes near the labelled spine: how many levels below its own vertebra it starts."""
    labelled = [level for level, name in enumerate(VERTEBRAE) if name in scan.surfaces]
    ours, theirs, offsets = _axis(template, template.mesh.points), _axis(template, vertices), {}
    for name in (name for name in RIBS if name in scan.surfaces):
        points = scan.surfaces[name].mesh.points
        radii, nearest = theirs.query(points[evenly(np.arange(len(points)), 400)])
        level = LEVELS[nearest[radii < radii.min() + END_MM]].mean()
        if radii.min() < NEAR_SPINE_MM and round(level) in labelled:
            rib = template.mesh.points[template.span(name)]
            usual_radii, usual = ours.query(rib)
            behind = length(rib - rib[usual_radii.argmin()]) < NEAR_SPINE_MM  # the first rib comes back near in front
            alike = behind & (np.abs(usual_radii - max(radii.min(), usual_radii.min()) - END_MM / 2) < END_MM / 2)
            offsets[name] = int((level - LEVELS[usual[alike]].mean()) / FULL_STEP) if alike.any() else 0
    return {name: int(np.sign(offset)) for name, offset in offsets.items()}


def _axis(template: Template, vertices: Floats) -> cKDTree:
    """Of the points at `LEVELS` on the line through the centres of a body's vertebrae."""
    centres = np.array([vertices[template.span(name)].mean(axis=0) for name in VERTEBRAE])
    return cKDTree(np.transpose([np.interp(LEVELS, np.arange(len(centres)), along) for along in centres.T]))


def _gains(template: Template, scan: Scan, vertices: Floats) -> dict[int, float]:
    """How much better the labels fit the vertebrae one above (-1) and one below (1) than their own.

    It is the sum of the log ratios of the misfits, over the root of their number.
    """
    labels = {}
    for level, name in enumerate(VERTEBRAE):
        if (surface := scan.surfaces.get(name)) and surface.cut.mean() < 0.15 and not surface.partial:
            rows, span = evenly(np.flatnonzero(~surface.cut), PROBES), template.span(name)
            fitted, rest = vertices[span][::10], template.mesh.points[span][::10]
            rotation, offset = rigid_fit(fitted, rest - rest.mean(axis=0), np.ones(len(rest)))
            labels[level] = surface.mesh.points[rows] @ rotation.T + offset, surface.mesh.normals[rows] @ rotation.T
    misfits: dict[tuple[int, int], float] = {}
    for level, name in enumerate(VERTEBRAE):
        if asking := [own for own in (level - 1, level, level + 1) if own in labels and len(labels[own][0]) == PROBES]:
            points, normals = np.array([labels[own] for own in asking]).swapaxes(0, 1)
            found = _misfits(template.part(template.mesh.points, name), points, normals)
            misfits |= {(own, level - own): misfit for own, misfit in zip(asking, found, strict=True)}
    gains = {}
    for shift in WAYS:
        ratios = [misfits[own, 0] / misfits[own, shift] for own, other in misfits if other == shift]
        gains[shift] = float(np.log(ratios).sum() / np.sqrt(len(ratios))) if len(ratios) >= 3 else 0.0
    return gains


def _misfits(vertebra: Mesh, points: Floats, normals: Floats) -> Floats:
    """(k,) how far (k, n, 3) points with their normals stay from a vertebra, once turned and scaled onto it."""
    theirs = vertebra.points - vertebra.points.mean(axis=0)
    tree, size = cKDTree(np.hstack([theirs, 3 * vertebra.normals]), balanced_tree=False), _size(theirs, vertebra)
    points = points - points.mean(axis=1, keepdims=True) + np.average(theirs, 0, vertebra.point_areas)
    points *= size / np.sqrt(points.var(axis=1).sum(axis=1))[:, None, None]
    for _ in range(STEPS):
        distances, nearest = tree.query(np.concatenate([points, 3 * normals], axis=2), eps=0.2)
        rotations, offsets = rigid_fit(points, theirs[nearest], 1 / (1 + (distances / 6) ** 2))
        points, normals = points @ rotations.swapaxes(1, 2) + offsets[:, None], normals @ rotations.swapaxes(1, 2)
    gaps = points - theirs[nearest]
    distances = np.maximum(np.abs(dot(gaps, vertebra.normals[nearest])), length(gaps) - 1.5)
    return np.sqrt(np.square(distances).mean(axis=1)) / size


def _size(points: Floats, mesh: Mesh) -> float:
    return float(np.sqrt(np.trace(np.cov(points.T, aweights=mesh.point_areas))))
