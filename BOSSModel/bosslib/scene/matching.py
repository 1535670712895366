"""Which structure a segment shows."""

from typing import Any

from bosslib.anatomy.labels import REGIONS, meaning_of
from bosslib.anatomy.structures import STRUCTURES

SIDE_CODES = {"7771000": "left", "24028007": "right"}

_BY_CODE = {(each.snomed, each.side): name for name, each in STRUCTURES.items()} | {
    (each.snomed, ""): name.replace("_left", "") for name, each in STRUCTURES.items() if each.side == "left"
}


def label_of(segment: Any, segment_id: str) -> str:
    """The label that a segment goes by: from its terminology, else its ID, else its name."""
    coded = _coded_label(segment.GetTerminology())
    for label in (segment_id, segment.GetName()):
        if (meaning := meaning_of(label)) and (not coded or _lies_within(meaning.region, coded)):
            return label
    return coded or segment.GetName() or segment_id


def _lies_within(region: str, coded: str) -> bool:
    """An ID or name may add to what the codes say, such as the side of a femur or the lobe of a lung."""
    return region in REGIONS and set(REGIONS[region]) <= set(REGIONS.get(coded, ()))


def _coded_label(terminology: str) -> str | None:
    """From a tag of the form `context~category~type~modifier~...`, whose codes are `scheme^value^meaning`."""
    codes = [field.split("^")[1] if field.startswith("SCT^") else "" for field in terminology.split("~")]
    type_code, modifier = [*codes, "", "", ""][2:4]
    return _BY_CODE.get((type_code, SIDE_CODES.get(modifier, "")))
