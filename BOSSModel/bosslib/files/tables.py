"""Writing CSV files in which users' text stays text."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

# Where lists are separated by semicolons or tabs, a spreadsheet starts a new cell after those too.
FORMULA_START = re.compile(r'^(?= *[\t\r\n])|(?:^|(?<=[;\t\r\n]))(?=[ "]*[=+\-@])')


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]], decimals: int = 3) -> None:
    """UTF-8, with commas. Give numbers as numbers, since the text `-1` is taken for a formula. None is left empty."""
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file).writerows([_cell(value, decimals) for value in row] for row in (header, *rows))


def _cell(value: object, decimals: int) -> object:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, str):
        return FORMULA_START.sub("'", value)
    return round(value, decimals) if isinstance(value, float) else value
