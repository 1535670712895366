"""What a segmentation's label names mean."""

import re
import unicodedata
from dataclasses import dataclass

from bosslib.anatomy.structures import BONES, RIBS, SIDES, STRUCTURES, VERTEBRAE

_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth"
_SPELLINGS = {
    **{"l": "left", "lt": "left", "r": "right", "rt": "right", "vertebra": "vertebrae", "vb": "vertebrae", "of": ""},
    **{word: str(number) for number, word in enumerate(_ORDINALS.split(), 1)},
}
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z][a-z]{2}|[A-Z]{3})(?=\d)")  # KidneyLeft, Rib01
_NUMBERED = re.compile(r"([ctls]|th)?0*(\d+)(?:st|nd|rd|th)?")  # T01, Th1, 01, 1st


def unsided(name: str) -> str:
    return name.replace("_left", "")


REGIONS: dict[str, tuple[str, ...]] = {
    **{name: (name,) for name in STRUCTURES},
    **{unsided(name): (name, each.twin) for name, each in STRUCTURES.items() if each.side == "left"},
    **{f"ribs_{side}": tuple(name for name in RIBS if side in name) for side in SIDES},
    "ribs": RIBS,
    "vertebrae": VERTEBRAE,
    "pelvis": ("hip_left", "hip_right", "sacrum"),
    "bone": BONES,
}
"""What one label can cover: a structure, both of a pair (`lung`), or a group of bones."""

EXTRA_BONES = {
    "vertebrae_T13": "vertebrae_T12",
    "vertebrae_L6": "vertebrae_L5",
    "rib_left_13": "rib_left_12",
    "rib_right_13": "rib_right_12",
}
"""Bones that some people have and the template has not, each with the bone above it."""


@dataclass(frozen=True)
class Meaning:
    region: str  # a key of REGIONS or EXTRA_BONES
    part: str = ""  # the part's name in the table of structures, if the label is only a part


def name_key(name: str) -> tuple[str, ...]:
    """The same for `Left Kidney`, `kidney_l` and `Kidney-L`."""
    words = re.findall(r"[^\W_]+", _WORD_BREAK.sub(" ", unicodedata.normalize("NFKC", name)).lower())
    return tuple(sorted(filter(None, map(_plain_word, words))))


def _plain_word(word: str) -> str:
    numbered = _NUMBERED.fullmatch(word)
    return (numbered[1] or "")[:1] + numbered[2] if numbered else _SPELLINGS.get(word, word)


def _known_names() -> dict[tuple[str, ...], Meaning]:
    meanings = {name: Meaning(name) for name in (*REGIONS, *EXTRA_BONES)}
    meanings |= {"T13": Meaning("vertebrae_T13"), "L6": Meaning("vertebrae_L6"), "spine": Meaning("vertebrae")}
    meanings |= dict.fromkeys(("bones", "skeleton"), Meaning("bone"))
    for name, structure in STRUCTURES.items():
        own = dict.fromkeys(structure.synonyms, Meaning(name))
        for part in structure.part_details:
            own |= dict.fromkeys((part.name, *part.synonyms), Meaning(name, part.name))
        meanings |= own
        if structure.side == "left":
            meanings |= {unsided(label): Meaning(unsided(name), unsided(own[label].part)) for label in own}
    for label in ("lung_middle_lobe", "middle_lobe"):  # only the right lung has one
        meanings[label] = meanings["lung_middle_lobe_right"]
    for lobe in ("left upper", "left lower", "right upper", "right middle", "right lower"):  # Lung_LUL in radiotherapy
        side, level = lobe.split()
        meanings[f"lung_{side[0]}{level[0]}l"] = meanings[f"lung_{level}_lobe_{side}"]
    return {name_key(name): meaning for name, meaning in meanings.items()}


_KNOWN_NAMES = _known_names()


def meaning_of(label: str) -> Meaning | None:
    """None for a label that is no part of the model."""
    return _KNOWN_NAMES.get(name_key(label))
