"""Which value of a label map is which structure."""

import json
import re
from pathlib import Path

from bosslib.errors import InputError
from bosslib.files.images import is_nifti, nifti_extensions

BUILT_IN_TABLES = Path(__file__).parents[1] / "data" / "label_tables.json"
_HEADER_LABEL = re.compile(rb'<Label [^>]*?Key="(\d+)"[^>]*><!\[CDATA\[(.*?)\]\]>')  # as TotalSegmentator writes it


def label_names(label_map: Path, choice: str | None) -> dict[int, str]:
    """From the user's choice, else from the `labels.json` beside the label map, else from its header."""
    tables = json.loads(BUILT_IN_TABLES.read_text(encoding="utf-8"))
    if choice in tables:
        return dict(enumerate(tables[choice].split(), 1))
    if choice and Path(choice).is_file():
        return _read_table(Path(choice))
    remedy = f"Give --labels a JSON file of values and names, or one of {', '.join(tables)}."
    if choice:
        raise InputError(f"{choice} is neither a file nor a built-in label table. {remedy}")
    beside = label_map.with_name(label_map.name.split(".")[0] + ".json")
    if beside.is_file():
        return _read_table(beside)
    if is_nifti(label_map) and (found := _HEADER_LABEL.findall(nifti_extensions(label_map))):
        return {int(value): name.decode(errors="replace") for value, name in found}
    raise InputError(f"{label_map} does not name its labels, and each segmenter numbers them differently. {remedy}")


def _read_table(path: Path) -> dict[int, str]:
    try:
        return {int(value): str(name) for value, name in json.loads(path.read_bytes()).items()}
    except (ValueError, AttributeError) as error:
        raise InputError(
            f'{path} is no label table. Write it as JSON, like {{"1": "spleen", "2": "liver"}}.'
        ) from error
