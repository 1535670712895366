"""RTSTRUCT: closed contours in parallel planes, filled."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bosslib.errors import InputError
from bosslib.files.dicom.stacks import TO_RAS, Stack
from bosslib.geometry.arrays import Floats, length, unit
from bosslib.geometry.runs import spanned
from bosslib.geometry.volume import Piece, occupied

PIXEL_MM = 1.0  # without the CT that they were drawn on
FINEST_PIXEL_MM = 0.1
ON_CENTRE = 0.02  # of a pixel
FLATNESS_MM = 0.5
_CONTOUR_DATA = 0x30060050


def contour_sections(path: Path, dataset: Any, scan: Stack | None) -> tuple[Stack, dict[int, dict[int, Piece]]]:
    """By the number of the ROI, and then by the slice."""
    owners, contours = [], []
    for roi in dataset.ROIContourSequence:
        for item in roi.get("ContourSequence") or ():
            if item.ContourGeometricType.startswith("CLOSED"):
                # From the text, since pydicom would make an object of each number.
                points = np.array(item.get_item(_CONTOUR_DATA).value.strip(b"\0 ").split(b"\\"), float)
                owners.append(int(roi.ReferencedROINumber))
                contours.append(points.reshape(int(item.get("NumberOfContourPoints") or -1), 3) * TO_RAS)
    if not contours or not all(np.isfinite(points).all() for points in contours):
        raise InputError(f"{path} holds no valid closed contours. Export it again, with the structures drawn.")

    stack, slices = _stack(path, contours, scan)
    to_pixels, outlines = np.linalg.pinv(stack.steps), defaultdict(list)
    for owner, index, points in zip(owners, slices.tolist(), contours, strict=True):
        outlines[owner, index].append((points - stack.positions[index]) @ to_pixels)
    # TotalSegmentator, through rt-utils, joins the centres of a mask's outermost pixels.
    on_centres = all(np.abs(x - np.rint(x)).max() < ON_CENTRE for own in outlines.values() for x in own)
    sections: dict[int, dict[int, Piece]] = defaultdict(dict)
    for (owner, index), own in outlines.items():
        if piece := _filled([np.rint(x) for x in own] if on_centres else own, stack.shape, on_centres):
            sections[owner][index] = piece
    return stack, sections


def _stack(path: Path, contours: Sequence[Floats], scan: Stack | None) -> tuple[Stack, np.ndarray]:
    """The scan's, if they lie in its slices, else one around them. With the slice of each."""
    centres = np.array([points.mean(axis=0) for points in contours])
    spread = np.concatenate([points - centre for points, centre in zip(contours, centres, strict=True)])
    normal = np.linalg.eigh(spread.T @ spread)[1][:, 0]
    if np.abs(spread @ normal).max() > FLATNESS_MM:
        raise InputError(f"{path} has contours that do not lie in parallel planes. Export it with axial contours.")
    if scan and np.abs(spread @ scan.normal).max() < FLATNESS_MM:
        slices = np.rint(np.interp(centres @ scan.normal, scan.levels, np.arange(len(scan.levels)))).astype(int)
        if np.abs(scan.levels[slices] - centres @ scan.normal).max() < FLATNESS_MM:
            return scan, slices
    across = np.eye(3)[np.abs(normal).round(3).argmin()]
    across = unit(across - normal * (across @ normal))
    ways = np.array([np.cross(normal, across), across])
    flat = np.concatenate(contours) @ ways.T
    edges = np.concatenate([np.diff(points, axis=0) for points in contours]) @ ways.T
    pixel_mm, margin = _traced_pixel(flat, edges), 2.0
    if pixel_mm is None:
        pixel_mm, margin = np.full(2, PIXEL_MM), 2.37  # no whole number, so that no centre lies on a straight side
    low = flat.min(axis=0) - margin * pixel_mm
    rows, columns = np.ceil((flat.max(axis=0) - low) / pixel_mm).astype(int) + 3
    return Stack.of(path, low @ ways + np.outer(centres @ normal, normal), ways * pixel_mm[:, None], (rows, columns))


def _traced_pixel(points: Floats, edges: Floats) -> Floats | None:
    """(2,) the size of the pixels whose centres the (n, 2) points are, if the edges join neighbours among them.

    Outlines along the sides of pixels have no diagonals, and those of marching squares skip every other point.
    """
    gaps = [np.diff(np.unique(own.round(2))) for own in points.T]
    gaps = [own[own > FINEST_PIXEL_MM] for own in gaps]
    if not all(map(len, gaps)):
        return None
    pixel_mm = np.ptp(points, axis=0) / [np.rint(own / np.median(own[own < 1.2 * own.min()])).sum() for own in gaps]
    indices, steps = (points - points.min(axis=0)) / pixel_mm, np.abs(np.rint(edges / pixel_mm))
    diagonal = steps.all(axis=1)
    on_centres = np.abs(indices - np.rint(indices)).max() < ON_CENTRE and np.ptp(np.rint(indices).sum(axis=1) % 2)
    return pixel_mm if on_centres and diagonal.any() and not np.ptp(steps[diagonal], axis=1).any() else None


def _filled(outlines: Sequence[Floats], shape: tuple[int, int], with_edges: bool) -> Piece | None:
    """The pixels that an odd number of (n, 2) outlines enclose, so that one within another is a hole."""
    starts, ends = np.concatenate(outlines), np.concatenate([np.roll(outline, -1, axis=0) for outline in outlines])
    low = np.clip(np.floor(starts.min(axis=0)), 0, shape).astype(int)
    rows, columns = np.clip(np.ceil(starts.max(axis=0)) + 1, 0, shape).astype(int) - low
    if not rows or not columns:
        return None
    starts, ends = starts - low, ends - low
    first, last = np.ceil(np.sort([starts[:, 0], ends[:, 0]], axis=0).clip(0, rows)).astype(int)
    row, edges = spanned(first, last)
    along = (row - starts[edges, 0]) / (ends - starts)[edges, 0]
    column = np.ceil((starts[edges, 1] + along * (ends - starts)[edges, 1]).clip(0, columns)).astype(int)
    crossings = np.bincount(row * (columns + 1) + column, minlength=rows * (columns + 1)).reshape(rows, -1)
    inside = np.logical_xor.accumulate(crossings[:, :-1] & 1 > 0, axis=1)
    if with_edges:
        counts = np.ceil(length(ends - starts)).clip(1, rows + columns).astype(int)
        step, edges = spanned(np.zeros_like(counts), counts)
        pixels = np.rint(starts[edges] + (ends - starts)[edges] * (step / counts[edges])[:, None]).astype(int)
        inside[tuple(pixels[((pixels >= 0) & (pixels < inside.shape)).all(axis=1)].T)] = True
    piece = occupied(inside[None])
    return piece and (np.add(piece[0], [0, *low]), piece[1])
