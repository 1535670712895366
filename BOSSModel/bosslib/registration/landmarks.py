"""Landmarks that a user has placed (Eq. 4). They are optional: the labels say where everything is."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bosslib.anatomy.labels import meaning_of, name_key
from bosslib.anatomy.structures import SIDES, STRUCTURES
from bosslib.errors import InputError
from bosslib.geometry.arrays import Floats, Ints, evenly, sum_by
from bosslib.model.template import Template

TABLE = Path(__file__).parents[1] / "data" / "landmarks.csv"
"""Each is the farthest point of a structure in a direction, in the rest pose."""
CENTRE_VERTICES = 48


@dataclass(frozen=True, eq=False)
class Landmarks:
    places: Floats  # (L, 3) RAS mm
    vertices: Ints  # (n,) of the template; a landmark belongs at the mean of its own
    owners: Ints  # (n,) the landmark of each

    @property
    def shares(self) -> Floats:
        """(n,) each vertex's share in its landmark."""
        return 1 / np.bincount(self.owners)[self.owners]

    def on(self, points: Floats) -> Floats:
        """(L, 3) where they lie on a body that has its `vertices` at these (n, 3) points."""
        return sum_by(self.owners, points * self.shares[:, None], len(self.places))

    def gaps(self, points: Floats) -> Floats:
        """(n, 3) mm that each of those points has to move."""
        return (self.places - self.on(points))[self.owners]


def landmarks_on(template: Template, given: Mapping[str, Floats]) -> Landmarks:
    """A point named after a structure marks its centre."""
    rows = {
        row["name"].format(side=side): (row, side)
        for row in csv.DictReader(TABLE.read_text(encoding="utf-8").splitlines())
        for side in SIDES
    }
    known, groups = {name_key(name): entry for name, entry in rows.items()}, []
    for name in given:
        meaning = meaning_of(name)
        if name_key(name) in known:
            row, side = known[name_key(name)]
            span = template.span(row["structure"].format(side=side))
            way = [
                float(row["outwards"]) * (-1 if side == "left" else 1),
                float(row["anterior"]),
                float(row["superior"]),
            ]
            points = template.mesh.points[span]
            off_midline = 0 if "{side}" in row["name"] else np.abs(points[:, 0])
            groups.append(np.array([span.start + np.argmax(points @ way - off_midline)]))
        elif meaning and meaning.region in STRUCTURES and not meaning.part:
            groups.append(evenly(np.flatnonzero(template.within(meaning.region)), CENTRE_VERTICES))
        else:
            raise InputError(
                f"No landmark is called {name!r}. Name it after a structure, or as one of {', '.join(rows)}."
            )
    owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    return Landmarks(np.reshape(list(given.values()), (-1, 3)), np.concatenate([np.empty(0, int), *groups]), owners)
