"""Nearest neighbours between a model and a scan, both ways, sought again only where the model has moved."""

from __future__ import annotations

from copy import copy

import numpy as np
from scipy.spatial import cKDTree

from bosslib.geometry.arrays import Bools, Floats, Ints, dot
from bosslib.parallel import workers_for
from bosslib.registration.targets import REGION_GAP_MM, Cloud, Targets, tree_of

NONE = -1
LOOSE_SLACKS = 8.0  # a scan point this far from its partner may be nearer to another that has moved


class Pairing:
    """Serves one set of model points, in one order, wherever they lie."""

    def __init__(
        self, targets: Targets, facing_mm: float, searched_stride: int, asking_stride: int, slack_mm: float
    ) -> None:
        self._targets, self._facing_mm, self._slack_mm = targets, facing_mm, slack_mm
        searched, asking = targets.cloud.every(searched_stride), targets.cloud.every(asking_stride)
        self._tree, self._asking_keys = searched.tree(facing_mm, targets.frame), asking.keys(facing_mm, targets.frame)
        self._scan, self._first_asking = Cloud.joined([searched, asking]), len(searched.points)
        self._on_model, self._loose = np.full(len(asking.points), NONE), np.ones(len(asking.points), bool)
        self._on_scan = np.empty(0, int)
        self._sought_at: Floats = np.empty((0, 6))

    def fork(self) -> Pairing:
        """One that remembers its partners apart from this one, and so can serve another thread."""
        fork = copy(self)
        vars(fork).update({name: own.copy() for name, own in vars(self).items() if isinstance(own, np.ndarray)})
        return fork

    def pairs(self, model: Cloud, model_stride: int) -> tuple[Ints, Cloud, Bools]:
        """For each match: the model's row, the scan's point, and whether the model's point was the one that asked."""
        keys = model.keys(self._facing_mm, self._targets.frame)
        moved = self._moved(keys)
        askers = np.flatnonzero(self._targets.in_view(model))[::model_stride]
        self._on_scan[moved] = NONE
        anew = askers[self._on_scan[askers] == NONE]
        self._on_scan[anew] = _nearest(self._tree, keys.take(anew, axis=0))[1]

        candidates = np.flatnonzero(model.regions >= 0)
        anew = np.flatnonzero(self._loose | moved[self._on_model])
        distances, nearest = _nearest(tree_of(keys.take(candidates, axis=0)), self._asking_keys.take(anew, axis=0))
        self._on_model[anew] = np.append(candidates, NONE)[nearest]
        self._loose[anew] = distances > LOOSE_SLACKS * self._slack_mm

        askers, asked = askers[self._on_scan[askers] != NONE], np.flatnonzero(self._on_model != NONE)
        rows = np.concatenate([askers, self._on_model[asked]])
        theirs = self._scan[np.concatenate([self._on_scan[askers], self._first_asking + asked])]
        return rows, theirs, np.arange(len(rows)) < len(askers)

    def _moved(self, keys: Floats) -> Bools:
        """(n,) the points that have left the place where their partners were sought, which is now their new one."""
        if not self._slack_mm or not len(self._sought_at):
            self._on_scan, self._sought_at = np.full(len(keys), NONE), keys
            return np.ones(len(keys), bool)
        steps = keys - self._sought_at
        moved = dot(steps, steps) > self._slack_mm**2
        np.copyto(self._sought_at, keys, where=moved[:, None])
        return moved


def _nearest(tree: cKDTree, keys: Floats) -> tuple[Floats, Ints]:
    """(n,) distances and rows, within each key's own region."""
    distances, nearest = tree.query(
        keys, eps=0.3, distance_upper_bound=REGION_GAP_MM / 4, workers=workers_for(len(keys))
    )
    return distances, np.where(np.isfinite(distances), nearest, NONE)
