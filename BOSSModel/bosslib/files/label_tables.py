"""Which value of a label map is which structure."""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from bosslib.anatomy.terminology import Codes, segment_label
from bosslib.errors import InputError
from bosslib.files.images import is_nifti, stem_of
from bosslib.files.nifti import EXTENSIONS, open_nifti
from bosslib.files.spreadsheets import column_key, read_lines, read_table

BUILT_IN_TABLES = Path(__file__).parents[1] / "data" / "label_tables.json"
TABLE_SUFFIXES = (".json", ".csv", ".tsv", ".ctbl", ".txt")
MOOSE_FILE = re.compile(r"(clin_.+?_)segmentation_(.+)", re.I)  # the model's prefix, and the case
# Headings, the most telling first. A column called `label` may hold either.
VALUE_COLUMNS = ("label_value", "labelvalue", "pixel_value", "value", "label_id", "index", "id", "number", "label")
NAME_COLUMNS = ("name", "label_name", "segment_name", "structure", "organ", "class", "label", "description")
CODE_COLUMNS = ("type_code_value", "type_modifier_code_value", "region_code_value", "region_modifier_code_value")
_HEADER_LABEL = re.compile(r'<Label [^>]*?Key="(\d+)"[^>]*>\s*(?:<!\[CDATA\[)?(.*?)(?:\]\]>)?\s*</Label>')
_WHOLE_NUMBER = re.compile(r"\+?(\d{1,9})(?:[.,]0*)?")
_COLOUR_ROW = re.compile(r'\s*(\d+)\s+(?:(?:[\d.]+\s+){6}"(.*)"|(.+?)(?:(?:\s+[\d.]+){4})?)\s*')  # ITK-SNAP or Slicer

Entry = tuple[str, object, object]
"""Where it stands, for messages, a value and a name."""


@cache
def built_in_tables() -> dict[str, dict[int, str]]:
    tables = json.loads(BUILT_IN_TABLES.read_bytes())
    return {table: dict(enumerate(names.split(), 1)) for table, names in tables.items()}


def find_label_names(label_map: Path, choice: str | None) -> dict[int, str]:
    """From the user's choice, else the label map's own table, its header or its folder's table; or none."""
    if choice:
        return chosen_table(choice)
    in_header = _HEADER_LABEL.findall(open_nifti(label_map).fields[EXTENSIONS]) if is_nifti(label_map) else []
    own = own_table(label_map)
    # A JSON file of the same name may be about something else.
    if own and (names := _read_table(own, required=not in_header)):
        return names
    if in_header:
        names, bodies = {int(value): name for value, name in in_header}, chosen_table("vertebrae_pp")
        # That task labels only the bodies of the vertebrae, under the names of whole ones.
        return bodies if names == {n: x.replace("vertebral_body", "vertebrae") for n, x in bodies.items()} else names
    return _read_table(shared) if (shared := shared_table(label_map.parent)) else {}


def chosen_table(choice: str) -> dict[int, str]:
    """A built-in table by its name, or a file."""
    if choice.lower() in built_in_tables():
        return dict(built_in_tables()[choice.lower()])
    if not Path(choice).is_file():
        raise InputError(f"{choice} is neither a file nor a built-in label table. {_remedy()}")
    return _read_table(Path(choice))


def own_table(label_map: Path) -> Path | None:
    """The table beside a label map that is named after it, as Slicer and MOOSE name theirs."""
    stem = stem_of(label_map)
    names = [stem + infix + suffix for infix in ("", "_ColorTable") for suffix in TABLE_SUFFIXES]
    names += [f"{moose[1]}organ_indices.json"] if (moose := MOOSE_FILE.fullmatch(stem)) else []
    return next((table for name in names if (table := label_map.with_name(name)).is_file()), None)


def shared_table(folder: Path) -> Path | None:
    """The table of all the label maps in a folder. nnU-Net calls it `dataset.json`."""
    names = [*(f"labels{suffix}" for suffix in TABLE_SUFFIXES), "dataset.json"]
    return next((folder / name for name in names if (folder / name).is_file()), None)


def bare_numbers(label_map: Path) -> InputError:
    return InputError(f"{label_map} does not name its labels, and each segmenter numbers them differently. {_remedy()}")


def _remedy() -> str:
    return f"Give --labels a JSON, CSV or colour table of values and names, or one of {', '.join(built_in_tables())}."


def _read_table(path: Path, required: bool = True) -> dict[int, str]:
    names: dict[int, str] = {}
    for where, value, name in _from_json(path) if path.suffix.lower() == ".json" else _from_text(path):
        if not (number := _WHOLE_NUMBER.fullmatch(str(value).strip())):
            raise InputError(f"{where}: the value of {name} is {value!r}. Give a whole number.")
        if name and names.setdefault(int(number[1]), str(name)) != name:
            raise InputError(f"{where}: {number[1]} is both {names[int(number[1])]} and {name}. Keep one name for it.")
    if required and not names:
        raise InputError(
            f'{path} is no label table. Write it as JSON, like {{"1": "spleen", "2": "liver"}}, '
            "or as CSV UTF-8 with the columns value and name."
        )
    return names


def _is_number(text: object) -> bool:
    return bool(_WHOLE_NUMBER.fullmatch(str(text).strip()))


def _from_json(path: Path) -> Iterator[Entry]:
    """Names by value or values by name, perhaps within nnU-Net's or MOOSE's file; or a list of records."""
    try:
        table: Any = json.loads("".join(read_lines(path)), object_pairs_hook=tuple)  # which keeps repeated keys
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is no label table: {error}. Correct the JSON.") from error
    if isinstance(table, tuple):
        table = dict(table).get("labels") or dict(table).get("organ_indices") or table
    if isinstance(table, list):
        for record in (dict(record) for record in table if isinstance(record, tuple)):
            if columns := _columns(list(record)):
                yield str(path), *(list(record.values())[column] for column in columns)  # type: ignore[misc]
    elif isinstance(table, tuple):
        if any(_is_number(key) for key, _ in table):
            for key, name in table:
                if not key[:1].isalpha():  # any other key is a remark
                    yield str(path), key, dict(name).get("name") if isinstance(name, tuple) else name
        elif all(_is_number(value) or isinstance(value, list) for _, value in table):
            for name, value in table:
                values = value if isinstance(value, list) else [value]
                yield from [(str(path), values[0], name)] if len(values) == 1 else []  # nnU-Net's regions overlap


def _from_text(path: Path) -> list[Entry]:
    if rows := read_table(path, _columns):
        headings = [column_key(cell) for cell in rows[0][1]]
        value, name = _columns(rows[0][1]) or (0, 0)
        if "label" in headings and all(_is_number(row[headings.index("label")]) for _, row in rows[1:]):
            value = headings.index("label")  # and a column `index` or `id` only counts the rows
        return [
            (where, row[value], segment_label(_codes(dict(zip(headings, row, strict=True))), [row[name]]))
            for where, row in rows[1:]
            if row != rows[0][1] and row[name] and not row[0].startswith("# ")
        ]
    if rows := read_table(path, lambda cells: len(cells) > 1 and cells[0][:1] != "#" and _is_pair(cells[:2])):
        step = 1 if _is_number(rows[0][1][0]) else -1
        return [(where, row[:2][::step][0], row[:2][::step][1]) for where, row in rows if all(row[:2])]
    lines = enumerate(read_lines(path), 1)
    return [(f"{path}, line {n}", x[1], x[2] or x[3]) for n, line in lines if (x := _COLOUR_ROW.fullmatch(line))]


def _is_pair(cells: list[str]) -> bool:
    return all(cells) and _is_number(cells[0]) != _is_number(cells[1])


def _columns(headings: list[str]) -> tuple[int, int] | None:
    """Where the values and the names are."""
    keys = [column_key(heading) for heading in headings]
    value = next((keys.index(key) for key in VALUE_COLUMNS if key in keys), None)
    name = next((keys.index(key) for key in NAME_COLUMNS if key in keys and keys.index(key) != value), None)
    return None if value is None or name is None else (value, name)


def _codes(row: dict[str, str]) -> Codes:
    """As a colour table that Slicer saved as CSV has them."""
    return Codes(*(row.get(column, "") for column in CODE_COLUMNS))
