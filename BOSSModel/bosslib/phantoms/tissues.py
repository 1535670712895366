"""What each structure is made of, as `data/tissues.csv` lists it. docs/phantoms.md gives the sources."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bosslib.anatomy.structures import STRUCTURES
from bosslib.geometry.arrays import Floats
from bosslib.model.measures import weight_kg
from bosslib.model.template import Template


class Element(NamedTuple):
    symbol: str
    name: str
    number: str
    g_per_mol: str
    cm2_per_g_at_70_keV: str  # about the effective energy of a CT at 120 kV


def _rows(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((Path(__file__).parents[1] / "data" / name).read_text(encoding="utf-8").splitlines()))


ELEMENTS = tuple(Element(**row) for row in _rows("elements.csv"))


@dataclass(frozen=True, eq=False)
class Tissue:
    name: str
    density: float  # g/cm³
    shares: Floats  # of its mass, for each of ELEMENTS

    @property
    def composition(self) -> dict[Element, float]:
        return {element: float(share) for element, share in zip(ELEMENTS, self.shares, strict=True) if share}

    @property
    def attenuation(self) -> float:
        """Per cm, at 70 keV."""
        return self.density * sum(share * float(each.cm2_per_g_at_70_keV) for each, share in self.composition.items())

    @property
    def hounsfield(self) -> int:
        air, water = TISSUES["air"].attenuation, TISSUES["water"].attenuation
        return round(1000 * (self.attenuation - water) / (water - air))


def mixture(name: str, tissues: Sequence[Tissue], volumes: Sequence[float]) -> Tissue:
    masses = np.array([tissue.density for tissue in tissues]) * volumes
    shares = masses @ [tissue.shares for tissue in tissues] / masses.sum()
    return Tissue(name, float(f"{masses.sum() / sum(volumes):.4g}"), shares)


_ROWS = _rows("tissues.csv")
TISSUES = {
    row["name"]: Tissue(
        row["name"], float(row["g_per_cm3"]), np.array([float(row[each.symbol] or 0) / 100 for each in ELEMENTS])
    )
    for row in _ROWS
}
_WITHIN_FLESH = {
    name: TISSUES[row["name"]]
    for row in _ROWS
    for pattern in row["structures"].split("|")
    for name in STRUCTURES
    if fnmatchcase(name, pattern)
}


def tissues_with(adipose_share: float = 0.5) -> dict[str, Tissue]:
    """By structure. `skin` stands for all the flesh, which is muscle with this share of its volume adipose."""
    flesh = mixture("flesh", [TISSUES["adipose"], TISSUES["muscle"]], [adipose_share, 1 - adipose_share])
    return {"skin": flesh, **_WITHIN_FLESH}


def tissues_of(template: Template, rest_vertices: Floats, sex: str | None) -> Mapping[str, Tissue]:
    """With as much fat in the flesh as gives the body the density that its sex and BMI call for."""
    litres = {name: mesh.volume_ml / 1000 for name, mesh in template.parts(rest_vertices).items()}
    flesh_litres = litres.pop("skin") - sum(litres.values())
    weight = weight_kg(template, rest_vertices, sex)
    density = (weight - sum(volume * _WITHIN_FLESH[name].density for name, volume in litres.items())) / flesh_litres
    return tissues_with(float(np.interp(density, [TISSUES["adipose"].density, TISSUES["muscle"].density], [1, 0])))
