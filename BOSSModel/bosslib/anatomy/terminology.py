"""Which label a segment goes by, from the SNOMED codes that Slicer and DICOM SEG give it and from its names."""

from collections.abc import Sequence
from typing import NamedTuple

from bosslib.anatomy.labels import REGIONS, meaning_of, unsided
from bosslib.anatomy.structures import STRUCTURES

SIDE_CODES = {"7771000": "left", "24028007": "right"}
CHOICE_TAG = "BOSS.TakenFor"  # a user's own choice of label in Slicer, which is saved with the segment
LEFT_OUT = "left out"
CYST = "367643001"  # of any organ: the anatomic region says which
_OTHER_CODES = {  # of groups of bones, and those that have the side in them
    "113197003": "ribs",
    "272673000": "bone",
    "38266002": "skin",  # the entire body
    "18639004": "kidney_left",
    "9846003": "kidney_right",
    "44029006": "lung_left",
    "3341006": "lung_right",
    "44714003": "lung_upper_lobe_left",
    "41224006": "lung_lower_lobe_left",
    "42400003": "lung_upper_lobe_right",
    "72481006": "lung_middle_lobe_right",
    "266005": "lung_lower_lobe_right",
}


class Codes(NamedTuple):
    """SNOMED CT codes of a segment; empty where it has none."""

    kind: str = ""
    modifier: str = ""
    region: str = ""
    region_modifier: str = ""

    @classmethod
    def of_tag(cls, terminology: str) -> "Codes":
        """From Slicer's `context~category~type~modifier~context~region~modifier`, of `scheme^value^meaning` each."""
        codes = [snomed_code(*f"{field}^".split("^")[:2]) for field in terminology.split("~")] + [""] * 7
        return cls(*codes[2:4], *codes[5:7])


def snomed_code(scheme: str, value: str) -> str:
    """Empty for a code of another scheme. Older files have the retired SRT codes."""
    if scheme == "SRT":
        from pydicom.sr.coding import snomed_mapping  # slow to import, and seldom needed

        return snomed_mapping["SRT"].get(value, "")
    return value if scheme == "SCT" else ""


def _labels_by_code() -> dict[tuple[str, str], str]:
    labels = {}
    for structure in STRUCTURES.values():
        codes = {structure.name: structure.snomed} | {part.name: part.snomed for part in structure.part_details}
        for name, code in codes.items():
            labels[code, structure.side] = name
            if structure.side == "left" and code != CYST:
                labels[code, ""] = unsided(name)
    labels |= {(code, ""): label for code, label in _OTHER_CODES.items()}
    return {key: label for key, label in labels.items() if key[0]}


_LABELS = _labels_by_code()


def coded_label(codes: Codes) -> str | None:
    """None if the codes stand for no part of the model."""
    side = SIDE_CODES.get(codes.modifier) or SIDE_CODES.get(codes.region_modifier, "")
    if codes.kind == CYST and codes.region != STRUCTURES["kidney_left"].snomed:
        return None
    if codes.modifier and not side and codes.modifier != "51440002":  # bilateral; any other makes it something else
        return None
    whole = _LABELS.get((codes.kind, ""))
    return _LABELS.get((codes.kind, side)) or (f"ribs_{side}" if whole == "ribs" else whole)


def segment_label(codes: Codes, names: Sequence[str]) -> str:
    """From the codes, else the first of the names that BOSS knows, else the last name that is not empty."""
    known = coded_label(codes) or next(filter(meaning_of, names), None)
    if not known:
        return next(filter(None, reversed(names)), "")
    return next((name for name in names if _lies_within(name, known)), known)


def _lies_within(name: str, known: str) -> bool:
    """An ID or a name may add to what is known, such as the side of a femur or the lobe of a lung."""
    inner, outer = meaning_of(name), meaning_of(known)
    if not inner or not outer or (outer.part and not inner.part):
        return False
    return inner.region in REGIONS and set(REGIONS[inner.region]) <= set(REGIONS.get(outer.region, ()))
