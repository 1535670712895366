"""Named points, as Slicer saves them: `.mrk.json`, `.fcsv`, and the table of control points as `.csv` or `.tsv`."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bosslib.errors import InputError
from bosslib.files.spreadsheets import column_key, read_lines, read_table
from bosslib.geometry.arrays import Floats

TO_RAS = {"RAS": (1, 1, 1), "0": (1, 1, 1), "LPS": (-1, -1, 1), "1": (-1, -1, 1)}
UNPLACED = ("undefined", "preview", "missing")
FCSV_LABEL, FCSV_STATUS = 11, 14  # columns; the second came with Slicer 5
FCSV_PLACED = ("2", "")
REMEDY = "Save the points from Slicer as .mrk.json."


class Point(NamedTuple):
    where: str  # for messages
    label: str
    position: Sequence[object]
    frame: str


def read_landmarks(path: Path) -> dict[str, Floats]:
    """(3,) RAS mm, by label. Points that were not placed are left out."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Give a .mrk.json or .fcsv file.")
    places: dict[str, Floats] = {}
    try:
        for point in {".json": _from_json, ".fcsv": _from_fcsv}.get(path.suffix.lower(), _from_table)(path):
            if not point.label.strip() or point.label in places:
                raise InputError(f"{point.where}: {point.label!r} is no name of one point. Give each its own.")
            places[point.label] = _place(point)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is no list of landmarks ({error!r:.100}). {REMEDY}") from error
    if not places:
        raise InputError(f"{path} lists no placed points. {REMEDY}")
    return places


def _place(point: Point) -> Floats:
    numbers = [str(number).replace(",", ".") for number in point.position]
    if len(numbers) != 3 or not all(re.fullmatch(r"[-+]?\d{0,9}\.?\d+([eE]-\d+)?", number) for number in numbers):
        raise InputError(f"{point.where}: {point.label} lies at {point.position}. Give three numbers, in mm.")
    return np.array(numbers, float) * TO_RAS[point.frame.strip().upper()]


def _from_json(path: Path) -> Iterator[Point]:
    for markup in json.loads("".join(read_lines(path)))["markups"]:
        for point in markup.get("controlPoints", []):
            if point.get("positionStatus", "defined").strip().lower() not in UNPLACED:
                yield Point(str(path), point["label"], point["position"], markup.get("coordinateSystem", "LPS"))


def _from_fcsv(path: Path) -> Iterator[Point]:
    frame = re.search(r"# *CoordinateSystem *= *(\w+)", "".join(read_lines(path)))
    for where, row in read_table(path, lambda cells: len(cells) > FCSV_LABEL and not cells[0].startswith("#")):
        if not row[0].startswith("#") and "".join(row[FCSV_STATUS : FCSV_STATUS + 1]) in FCSV_PLACED:
            yield Point(where, row[FCSV_LABEL], row[1:4], frame[1] if frame else "RAS")


def _from_table(path: Path) -> Iterator[Point]:
    """Its headings tell the frame: `label,l,p,s` or `label,r,a,s`."""
    rows = read_table(path, _frame_of)
    for where, row in rows[1:]:
        cells, frame = dict(zip(map(column_key, rows[0][1]), row, strict=True)), _frame_of(rows[0][1])
        if cells.get("defined") != "0":
            yield Point(where, cells["label"], [cells[axis] for axis in frame], frame)


def _frame_of(headings: list[str]) -> str:
    return next((frame for frame in ("lps", "ras") if {"label", *frame} <= set(map(column_key, headings))), "")
