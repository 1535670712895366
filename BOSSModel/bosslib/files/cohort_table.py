"""What a cohort's table states about each patient. TotalSegmentator's `meta.csv` is one: `image_id;age;gender;...`."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from bosslib.anatomy.patient import MEASURES, Statement, Statements
from bosslib.anatomy.units import amount_of, sex_of
from bosslib.errors import InputError
from bosslib.files.spreadsheets import UNREADABLE, column_key, read_table

CASE_COLUMNS = (  # the most telling first
    *("image_id", "case", "case_id", "case_name", "file", "filename", "file_name", "folder", "scan", "scan_id"),
    *("id", "subject", "subject_id", "participant_id", "patient_id", "patient", "name"),
)
_GIRTH = r"(?:_circumference|_girth|(?=_[a-z]+$))"  # a bare `hip` or `chest` may only say what was scanned
FACT_COLUMNS = {
    "sex": "sex|gender",
    "age_years": "age",
    "height_cm": "height|stature|(?<=patient_)size",
    "weight_kg": "weight|mass",
    "waist_cm": "waist(?:_circumference|_girth)?",
    "chest_cm": f"chest{_GIRTH}",
    "hip_cm": f"hip{_GIRTH}",
    "sagittal_diameter_cm": "sagittal(?:_abdominal)?_diameter",
}
HEADING_UNITS = {  # what to put after a bare number; those of the metric system are told by the number itself
    **dict.fromkeys(("cm", "m", "kg", "y", "yr", "yrs", "years"), ""),
    **{"mm": "mm", "in": "in", "inch": "in", "inches": "in", "lb": "lb", "lbs": "lb", "pounds": "lb", "months": "m"},
}
_BLANK = re.compile(r"#[A-Z/0]+[!?]?|[.\u2013\u2014]")  # as spreadsheets and statistics packages write it

FactColumns = dict[str, list[tuple[int, str]]]
"""For each fact, its columns with their units."""


def read_patients(path: Path, required: bool = True) -> dict[str, Statements]:
    """By the name of the case. A cell that cannot be read is refused now, not hours into the cohort."""
    rows = read_table(path, _columns)
    if not rows or not (columns := _columns(rows[0][1])):
        if not required:
            return {}
        raise InputError(
            f"{path} has no header with a column image_id or case, and one such as sex, age, height or weight. "
            "Add one and save it as CSV UTF-8, or rename the file."
        )
    (where, headings), (name_column, facts) = rows[0], columns
    _refuse_repeats(where, headings, facts)
    patients: dict[str, Statements] = {}
    readings: dict[str, list[object]] = {}
    for where, cells in rows[1:]:
        if cells == headings or cells[0].startswith("# "):
            continue
        if not (name := cells[name_column]):
            continue  # a total, or a note
        if UNREADABLE in name:
            raise InputError(f"{where}: the accents in {name} are not UTF-8. Save the table as CSV UTF-8.")
        texts = {fact: _with_unit(cells[own[0][0]], own[0][1]) for fact, own in facts.items()}
        values = [_value(where, fact, text) for fact, text in texts.items()]
        if readings.setdefault(name, values) != values:
            raise InputError(f"{where}: {name} is listed before with other values. Keep one row for it.")
        patients[name] = {fact: Statement(text, path.name) for fact, text in texts.items()}
    if len(rows) > 1 and not patients:
        raise InputError(f"{path} has no case's name in its column {headings[name_column]}. Fill them in.")
    return patients


def stated_in_json(path: Path) -> Statements:
    """A `patient.json` is like one row, with the headings as its keys."""
    try:
        known = {key: str(value) for key, value in json.loads(path.read_bytes()).items() if value is not None}
    except (ValueError, AttributeError, RecursionError) as error:
        example = '{"sex": "F", "age": 50, "height_cm": 165, "weight_kg": 62}'
        raise InputError(f"{path} cannot be read ({error}). Write it as JSON, like {example}.") from error
    facts, cells = _fact_columns([*known]), [*known.values()]
    _refuse_repeats(str(path), [*known], facts)
    return {fact: Statement(_with_unit(cells[column], unit), path.name) for fact, [(column, unit)] in facts.items()}


def _refuse_repeats(where: str, headings: Sequence[str], facts: FactColumns) -> None:
    for first, *others in facts.values():
        if others:
            raise InputError(f"{where}: {headings[first[0]]} and {headings[others[0][0]]} state the same. Keep one.")


def _columns(headings: list[str]) -> tuple[int, FactColumns] | None:
    """Where the cases' names are, and the facts."""
    keys, facts = [column_key(heading) for heading in headings], _fact_columns(headings)
    name_column = next((keys.index(key) for key in CASE_COLUMNS if key in keys), None)
    return (name_column, facts) if facts and name_column is not None else None


def _fact_columns(headings: Sequence[str]) -> FactColumns:
    facts: FactColumns = {}
    for fact, words in FACT_COLUMNS.items():
        pattern = re.compile(rf"(?:patient_?|body_)?(?:{words})(?:_(?:in_)?({'|'.join(HEADING_UNITS)}))?")
        for column, heading in enumerate(headings):
            if found := pattern.fullmatch(column_key(heading)):
                facts.setdefault(fact, []).append((column, HEADING_UNITS.get(found[1], "")))
    return facts


def _with_unit(text: str, unit: str) -> str:
    return "" if _BLANK.fullmatch(text) else f"{text} {unit}" if unit and re.fullmatch(r"[\d.,]+", text) else text


def _value(where: str, fact: str, text: str) -> object:
    try:
        return sex_of(text) if fact == "sex" else amount_of(text, MEASURES[fact].unit, MEASURES[fact].name)
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
