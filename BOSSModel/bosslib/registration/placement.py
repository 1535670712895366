"""A first, rigid placement of the body on a scan, from its labels alone."""

import numpy as np
from scipy.spatial.transform import Rotation

from bosslib import parallel
from bosslib.geometry.arrays import Floats, evenly, length, sum_by
from bosslib.geometry.transforms import rigid_fit
from bosslib.registration.targets import Cloud, Targets

PROBES = 250
FACING_MM = 15.0
FAR_MM = 40.0
LYING_OTHERWISE = 1.25  # a patient who does not lie as the header says has to fit this much better


def place_rigidly(targets: Targets, model: Cloud) -> tuple[Floats, Floats]:
    """The (3, 3) rotation and (3,) offset that move the model's points onto the scan.

    Many starts are refined at once. The scan is what moves, so that one search tree serves them all.
    """
    landmarks = targets.landmarks
    marked = landmarks.on(model.points[: len(landmarks.vertices)])  # their vertices are the model's first points
    if len(marked) >= 3 and np.linalg.eigvalsh(np.cov(marked.T))[1] > 15**2:
        return rigid_fit(marked, landmarks.places, np.ones(len(marked)))
    model = model[model.regions >= 0]
    scan = targets.cloud[evenly(np.arange(len(targets.cloud.points)), PROBES)]
    rotations, offsets = _starts(targets, model, scan)
    tree = model.tree(FACING_MM)
    for survivors in (len(rotations), 24, 6):
        for _ in range(5):
            points, normals = (
                scan.points @ rotations.swapaxes(1, 2) + offsets[:, None],
                scan.normals @ rotations.swapaxes(1, 2),
            )
            moved = Cloud(points.reshape(-1, 3), normals.reshape(-1, 3), np.tile(scan.regions, len(points)), scan.loose)
            found = tree.query(moved.keys(FACING_MM), eps=0.5, workers=parallel.THREADS)
            distances, nearest = (values.reshape(len(points), -1) for values in found)
            rotations, offsets = rigid_fit(scan.points, model.points[nearest], 1 / (1 + (distances / FAR_MM) ** 2))
        upright = np.trace(rotations, axis1=1, axis2=2) > 1 + 2 * np.cos(np.radians(45))
        costs = np.minimum(distances, FAR_MM).mean(axis=1) * np.where(upright, 1, LYING_OTHERWISE)
        if len(marked):
            costs += length(landmarks.places @ rotations.swapaxes(1, 2) + offsets[:, None] - marked).mean(axis=1) / 4
        best = np.argsort(costs)[: max(survivors // 4, 1)]
        rotations, offsets = rotations[best], offsets[best]
    return rotations[0].T, -rotations[0].T @ offsets[0]


def _starts(targets: Targets, model: Cloud, scan: Cloud) -> tuple[Floats, Floats]:
    """(s, 3, 3) rotations and (s, 3) offsets from the scan to the model."""
    count = len(targets.names)
    shown = np.bincount(targets.cloud.regions, minlength=count)
    expected = np.bincount(model.regions, minlength=count)
    theirs = sum_by(targets.cloud.regions, targets.cloud.points, count) / np.maximum(shown, 1)[:, None]
    ours = sum_by(model.regions, model.points, count) / expected[:, None]
    trust = np.where(targets.whole, 1.0, 0.02) * (shown > 0)

    rotations = Rotation.create_group("O").as_matrix()
    by_centres = rigid_fit(theirs, ours, trust)[0]
    spread = np.linalg.eigvalsh(np.cov(theirs.T, aweights=trust, bias=True))
    if targets.whole.sum() >= 4 and spread[1] > 25**2:  # the centres alone settle it
        rotations = np.array([by_centres, np.eye(3)])
    elif count >= 3:
        rotations = np.concatenate([rotations, [by_centres]])
    offsets = np.average(ours, 0, trust) - rotations @ np.average(theirs, 0, trust)
    if not targets.whole.any():  # it may show any stretch of its structures: try them all
        rotations = rotations[(np.abs(rotations[:, 2, 2]) > 0.9)]
        low, high = model.points[:, 2].min(), model.points[:, 2].max()
        centres = [model.points[np.abs(model.points[:, 2] - z) < 60].mean(axis=0) for z in np.arange(low, high, 80)]
        offsets = (np.array(centres)[:, None] - rotations @ scan.points.mean(axis=0)).reshape(-1, 3)
        rotations = np.tile(rotations, (len(centres), 1, 1))
    return rotations, offsets
