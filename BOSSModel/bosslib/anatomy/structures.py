"""The structures of the body, as `data/structures.csv` lists them."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

SIDES = ("left", "right")


@dataclass(frozen=True)
class Part:
    """A label that is merged into a structure. The table writes it as `name/synonym=code`."""

    name: str
    synonyms: tuple[str, ...]
    snomed: str  # empty if no code tells it from the parts of other structures


@dataclass(frozen=True)
class Structure:
    name: str
    layer: str  # skin, bone or organ
    tissue: str
    joint: str  # the joint that carries it rigidly; empty if several share it
    snomed: str  # SNOMED CT code of its type; the side is a modifier
    meaning: str
    colour: tuple[int, ...]  # RGB, 0 to 255
    synonyms: tuple[str, ...]
    side: str  # left, right or empty
    part_details: tuple[Part, ...]

    @property
    def parts(self) -> tuple[str, ...]:
        """The labels that are merged into it."""
        return tuple(part.name for part in self.part_details)

    @property
    def twin(self) -> str:
        """The name of its mirror image, which is its own if it is not paired."""
        return mirrored_name(self.name)


def mirrored_name(name: str) -> str:
    return name.replace("left", "right") if "left" in name else name.replace("right", "left")


def _read_table() -> Iterator[Structure]:
    table = Path(__file__).parents[1] / "data" / "structures.csv"
    for row in csv.DictReader(table.read_text(encoding="utf-8").splitlines()):
        for side in SIDES if "{side}" in row["name"] else ("",):
            cells = {column: text.format(side=side) for column, text in row.items()}
            colour = tuple(bytes.fromhex(cells.pop("colour")[1:]))
            synonyms, parts = (tuple(filter(None, cells.pop(column).split("|"))) for column in ("synonyms", "parts"))
            yield Structure(**cells, colour=colour, synonyms=synonyms, side=side, part_details=tuple(map(_part, parts)))


def _part(text: str) -> Part:
    names, _, code = text.partition("=")
    name, *synonyms = names.split("/")
    return Part(name, tuple(synonyms), code)


STRUCTURES = {structure.name: structure for structure in _read_table()}
BONES = tuple(name for name, structure in STRUCTURES.items() if structure.tissue == "bone")
ORGANS = tuple(name for name, structure in STRUCTURES.items() if structure.layer == "organ")
VERTEBRAE = tuple(name for name in STRUCTURES if name.startswith("vertebrae_"))  # from the head down
RIBS = tuple(name for name in STRUCTURES if name.startswith("rib_"))
MIRRORED_IN_SITUS_INVERSUS = tuple(name for name in ORGANS if not STRUCTURES[name].side)
