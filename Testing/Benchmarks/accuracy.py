"""Register every labelled case, and score it with the independent scorer.

    python Testing/Benchmarks/accuracy.py DATA SCORER WORK [--only 'totalseg-*' ...]

A case whose result is in WORK is not run again.
"""

import argparse
import json
import os
import runpy
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import cache, partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # one process a core

import igl
import numpy as np

from bosslib.anatomy.structures import BONES
from bosslib.files.cases import CaseFiles
from bosslib.workflows.fit import FitOptions, fit
from bosslib.workflows.register import RegisterOptions, register

TARGETS_MM = {"bones": 0.5, "organs": 0.8, "skin": 1.0}
JUDGED_BY_EYE = "noisy-head-to-thigh"


def depths_within(points, mesh):
    """(n,) mm inside a closed mesh; negative outside."""
    faces = mesh.faces.astype(np.int64)
    inside = igl.fast_winding_number(mesh.points, faces, points) > 0.5
    return np.sqrt(igl.point_mesh_squared_distance(points, mesh.points, faces)[0]) * np.where(inside, 1, -1)


def trespassing(template, body):
    """The shares of bone vertices that lie over 1 mm inside another bone, and outside the skin."""
    parts, is_bone = template.parts(body.vertices), template.within(*BONES)
    inside = np.zeros(len(is_bone), bool)
    for name in BONES:
        box = (body.vertices > parts[name].points.min(axis=0)) & (body.vertices < parts[name].points.max(axis=0))
        near = np.flatnonzero(box.all(axis=1) & is_bone & ~template.within(name))
        if len(near):
            inside[near] |= depths_within(body.vertices[near], parts[name]) > 1
    skin = parts["skin"]
    outside = igl.fast_winding_number(skin.points, skin.faces.astype(np.int64), body.vertices[is_bone]) < 0.5
    return inside.sum() / is_bone.sum(), outside.mean()


@cache
def scorer(path):
    return runpy.run_path(str(path), run_name="score")


def measure(case, scorer_path, work, model, model_fit):
    record, score = work / f"{case.parent.name}-{case.name}.json", scorer(scorer_path)
    if not record.exists():
        folder = record.with_suffix("")
        run, options = (fit, FitOptions) if model_fit else (register, RegisterOptions)
        result = run(options(CaseFiles(case), folder, model=model))
        reports = [
            score["score"](folder, score["read_truth"](truth), ["*"]) for truth in (case, *case.glob("skin-truth"))
        ]
        grid = next((s for s in case.rglob("*.nii.gz") if s.name != "ct.nii.gz"), None)
        inside, outside = trespassing(result.template, result.body)
        row = {
            "case": case.name,
            "thick": bool(grid and max(score["nibabel"].load(grid).header.get_zooms()) > 2),
            "groups": {name: mm for report in reports for name, mm in report["groups"].items()},
            "structures": {name: values for report in reports for name, values in report["structures"].items()},
            "faults": reports[0]["faults"],
            "status": result.body.status,
            "findings": [[finding.code, finding.structures] for finding in result.body.findings],
            "inside_bone": inside,
            "outside_skin": outside,
        }
        record.write_text(json.dumps(row))
    return json.loads(record.read_text())


def summarise(rows):
    rows = [row for row in rows if row["case"] != JUDGED_BY_EYE]
    errors = defaultdict(list)
    for row in rows:
        for group in TARGETS_MM.keys() & row["groups"].keys():
            errors[group, row["thick"]].append((row["groups"][group], row["case"]))
    for (group, thick), values in sorted(errors.items()):
        target = TARGETS_MM[group] * (1.5 if thick else 1)
        over = ", ".join(f"{case} {mm:.2f}" for mm, case in sorted(values, reverse=True) if mm > target)
        mean = np.mean([mm for mm, _ in values])
        slices = "thick" if thick else "thin"
        print(f"{group}, {slices} slices: {mean:.2f} mm (n = {len(values)}); over {target:.2f}: {over or 'none'}")
    folds = {
        row["case"]: np.mean([s["folds"] for s in row["structures"].values()]) for row in rows if row["structures"]
    }
    for name, shares in (
        ("folds", folds),
        *((key, {row["case"]: row[key] for row in rows}) for key in ("inside_bone", "outside_skin")),
    ):
        over = [case for case, share in shares.items() if share > 0.001]
        print(f"{name}: mean {np.mean([*shares.values()]):.4%}, worst {max(shares.values()):.4%}; over 0.1%: {over}")
    print("faults:", [(row["case"], row["faults"]) for row in rows if row["faults"]])
    print("the worst structures:")
    structures = [(values["mm"], name, row) for row in rows for name, values in row["structures"].items()]
    for number, (mm, name, row) in enumerate(sorted(structures, key=lambda entry: -entry[0])):
        if number < 10 or mm > 3:
            codes = [
                code for code, names in row["findings"] if any(each.startswith(name.rstrip("s")) for each in names)
            ]
            print(f"  {mm:5.1f} mm  {row['case']} {name} {row['status'].get(name, '')} {codes}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("data", "scorer", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--only", nargs="+", default=["*"])
    parser.add_argument("--model", type=Path)
    parser.add_argument("--fit", action="store_true", help="score `boss fit` instead, on the test cases")
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    cases = [
        case
        for case in sorted(given.data.glob("test/*" if given.fit else "t*/*"))
        if any(fnmatch(case.name, pattern) for pattern in given.only)
        and any((case / name).exists() for name in ("labels.nii.gz", "segmentations", "meshes"))
    ]
    with ProcessPoolExecutor(given.jobs) as pool:
        summarise(
            list(
                pool.map(
                    partial(measure, scorer_path=given.scorer, work=given.work, model=given.model, model_fit=given.fit),
                    cases,
                )
            )
        )
