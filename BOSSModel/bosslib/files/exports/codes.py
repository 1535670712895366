"""The SNOMED CT codes of a segment, each as value and meaning."""

from bosslib.anatomy.structures import STRUCTURES
from bosslib.anatomy.terminology import SIDE_CODES

Code = tuple[str, str]
CATEGORY = ("123037004", "Anatomical Structure")
_SIDES = {side: (code, side.title()) for code, side in SIDE_CODES.items()}


def type_and_side(name: str) -> tuple[Code, Code | None]:
    structure = STRUCTURES[name]
    return (structure.snomed, structure.meaning), _SIDES.get(structure.side)


def terminology_tag(name: str) -> str:
    """A structure's codes, as 3D Slicer keeps them with a segment."""
    codes = [f"SCT^{code[0]}^{code[1]}" if code else "^^" for code in (CATEGORY, *type_and_side(name))]
    contexts = "Segmentation category and type - DICOM master list", "Anatomic codes - DICOM master list"
    return "~".join([contexts[0], *codes, contexts[1], "^^", "^^"])
