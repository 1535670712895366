"""`comparison.csv` and `distances.png`: a default patient against the actual one."""

from collections.abc import Mapping
from dataclasses import astuple, fields
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bosslib.evaluation.comparison import Comparison
from bosslib.evaluation.rendering import FRONT, SIDE, picture
from bosslib.files.tables import write_table
from bosslib.geometry.arrays import Floats
from bosslib.model.body import Body
from bosslib.model.template import Template
from bosslib.parallel import thread_map

FARTHEST_MM = 20
NEAR_TO_FAR = np.array([[255, 245, 160], [250, 170, 70], [205, 60, 70], [70, 15, 105]])
OUT_OF_VIEW = (200, 205, 210)
BAR_PIXELS = 44


def write_comparison(folder: Path, template: Template, body: Body, rows: Mapping[str, Comparison]) -> None:
    header = ["structure", *(column.name for column in fields(Comparison))]
    write_table(folder / "comparison.csv", header, [(name, *astuple(row)) for name, row in rows.items()])
    _distance_map(template, body).save(folder / "distances.png", compress_level=2)


def _distance_map(template: Template, body: Body) -> Image.Image:
    colours = np.where(np.isnan(body.residuals)[:, None], OUT_OF_VIEW, _colours(body.residuals))
    # Seen as the patient is, however they lay in the scanner.
    upright = body.vertices @ template.skeleton.world_rotations(body.pose)[0]
    views = thread_map(lambda view: picture(template, upright, view, colours), (FRONT, SIDE))
    width, height = sum(view.width for view in views), views[0].height
    sheet = Image.new("RGB", (width, height + BAR_PIXELS), "white")
    sheet.paste(views[0], (0, 0))
    sheet.paste(views[1], (views[0].width, 0))
    bar = _colours(np.linspace(0, FARTHEST_MM, width - 20)).astype(np.uint8)
    sheet.paste(Image.fromarray(np.tile(bar, (14, 1, 1))), (10, height))
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for left, anchor, text in ((10, "la", "0"), (width - 10, "ra", f"{FARTHEST_MM} mm or more from the scan")):
        pen.text((left, height + 18), text, "black", font, anchor)
    return sheet


def _colours(distances_mm: Floats) -> Floats:
    """(n, 3) RGB."""
    stops = np.linspace(0, FARTHEST_MM, len(NEAR_TO_FAR))
    return np.column_stack([np.interp(distances_mm, stops, channel) for channel in NEAR_TO_FAR.T])
