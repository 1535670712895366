"""A cohort's `meta.csv`, as TotalSegmentator's data set has it: `image_id;age;gender;institute;...`."""

import csv
from pathlib import Path

from bosslib.anatomy.patient import Patient
from bosslib.errors import InputError

COLUMNS = ("image_id", "gender")
UNKNOWN = ("", "-", "n/a", "na", "nan", "null", "o", "other", "u", "unknown")
SEXES = {"f": "F", "female": "F", "m": "M", "male": "M"} | dict.fromkeys(UNKNOWN)


def read_patients(path: Path) -> dict[str, Patient]:
    """By the name of the case."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    start, delimiter, positions = _header(path, lines)
    patients: dict[str, Patient] = {}
    rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            name, gender = (row[position].strip() if position < len(row) else "" for position in positions)
            if not name:
                continue
            where = f"{path}, line {start + rows.line_num}"
            if gender.lower() not in SEXES:
                raise InputError(f"{where}: the gender is {gender!r}. Write f or m, or leave it empty.")
            patient = Patient(SEXES[gender.lower()])
            if patients.setdefault(name, patient) != patient:
                raise InputError(f"{where}: {name} is listed before with another gender. Keep one row for it.")
    except csv.Error as error:
        raise InputError(f"{path}, line {start + rows.line_num}: {error}. Check the quotes up to there.") from error
    return patients


def _header(path: Path, lines: list[str]) -> tuple[int, str, list[int]]:
    """The header's line number, its delimiter, which a spreadsheet may have changed, and where COLUMNS are."""
    for number, line in enumerate(lines, 1):
        for delimiter in ";,\t":
            names = [name.strip().strip('"').lower().replace(" ", "_") for name in line.split(delimiter)]
            if set(COLUMNS) <= set(names):
                return number, delimiter, [names.index(column) for column in COLUMNS]
    raise InputError(f"{path} has no header with the columns {' and '.join(COLUMNS)}. Add one, or rename the file.")
