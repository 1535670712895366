"""Named points, as Slicer saves them: `.mrk.json` and `.fcsv`."""

import csv
import json
from pathlib import Path

import numpy as np

from bosslib.errors import InputError
from bosslib.geometry.arrays import Floats

TO_RAS = {"RAS": (1, 1, 1), "0": (1, 1, 1), "LPS": (-1, -1, 1), "1": (-1, -1, 1)}


def read_landmarks(path: Path) -> dict[str, Floats]:
    """(3,) RAS mm, by label."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Give a .mrk.json or .fcsv file.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        points = _from_csv(text) if path.suffix.lower() == ".fcsv" else _from_json(text)
    except (ValueError, KeyError, IndexError, TypeError) as error:
        raise InputError(
            f"{path} is no list of landmarks. Save the points from Slicer as .mrk.json or .fcsv."
        ) from error
    if not points or not np.isfinite([place for _, place in points]).all():
        raise InputError(f"{path} holds no placed points. Place them in Slicer, and save again.")
    if len(dict(points)) < len(points):
        raise InputError(f"{path} has two points of the same name. Rename or delete one.")
    return dict(points)


def _from_json(text: str) -> list[tuple[str, Floats]]:
    return [
        (point["label"], np.array(point["position"], float) * TO_RAS[markup.get("coordinateSystem", "LPS")])
        for markup in json.loads(text)["markups"]
        for point in markup.get("controlPoints", [])
        if point.get("positionStatus", "defined") == "defined"
    ]


def _from_csv(text: str) -> list[tuple[str, Floats]]:
    lines = text.splitlines()
    frame = next((line.split("=")[1].strip(" ,") for line in lines if line.startswith("# CoordinateSystem")), "RAS")
    rows = csv.reader(line for line in lines if line.strip(" ,") and not line.startswith("#"))
    return [(row[11], np.array(row[1:4], float) * TO_RAS[frame]) for row in rows]
