"""Default patients against real people whom the model has not seen.

python Testing/Benchmarks/default_patients.py DATA [PART...]
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
sys.path.insert(0, str(Path(__file__).parents[2] / "Resources" / "ModelRecipe"))

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import VERTEBRAE
from bosslib.errors import InputError
from bosslib.estimation.default_patient import default_patient, estimated
from bosslib.estimation.methods import METHODS
from bosslib.evaluation.estimators import FOLDS, method_errors
from bosslib.evaluation.portrait import faults_of
from bosslib.files.cases import CaseFiles, read_case
from bosslib.files.model_file import read_model
from bosslib.geometry.transforms import affine, transformed
from bosslib.geometry.volume import Grid, Volume
from bosslib.model.gauge import gauge_of
from bosslib.model.measures import height_cm, weight_kg
from bosslib.surfaces.segmentation import Case, Segmentation
from bosslib.workflows.estimate import EstimateOptions, estimate
from surveys import COLUMNS, read_ansur, read_nhanes

MODEL = read_model()
SURVEYS = {
    "ANSUR II": (read_ansur, ("chest", "waist", "hip", "thigh", "biacromial_breadth", "crotch_height")),
    "NHANES": (read_nhanes, ("waist", "sagittal_diameter")),
}
BEST_MM = {  # of a quadratic in log height and log weight on the same rows, for women and men
    "ANSUR II": ((34, 25), (38, 35), (23, 20), (15, 16), (12, 11), (21, 18)),
    "NHANES": ((47, 46), (14, 14)),
}
FITTING_ROWS = 600


def size(data):
    """The finished mesh, as `boss estimate` writes it."""
    misses, faults = [], []
    for sex, height, bmi in product("FM", (145, 160, 175, 190, 200), (17, 20, 25, 32, 40, 50)):
        weight = bmi * height**2 / 1e4
        vertices = default_patient(MODEL, Patient(sex, height, weight)).vertices
        made = 10 * height_cm(MODEL.template, vertices), weight_kg(MODEL.template, vertices, sex)
        misses.append((made[0] - 10 * height, 100 * (made[1] / weight - 1)))
        faults.append(faults_of(MODEL.template, vertices)[:2])
    print("worst of {} bodies: height {:.1f} mm, weight {:.1f}%".format(len(misses), *np.abs(misses).max(axis=0)))
    print("bodies with bone outside the skin: {}; with a folded edge: {}".format(*np.count_nonzero(faults, axis=0)))


def taped(sex, rows, names, given=(), method="posterior"):
    """The rows' measures, the default patients', and the half-widths of their intervals: (3, rows, names) mm."""
    found = []
    for row in rows:
        values = dict(zip(COLUMNS, row, strict=True))
        try:
            girths = {f"{name}_cm": values[name] / 10 for name in given}
            shape = estimated(MODEL, Patient(sex, values["stature"] / 10, values["weight"], **girths), method)
        except InputError:  # outside the model's range, or not measured
            continue
        intervals = shape.uncertainty().measures() if method == "posterior" else {}
        widths = [intervals[name].high - intervals[name].value if intervals else np.nan for name in names]
        found.append([[values[name] for name in names], gauge_of(MODEL).read(shape.coefficients, names, sex), widths])
    return np.swapaxes(found, 0, 1)


def fitting_rows(survey):
    return survey.training[:: len(survey.training) // FITTING_ROWS]


def girths(data):
    print("survey, sex, measure: constant, error mm, times the best, coverage, rows")
    for (title, (read, names)), sex in product(SURVEYS.items(), "FM"):
        survey = read(data / "anthropometry", sex)
        constants = np.nanmedian(np.subtract(*taped(sex, fitting_rows(survey), names)[:2]), axis=0)
        real, ours, widths = taped(sex, survey.held_out, names)
        for name, constant, misses, width, best in zip(
            names, constants, np.abs(real - ours - constants).T, widths.T, BEST_MM[title], strict=True
        ):
            known = np.isfinite(misses)
            error, covered = misses[known].mean(), (misses <= width)[known].mean()
            print(f"{title}, {sex}, {name}: {constant:+.0f}, {error:.1f}, {error / best[sex == 'M']:.2f}, ", end="")
            print(f"{covered:.1%}, {known.sum()} of {len(survey.held_out)}")


def more_given(data):
    trials = ("NHANES", ("waist",), "sagittal_diameter"), ("ANSUR II", ("waist", "hip"), "thigh")
    for (title, given, name), sex in product(trials, "FM"):
        survey, errors = SURVEYS[title][0](data / "anthropometry", sex), []
        columns = [COLUMNS.index(each) for each in (name, *given)]
        fitting, held_out = (r[np.isfinite(r[:, columns]).all(axis=1)] for r in (fitting_rows(survey), survey.held_out))
        for known in ((), given):
            constant = np.median(np.subtract(*taped(sex, fitting, [name], known)[:2]))
            misses = np.subtract(*taped(sex, held_out, [name, *given], known)[:2])
            errors.append(np.abs(misses[:, 0] - constant).mean())
        met = np.abs(misses[:, 1:]).max()
        print(
            f"{title}, {sex}: {name} {errors[0]:.1f} to {errors[1]:.1f} mm; {given} met within {met:.1f} mm; ", end=""
        )
        print(f"{len(held_out) - len(misses)} of {len(held_out)} refused")


def methods(data):
    """What the default is chosen by. No held-out row enters."""
    by_method = {}
    for fold in range(FOLDS):
        for row in method_errors(MODEL, fold):
            by_method.setdefault(row.method, {}).setdefault(row.sex, []).append(row.mean_mm)
    print("method: synthetic skin, 10-fold, women and men; girths of the surveys' training rows, mm")
    surveys = [
        (sex, read(data / "anthropometry", sex), names) for (read, names), sex in product(SURVEYS.values(), "FM")
    ]
    for method in METHODS:
        errors = []
        for sex, survey, names in surveys:
            misses = np.subtract(*taped(sex, fitting_rows(survey)[::3], names, method=method)[:2])
            errors.extend(np.nanmean(np.abs(misses - np.nanmedian(misses, axis=0)), axis=0))
        women, men = np.mean(list(by_method[method].values()), axis=1)
        print(f"{method}: {women:.1f}, {men:.1f}; {np.mean(errors):.1f}")


def volumes(data):
    with (data / "test" / "healthy_volumes.csv").open() as file:
        people = list(csv.DictReader(file))
    for sex, height in (("F", 167), ("M", 181)):
        own = [person for person in people if person["sex"] == sex]
        organs = [estimate(EstimateOptions(Patient(sex, height, float(p["weight_kg"])))).organs for p in own]
        for name in ("liver", "spleen", "kidney_left", "kidney_right", "heart"):
            real = np.array([float(person[f"{name}_ml"]) for person in own])
            low, ours, high = np.transpose([each[name].volume_ml for each in organs])
            covered, excess = np.mean((low <= real) & (real <= high)), ours.mean() / real.mean() - 1
            print(f"{sex}, {name}: {ours.mean():.0f} against {real.mean():.0f} ml, {excess:+.1%}; covers {covered:.0%}")


def legs(data):
    def length(points):
        return np.ptp(points @ np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2][0])

    lengths, errors = [], []
    for folder in sorted(data.glob("test/legs-*")):
        with TemporaryDirectory() as output:
            case = read_case(CaseFiles(folder))
            result = estimate(EstimateOptions(Patient(), case, Path(output)))
            scorer = [sys.executable, data.parent / "tools" / "score.py", output, folder, "--json"]
            errors.append(json.loads(subprocess.run(scorer, capture_output=True, check=True).stdout)["groups"]["bones"])
        for name in ("femur_left", "femur_right"):
            ours = result.template.part(result.body.vertices, name)
            lengths.append(length(ours.points) - length(case.segmentation.meshes[name].points))
    print(f"femur length: {np.abs(lengths).mean():.1f} mm, bias {np.mean(lengths):+.1f} (n = {len(lengths)})")
    print(f"surface error: {np.mean(errors):.2f} mm, of {np.round(errors, 2)}")


TURNS = {
    "as scanned": (0, 0, 0),
    "prone": (0, 0, 180),
    "feet first": (0, 180, 0),
    "on the side": (0, 0, 90),
    "askew, prone, feet first": (0, 172, 145),
}


def bare_ct(data, turns=TURNS):
    for folder in sorted(ct.parent for ct in data.glob("*/*/ct.nii.gz") if not ct.parent.name.startswith("table")):
        case = read_case(CaseFiles(folder))
        view, centres = case.ct.grid, {}
        for name, mask in case.segmentation.masks.items():
            index = view.index(transformed(np.argwhere(mask.voxels), mask.grid.index_to_ras))
            if name in VERTEBRAE and (index > 0.5).all() and (index < np.subtract(view.shape, 1.5)).all():
                centres[name] = transformed(np.array(ndimage.center_of_mass(mask.voxels)), mask.grid.index_to_ras)
        for title, degrees in turns.items():
            turn = affine(Rotation.from_euler("xyz", degrees, degrees=True).as_matrix(), np.zeros(3))
            ct = Volume(case.ct.voxels, Grid(view.shape, turn @ view.index_to_ras))
            start = time.perf_counter()
            result = estimate(EstimateOptions(Patient(), Case(folder.name, Segmentation(), ct)))
            seconds = time.perf_counter() - start
            gaps = [
                np.linalg.norm(centre_of(result.template.part(result.body.vertices, name)) - transformed(place, turn))
                for name, place in centres.items()
            ]
            print(f"{folder.name}, {title}: {np.mean(gaps):.1f} mm over {len(gaps)} vertebrae, {seconds:.1f} s")


def centre_of(mesh):
    """Of the volume within."""
    apex = mesh.points.mean(axis=0)
    return np.average((mesh.points[mesh.faces].sum(axis=1) + apex) / 4, axis=0, weights=mesh.face_volumes)


PARTS = {part.__name__: part for part in (size, girths, more_given, methods, volumes, legs, bare_ct)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    given = parser.parse_args()
    for name in given.parts or PARTS:
        print(f"\n## {name}", flush=True)
        PARTS[name](given.data)
