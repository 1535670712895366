"""The usual layout of a body, laid over a segmentation as it is, in a mirror, and with its sides exchanged.

Each structure is only an ellipsoid, so this takes milliseconds and needs no model. Every way of lying is tried and
costs the same: what tells the four readings apart is anatomy alone.
"""

from __future__ import annotations

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from bosslib.anatomy.structures import BONES, mirrored_name
from bosslib.geometry.arrays import Bools, Floats, dot
from bosslib.geometry.moments import Moments
from bosslib.geometry.transforms import MIRROR, nearest_rotations

TABLE = Path(__file__).parents[1] / "data" / "layout.csv"
"""The moments of the template's structures and of the lungs' lobes, which Resources/ModelRecipe/layout.py writes."""
UPPER = np.triu_indices(3)
BONE_PLAY_MM, ORGAN_PLAY_MM = 12.0, 18.0  # how far a structure's centre strays along each axis
LIMB_PLAY_MM = {"femur": 40.0, "humerus": 70.0, "scapula": 20.0, "clavicula": 20.0}
CUT_PLAY = 0.5  # of its own spread: how much farther the centre of a part strays
FORM_PLAY = 0.22  # of the play of its centre: how much its spread varies
TAIL = 4.0  # the degrees of freedom of the t distribution that a misfit follows
LIFELIKE = 8.0  # the median misfit; that of real bodies is 0.1 to 3.5
ODD_SIDE = 3.0  # the cost of a label whose side is not as the others have it
ROUNDS = ((2, 3), (8, 1))  # steps, and then the starts that are kept for each reading


@dataclass(frozen=True, eq=False)
class Blobs:
    """Structures as ellipsoids."""

    names: tuple[str, ...]
    centres: Floats  # (n, 3) mm
    covariances: Floats  # (n, 3, 3) mm²

    @classmethod
    def of(cls, moments: Mapping[str, Moments]) -> Blobs:
        centres, covariances = zip(*((each.centre, each.covariance) for each in moments.values()), strict=True)
        return cls(tuple(moments), np.array(centres), np.array(covariances))

    @property
    def forms(self) -> Floats:
        """(n, 3, 3) mm: the square roots of the covariances, less their round part, which no turn changes."""
        values, vectors = np.linalg.eigh(self.covariances)
        spreads = np.sqrt(values.clip(0))
        return (vectors * (spreads - spreads.mean(axis=1, keepdims=True))[:, None]) @ vectors.swapaxes(1, 2)


@dataclass(frozen=True, eq=False)
class Reading:
    cost: float  # minus twice the log likelihood, up to a constant
    turn: Floats  # (3, 3) from the layout to the scan; it mirrors if the reading does
    places: Floats  # (n, 3) mm: the labels' centres in the layout's frame
    due: Floats  # (n, 3) mm: where the layout has them
    misfits: Floats  # (n,) squared, in standard deviations, with the side that suits each label
    as_twin: Bools  # (n,) the labels that lie where their twin belongs

    @property
    def is_lifelike(self) -> bool:
        """Labels that are like no body, in any reading, are evidence of nothing."""
        return len(self.misfits) >= 3 and bool(np.median(self.misfits) < LIFELIKE)


@cache
def usual_moments() -> dict[str, Moments]:
    moments = {}
    for name, *cells in list(csv.reader(TABLE.read_text(encoding="utf-8").splitlines()))[1:]:
        numbers, covariance = np.array(cells, float), np.zeros((3, 3))
        covariance[UPPER] = covariance[UPPER[::-1]] = numbers[4:]
        moments[name] = Moments(1000 * numbers[0], numbers[1:4], covariance)
    return moments


def usual_blobs(names: tuple[str, ...]) -> Blobs:
    return Blobs.of({name: usual_moments()[name] for name in names})


def play_mm(names: tuple[str, ...]) -> Floats:
    return np.array([LIMB_PLAY_MM.get(n.split("_")[0], BONE_PLAY_MM if n in BONES else ORGAN_PLAY_MM) for n in names])


def readings(labels: Blobs, whole: Bools, scale: float) -> dict[tuple[bool, bool], Reading]:
    """By whether the body is mirrored and whether the labels' sides are exchanged. It is `scale` times as large."""
    fit = _Fit(labels, whole, scale)
    turns = Rotation.create_group("O").as_matrix()
    mirrored, exchanged = np.repeat([[False, False], [False, True], [True, False], [True, True]], len(turns), axis=0).T
    turns = np.tile(turns, (4, 1, 1)) * np.where(mirrored[:, None], MIRROR, 1)[:, None]
    offsets = np.average(fit.usual[exchanged.astype(int)], 1, fit.trust) - np.average(fit.centres, 0, fit.trust) @ turns
    for steps, kept in ROUNDS:
        for _ in range(steps):
            turns, offsets = fit.stepped(turns, offsets, exchanged)
        costs = fit.compared(turns, offsets, exchanged)[0].reshape(4, -1)
        best = (np.argsort(costs)[:, :kept] + costs.shape[1] * np.arange(4)[:, None]).ravel()
        turns, offsets, mirrored, exchanged = turns[best], offsets[best], mirrored[best], exchanged[best]
    costs, misfits, as_twin, due = fit.compared(turns, offsets, exchanged)
    places = fit.centres @ turns + offsets[:, None]
    return {
        (bool(mirrored[i]), bool(exchanged[i])): Reading(
            float(costs[i]), turns[i], places[i], due[i], misfits[i], as_twin[i]
        )
        for i in range(4)
    }


class _Fit:
    """Of h starts at once. `centres @ turns + offsets` are the labels' places in the layout."""

    def __init__(self, labels: Blobs, whole: Bools, scale: float) -> None:
        both = usual_blobs(labels.names), usual_blobs(tuple(map(mirrored_name, labels.names)))
        self.centres, self.usual = (
            (labels.centres - labels.centres.mean(axis=0)) / scale,
            np.array([b.centres for b in both]),
        )
        self.sided = np.array([mirrored_name(name) != name for name in labels.names])
        covariances, play = np.array([blobs.covariances for blobs in both]), play_mm(labels.names)
        # A scan's end leaves a part whose centre has slid along the structure.
        self.slides = covariances[..., 2] / covariances[..., 2, 2:] * ~whole[:, None]
        self.reach = 1.7 * np.sqrt(covariances[..., 2, 2])
        self.trust = 1 / (play**2 + ~whole * CUT_PLAY**2 * np.einsum("nii->n", covariances[0]) / 3)

        forms, usual_forms = labels.forms / scale, np.array([blobs.forms for blobs in both])
        weights = whole / (FORM_PLAY * play) ** 2 / 5  # a form has five numbers, which err together
        self.form_sizes = weights * (np.square(forms).sum(axis=(1, 2)) + np.square(usual_forms).sum(axis=(2, 3)))
        self.form_products = np.einsum("n,nik,snjl->snijkl", weights, forms, usual_forms).reshape(-1, 81)

    def compared(self, turns: Floats, offsets: Floats, exchanged: Bools) -> tuple[Floats, Floats, Bools, Floats]:
        """The (h,) costs, and for each label: (h, n) misfits, (h, n) whether as its twin, (h, n, 3) where it is due."""
        places = (self.centres @ turns + offsets[:, None])[:, None]
        due = self.usual + self.slides * (places - self.usual)[..., 2].clip(-self.reach, self.reach)[..., None]
        flat = turns.reshape(-1, 9)
        agreement = ((flat[:, :, None] * flat[:, None]).reshape(-1, 81) @ self.form_products.T).reshape(due.shape[:3])
        misfits = self.trust * dot(places - due, places - due) + self.form_sizes - 2 * agreement
        odd = self.sided & (exchanged[:, None] != [False, True])[..., None]
        costs = (TAIL + 3) * np.log1p(misfits.clip(0) / TAIL) + ODD_SIDE * odd
        as_twin = self.sided & (costs[:, 1] < costs[:, 0])
        misfits, due = (
            np.where(as_twin, misfits[:, 1], misfits[:, 0]),
            np.where(as_twin[..., None], due[:, 1], due[:, 0]),
        )
        return costs.min(axis=1).sum(axis=1), misfits, as_twin, due

    def stepped(self, turns: Floats, offsets: Floats, exchanged: Bools) -> tuple[Floats, Floats]:
        _, misfits, as_twin, due = self.compared(turns, offsets, exchanged)
        belief = 1 / (TAIL + misfits.clip(0))
        weights = belief * self.trust
        shares = weights / weights.sum(axis=1, keepdims=True)
        theirs, ours = shares @ self.centres, np.einsum("hn,hnd->hd", shares, due)
        pull = (weights[..., None] * (self.centres - theirs[:, None])).swapaxes(1, 2) @ (due - ours[:, None])
        products = (np.hstack([belief * ~as_twin, belief * as_twin]) @ self.form_products).reshape(-1, 9, 9)
        pull += 2 * (products @ turns.reshape(-1, 9, 1)).reshape(-1, 3, 3)
        pull += 2 * np.abs(np.linalg.eigvalsh(products)[:, :1, None]) * turns  # so that no step overshoots
        handedness = np.where(np.linalg.det(turns)[:, None] < 0, MIRROR, 1)[:, None]
        turns = nearest_rotations(pull * handedness) * handedness
        return turns, ours - np.einsum("hi,hij->hj", theirs, turns)
