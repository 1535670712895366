"""Crop real scans, complete them, and score what was cut away with the independent scorer's truth and distances.

    python Testing/Benchmarks/completion.py DATA SCORER [--only 'chest-*' ...] [--pictures FOLDER]

Each scan is cut three ways: to its upper and its lower 60%, and to a round field of view 75% as wide as it is.
What is scored is the completed label map. A structure's error is the two-way mean distance between its surfaces,
over the points that lie so far beyond the cut. A group's is the mean over its structures, and then over the crops.
"""

import argparse
import os
import runpy
import sys
from collections import defaultdict
from fnmatch import fnmatch
from itertools import pairwise
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
from PIL import Image
from scipy import ndimage

from bosslib.anatomy.labels import meaning_of
from bosslib.files.cases import CaseFiles, read_case
from bosslib.geometry.rasters import contour
from bosslib.geometry.volume import Volume, union
from bosslib.surfaces.segmentation import Segmentation
from bosslib.workflows.complete import CompleteOptions, complete
from bosslib.workflows.register import RegisterOptions, register
from cropped_cases import cropped, narrower, shorter

CASES = (
    "test/chest-ct",
    "test/abdomen-ct-3mm",
    *(f"train/totalseg-{number}" for number in ("s0004", "s0327", "s0011", "s0001", "s0006")),
)
BANDS_MM = [(0, 50), *pairwise((0, 5, 10, 20, 35, 50, 100, 200))]
TARGETS_MM = {"bones": 3, "organs": 5, "skin": 5}
FLIP = np.array([-1.0, -1.0, 1.0])  # between RAS and the scorer's LPS
FEWEST_POINTS = 40  # of the scorer's 4,000 on a structure


def crops(case, truths):
    grid, surfaces = case.segmentation.grid, [mesh for truth in truths for mesh in truth.surfaces.values()]
    points = np.concatenate([mesh.points for mesh in surfaces]) * FLIP
    views = {end: shorter(grid, points, 0.6, end) for end in ("upper", "lower")}
    return views | {"round": narrower(grid, points, 0.75)}


def surfaces_of(completion):
    """The label map's structures as meshes. The skin is the outline of all that is labelled."""
    parts = defaultdict(list)
    for label, mask in Segmentation.from_label_map(completion.labels, completion.names).masks.items():
        if meaning := meaning_of(label):
            parts[meaning.region].append(mask)
    parts["skin"] = [Volume(completion.labels.voxels > 0, completion.labels.grid)]
    return {name: contour(union(masks)) for name, masks in parts.items()}


def errors(score, truths, view, meshes):
    """{(group, band): {structure: mm}}."""
    meshes = {name: score["Mesh"](mesh.points * FLIP, mesh.faces.astype(np.int64)) for name, mesh in meshes.items()}
    spine = score["joined"]([mesh for name, mesh in meshes.items() if name.startswith("vertebrae_T")])
    found = defaultdict(dict)
    for truth in truths:
        for name, surface in truth.surfaces.items():
            group = "bones" if score["group_of"](name) in score["BONE_GROUPS"] else score["group_of"](name)
            if group not in TARGETS_MM or name not in meshes:
                continue
            ways = []
            for start, end in ((surface, meshes[name]), (meshes[name], surface)):
                points = score["sample"](start)
                points = points[truth.scanned(points) & (view.depth(points * FLIP) < 0)]
                if name.startswith("rib_") and end is surface and len(points):
                    points = points[score["distances"](points, spine) > score["RIB_NECK_MM"]]
                ways.append((-view.depth(points * FLIP), score["distances"](points, end) if len(points) else points))
            for low, high in BANDS_MM:
                within = [mm[(beyond > low) & (beyond <= high)] for beyond, mm in ways]
                if means := [mm.mean() for mm in within if len(mm) >= FEWEST_POINTS]:
                    found[group, (low, high)][name] = np.mean(means)
    return found


def picture(completion, view):
    """A coronal and a sagittal slice, and an axial one: through a round view, else the first inferred."""
    labels, measured = completion.labels.axial(), completion.measured.axial().voxels
    colours = np.random.default_rng(1).uniform(60, 255, (labels.voxels.max() + 1, 3))
    colours[0] = 0
    first, last = np.flatnonzero(measured.any(axis=(1, 2)))[[0, -1]]
    margin, panels = int(150 / labels.grid.spacing[0]), []
    shown = slice(max(first - margin, 0), last + margin)
    _, row, column = np.rint(ndimage.center_of_mass(measured * (labels.voxels > 0))).astype(int)
    level = (first + last) // 2 if view.circle else first - 1 if view.planes[0, 2] > 0 else last + 1
    for axis, box in ((1, np.s_[shown, row]), (2, np.s_[shown, :, column]), (0, np.s_[level])):
        layers = [colours[labels.voxels[box]]]
        if completion.ct:
            layers.append(np.interp(completion.ct.axial().voxels[box], (-500, 600), (0, 255))[..., None].repeat(3, 2))
        for layer in layers:
            layer[~measured[box]] = layer[~measured[box]] * 0.85 + [0, 0, 38]
            size = (np.array(layer.shape[:2]) * np.delete(labels.grid.spacing, axis) / 1.5).astype(int)
            panels.append(Image.fromarray(layer[::-1].astype(np.uint8)).resize(size[::-1].tolist(), Image.NEAREST))
    sheet = Image.new("RGB", (sum(panel.width for panel in panels), max(panel.height for panel in panels)))
    for number, panel in enumerate(panels):
        sheet.paste(panel, (sum(each.width for each in panels[:number]), 0))
    return sheet


def summarise(rows):
    """From {(set, case, crop): errors}."""
    print(f"{'mm beyond the cut':22}", *(f"{low}-{high}".rjust(9) for low, high in BANDS_MM))
    for origin in ("test", "train"):
        for way, cuts in (("along", ("upper", "lower")), ("lateral", ("round",))):
            chosen = [found for (own, _, crop), found in rows.items() if own == origin and crop in cuts]
            for group, target in TARGETS_MM.items():
                means = [[np.mean([*f[group, band].values()]) for f in chosen if f[group, band]] for band in BANDS_MM]
                cells = (f"{np.mean(each):.1f} ({len(each)})".rjust(9) if each else " " * 9 for each in means)
                if means[0]:
                    print(f"{origin:6}{way:9}{group:7}", *cells, "  MISSED" * int(np.mean(means[0]) > target))


def line(found):
    near = {group: found[group, BANDS_MM[0]] for group in TARGETS_MM}
    return "; ".join(
        f"{group} {np.mean([*mm.values()]):.1f} (worst {max(mm, key=mm.get)} {max(mm.values()):.1f})"
        for group, mm in near.items()
        if mm
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("scorer", type=Path)
    parser.add_argument("--only", nargs="+", default=["*"])
    parser.add_argument("--pictures", type=Path)
    parser.add_argument("--model", type=Path)
    given = parser.parse_args()
    score, rows = runpy.run_path(str(given.scorer), run_name="score"), {}
    for folder in (given.data / name for name in CASES):
        if any(fnmatch(folder.name, pattern) for pattern in given.only):
            case = read_case(CaseFiles(folder))
            truths = [score["read_truth"](each) for each in (folder, *folder.glob("skin-truth"))]
            for crop, view in crops(case, truths).items():
                part = cropped(case, view)
                body = register(RegisterOptions(part, model=given.model)).body
                done = complete(CompleteOptions(body, part, model=given.model)).completion
                found = rows[folder.parent.name, folder.name, crop] = errors(score, truths, view, surfaces_of(done))
                print(folder.name, crop, line(found), flush=True)
                if given.pictures:
                    given.pictures.mkdir(parents=True, exist_ok=True)
                    picture(done, view).save(given.pictures / f"{folder.name}-{crop}.png")
    summarise(rows)
