"""`overlay.png`: axial, coronal and sagittal slices with the contours of a body, as radiologists hang them."""

import colorsys
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bosslib.anatomy.labels import REGIONS
from bosslib.anatomy.structures import ORGANS, STRUCTURES
from bosslib.geometry.arrays import Floats
from bosslib.geometry.mesh import Mesh
from bosslib.parallel import thread_map
from bosslib.surfaces.segmentation import Case

PANEL_PIXELS = 640  # for the longest side of the scan
WINDOW_HU = (-350, 550)
BAR_PIXELS = 30
PLANES = {  # the RAS axis across it, those that run leftwards and upwards on it, and the letters at its left and top
    "Axial": (2, 0, 1, "RA"),
    "Coronal": (1, 0, 2, "RS"),
    "Sagittal": (0, 1, 2, "AS"),
}
CONTOUR_COLOURS = {"skin": (90, 255, 140), "bone": (255, 220, 60), "lung": (90, 200, 255), "cartilage": (170, 240, 240)}


def draw_overlay(case: Case, meshes: Mapping[str, Mesh], title: str) -> Image.Image:
    """Over the CT, or over the labels if there is none."""
    masks = list(case.segmentation.masks.values())
    corners = np.concatenate([volume.grid.corners for volume in ([case.ct] if case.ct else masks)])
    low, high = corners.min(axis=0) - 10, corners.max(axis=0) + 10
    pixel_mm, centre = (high - low).max() / PANEL_PIXELS, _centre(meshes, low, high)
    sizes = np.ceil((high - low) / pixel_mm).astype(int)

    def blank_panel(plane: str) -> Image.Image:
        _, leftwards, upwards, _ = PLANES[plane]
        points = np.tile(centre, (sizes[upwards], sizes[leftwards], 1))
        points[..., leftwards] = high[leftwards] - pixel_mm * np.arange(sizes[leftwards])
        points[..., upwards] = high[upwards] - pixel_mm * np.arange(sizes[upwards])[:, None]
        return Image.fromarray(_background(case, points)).convert("RGB")

    panels, font = thread_map(blank_panel, PLANES), ImageFont.load_default(15)
    sheet = Image.new("RGB", (max(2 * sizes[0] + sizes[1], 700), sizes[1:].max() + 2 * BAR_PIXELS))
    left, drawn = 0, set()
    for (plane, (across, leftwards, upwards, letters)), panel in zip(PLANES.items(), panels, strict=True):
        pen = ImageDraw.Draw(panel)
        for name, mesh in meshes.items():
            segments = (high - _section(mesh, across, centre[across]))[..., [leftwards, upwards]] / pixel_mm
            segments = segments[((segments >= 0) & (segments < panel.size)).all(axis=(1, 2))]
            for segment in segments.reshape(-1, 4).tolist():
                pen.line(segment, _legend_entry(name)[1], 2)
            drawn |= {_legend_entry(name)} if len(segments) else set()
        pen.text((6, 4), plane, font=font, stroke_width=2, stroke_fill="black")
        pen.text((6, panel.height / 2), letters[0], font=font)
        pen.text((panel.width / 2, 4), letters[1], font=font)
        sheet.paste(panel, (left, BAR_PIXELS + (sizes[1:].max() - panel.height) // 2))
        left += panel.width

    pen, left = ImageDraw.Draw(sheet), 6
    pen.text((6, 6), title, font=font)
    for label, colour in sorted(drawn):
        pen.text((left, sheet.height - BAR_PIXELS + 6), label, colour, font)
        left += int(pen.textlength(label, font)) + 14
    return sheet


def _centre(meshes: Mapping[str, Mesh], low: Floats, high: Floats) -> Floats:
    """Through the middle of the scan, and along the spine where that is in it."""
    inside = {name: m.points[((m.points > low) & (m.points < high)).all(axis=1)] for name, m in meshes.items()}
    spine = np.concatenate([np.empty((0, 3)), *(points for name, points in inside.items() if name.startswith("vert"))])
    centre = (low + high) / 2
    if len(spine):
        centre[:2] = np.median(spine[:, 0]), np.percentile(spine[:, 1], 85)
    return centre


def _background(case: Case, points: Floats) -> np.ndarray:
    """(rows, columns) grey values at (rows, columns, 3) RAS points."""
    if case.ct:
        values = case.ct.at(points.reshape(-1, 3), outside=-1000, order=1).reshape(points.shape[:2])
        return np.interp(values, WINDOW_HU, (0, 255)).astype(np.uint8)
    grey = np.zeros(points.shape[:2], np.uint8)
    masks = sorted(case.segmentation.masks.values(), key=lambda mask: -mask.voxels.size)
    for number, mask in enumerate(masks):
        low, high = (extreme(mask.grid.corners, axis=0) for extreme in (np.min, np.max))
        rows, columns = (
            np.flatnonzero(((line > low - 5) & (line < high + 5))[:, np.ptp(line, axis=0) > 0].all(axis=1))
            for line in (points[:, 0], points[0])
        )
        across = np.ptp(points[[0, -1], [0, -1]], axis=0).argmin()
        if len(rows) and len(columns) and low[across] - 5 < points[0, 0, across] < high[across] + 5:
            box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
            grey[box][mask.at(points[box].reshape(-1, 3), outside=0).reshape(len(rows), -1)] = 60 + 23 * (number % 5)
    return grey


def _section(mesh: Mesh, axis: int, level: float) -> Floats:
    """(n, 2, 3) the line segments in which a plane cuts a mesh."""
    heights = mesh.points[:, axis] - level
    above = (heights > 0)[mesh.faces]
    edges = Mesh(mesh.points, mesh.faces[(above[:, 0] != above[:, 1]) | (above[:, 1] != above[:, 2])]).half_edges
    start, end = edges[(heights[edges[:, 0]] > 0) != (heights[edges[:, 1]] > 0)].T
    shares = (heights[start] / (heights[start] - heights[end]))[:, None]
    return (mesh.points[start] * (1 - shares) + mesh.points[end] * shares).reshape(-1, 2, 3)


def _legend_entry(name: str) -> tuple[str, tuple[int, ...]]:
    """The structures' own colours are too alike, and too pale, to read as lines on a CT."""
    structure = STRUCTURES[REGIONS.get(name, ("sacrum",))[0]]
    kind = "skin" if structure.layer == "skin" else structure.tissue
    if kind in CONTOUR_COLOURS:
        return kind, CONTOUR_COLOURS[kind]
    organ = structure.name.removesuffix(f"_{structure.side}")
    hue = ORGANS.index(REGIONS[organ][0]) * 0.382 % 1 * 0.5 + 0.6  # blue to orange, clear of the other contours
    return organ.replace("_", " "), tuple(round(255 * value) for value in colorsys.hsv_to_rgb(hue % 1, 0.65, 1))
