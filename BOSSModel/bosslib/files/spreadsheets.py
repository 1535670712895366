"""Reading CSV files as spreadsheets save them: any separator, a title above the header, empty rows."""

import csv
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from bosslib.errors import InputError

DELIMITERS = ";,\t|"
UNREADABLE = "\ufffd"  # stands for bytes that are not UTF-8
LARGEST_BYTES = 50_000_000
DEEPEST_HEADER = 100  # lines

Row = tuple[str, list[str]]
"""Where it stands, for messages, and its cells."""


def read_lines(path: Path) -> list[str]:
    """Text in another encoding is readable but for its accents, which matter only in the cells that are used."""
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"{path} is over {LARGEST_BYTES // 10**6} MB, which no such table is. Check the path.")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return list(file)


def column_key(heading: str) -> str:
    """`image_id` for `Image ID`, and `height_cm` for `Height (cm)`."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()))


def read_table(path: Path, starts: Callable[[list[str]], object]) -> list[Row]:
    """The rows that are not empty, from the first that `starts` accepts. All are as long as that one."""
    lines = read_lines(path)
    for number, line in enumerate(lines[:DEEPEST_HEADER]):
        for delimiter in DELIMITERS:
            if starts([cell.strip().strip('"').strip() for cell in line.split(delimiter)]):
                return list(_rows(path, lines, number, delimiter))
    return []


def _plain(cell: str) -> str:
    """Without the exponent with which a spreadsheet or numpy may write a number."""
    text = cell.strip()
    return f"{float(text.replace(',', '.')):.10g}" if re.fullmatch(r"\d([.,]\d+)?[eE][-+]\d\d", text) else text


def _rows(path: Path, lines: list[str], start: int, delimiter: str) -> Iterator[Row]:
    reader, width = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True), 0
    try:
        for row in reader:
            cells, where = [_plain(cell) for cell in row], f"{path}, line {start + reader.line_num}"
            width = width or len(cells)
            if any(cells[width:]):
                raise InputError(
                    f"{where} has more cells than the first row. Put quotes around cells that hold a {delimiter!r}."
                )
            if any(cells):
                yield where, (cells + [""] * width)[:width]
    except csv.Error as error:
        raise InputError(f"{path}, line {start + reader.line_num}: {error}. Check the quotes up to there.") from error
