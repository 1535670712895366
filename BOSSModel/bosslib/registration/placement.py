"""A first, rigid placement of the body on a scan, from its labels alone."""

import numpy as np
from scipy.spatial.transform import Rotation

from bosslib import parallel
from bosslib.geometry.arrays import Floats, Ints, evenly, length, sum_by
from bosslib.geometry.transforms import rigid_fit
from bosslib.registration.targets import Cloud, Targets

PROBES = 250
FACING_MM = 15.0
FAR_MM = 40.0
LYING_OTHERWISE = 1.25  # a patient who does not lie as the header says has to fit this much better


def place_rigidly(targets: Targets, model: Cloud) -> list[tuple[Floats, Floats]]:
    """(3, 3) rotations and (3,) offsets that move the model's points onto the scan: several, if it is ambiguous.

    Many starts are refined at once. The scan is what moves, so that one search tree serves them all.
    """
    landmarks = targets.landmarks
    marked = landmarks.on(model.points[: len(landmarks.vertices)])  # their vertices are the model's first points
    if len(marked) >= 3 and np.linalg.eigvalsh(np.cov(marked.T))[1] > 15**2:
        return [rigid_fit(marked, landmarks.places, np.ones(len(marked)))]
    model = model[model.regions >= 0]
    scan = targets.cloud[evenly(np.arange(len(targets.cloud.points)), PROBES)]
    rotations, offsets = _starts(targets, model, scan)
    tree = model.tree(FACING_MM)
    for survivors in (max(12, len(rotations) // 4), 8, 8):
        for _ in range(5):
            points, normals = (
                scan.points @ rotations.swapaxes(1, 2) + offsets[:, None],
                scan.normals @ rotations.swapaxes(1, 2),
            )
            moved = Cloud(points.reshape(-1, 3), normals.reshape(-1, 3), np.tile(scan.regions, len(points)), scan.loose)
            found = tree.query(moved.keys(FACING_MM), eps=0.5, workers=parallel.THREADS)
            distances, nearest = (values.reshape(len(points), -1) for values in found)
            rotations, offsets = rigid_fit(scan.points, model.points[nearest], 1 / (1 + (distances / FAR_MM) ** 2))
        costs = np.minimum(distances, FAR_MM).mean(axis=1) * handicap(rotations)
        if len(marked):
            costs += length(landmarks.places @ rotations.swapaxes(1, 2) + offsets[:, None] - marked).mean(axis=1) / 4
        best = _distinct(np.argsort(costs), scan.points[::25] @ rotations.swapaxes(1, 2) + offsets[:, None])[:survivors]
        rotations, offsets, costs = rotations[best], offsets[best], costs[best]
    # The average body may fit a slab of someone's skin, or unnamed bones, better in the wrong place.
    rivals = costs < 1.6 * costs[0] if not targets.whole.any() else np.arange(len(costs)) == 0
    return [
        (rotation.T, -rotation.T @ offset) for rotation, offset in zip(rotations[rivals], offsets[rivals], strict=True)
    ]


def handicap(rotations: Floats) -> Floats:
    """(...) the factor on the cost of lying by these (..., 3, 3) rotations."""
    return np.where(np.trace(rotations, axis1=-2, axis2=-1) > 1 + 2 * np.cos(np.radians(45)), 1, LYING_OTHERWISE)


def _distinct(order: Ints, places: Floats) -> list[int]:
    """Of placements in this order, those that put (s, n, 3) points elsewhere than any before them."""
    kept: list[int] = []
    for index in order:
        if (length(places[kept] - places[index]).mean(axis=1) > FAR_MM).all():
            kept.append(index)
    return kept


def _starts(targets: Targets, model: Cloud, scan: Cloud) -> tuple[Floats, Floats]:
    """(s, 3, 3) rotations and (s, 3) offsets from the scan to the model."""
    count = len(targets.names)
    shown = np.bincount(targets.cloud.regions, minlength=count)
    expected = np.bincount(model.regions, minlength=count)
    theirs = sum_by(targets.cloud.regions, targets.cloud.points, count) / np.maximum(shown, 1)[:, None]
    ours = sum_by(model.regions, model.points, count) / expected[:, None]
    trust = np.where(targets.whole, 1.0, 0.02) * (shown > 0)

    rotations = Rotation.create_group("O").as_matrix() @ (targets.frame.T * np.linalg.det(targets.frame))
    by_centres = rigid_fit(theirs, ours, trust)[0]
    spread = np.linalg.eigvalsh(np.cov(theirs.T, aweights=trust, bias=True))
    if targets.whole.sum() >= 4 and spread[1] > 25**2:  # the centres alone settle it
        rotations = np.array([by_centres, np.eye(3)])  # the second, in case a false label has spoilt them
    elif count >= 3:
        rotations = np.concatenate([rotations, [by_centres]])
    offsets = np.average(ours, 0, trust) - rotations @ np.average(theirs, 0, trust)
    if not targets.whole.any():  # it may show any stretch of its structures: try them all
        rotations = rotations[np.abs(rotations[:, 2] @ targets.frame[:, 0]) > 0.9]
        low, high = model.points[:, 2].min(), model.points[:, 2].max()
        centres = [model.points[np.abs(model.points[:, 2] - z) < 60].mean(axis=0) for z in np.arange(low, high, 80)]
        offsets = (np.array(centres)[:, None] - rotations @ scan.points.mean(axis=0)).reshape(-1, 3)
        rotations = np.tile(rotations, (len(centres), 1, 1))
    return rotations, offsets
