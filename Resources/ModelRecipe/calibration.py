"""Holding the model to people of known sex and size, which the training patients are not.

Each correction is the likeliest change of shape that alters one measure and keeps the others. So a larger organ
moves its neighbours, as far as the model knows how they go together.
"""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np

from bosslib.anatomy.patient import Patient
from bosslib.estimation.posterior import posterior
from bosslib.estimation.uncertainty import COVERAGE, SPREADS, TAPED
from bosslib.files.meshes import read_mesh
from bosslib.geometry.arrays import Floats
from bosslib.model.body_model import BodyModel
from bosslib.model.gauge import ROOT_WEIGHT, Gauge
from bosslib.model.postures import posture
from bosslib.model.shape_space import AGE, traits_of
from bosslib.model.skin_guard import guard_of
from bosslib.model.skinning import skinning
from surveys import COLUMNS, read_ansur, read_nhanes

REFERENCE_ADULTS = {"F": Patient("F", 163, 60), "M": Patient("M", 176, 73)}  # ICRP 89's
G_PER_ML = 1.05
ORGANS = {  # ICRP 89's name, the share of that, and the power of body surface area that the volume follows
    "liver": ("liver", 1.0, 1.5),
    "spleen": ("spleen", 1.0, 1.5),
    "kidney_left": ("kidneys_both", 0.5, 1.0),
    "kidney_right": ("kidneys_both", 0.5, 1.0),
    "heart": ("heart_with_blood", 1.0, 1.0),
}
FLESH_PASSES = 5
UNCHANGED = (ROOT_WEIGHT, "stature", "rib_cage_breadth")
BUILDS = [
    Patient(sex, adult_cm + taller, round(bmi * ((adult_cm + taller) / 100) ** 2))
    for sex, adult_cm in (("F", 163), ("M", 176))
    for taller in (-14, 0, 20)
    for bmi in (17.5, 20, 23, 27, 36)
]


def calibrated(model: BodyModel, data: Path) -> BodyModel:
    volumes_ml = _reference_volumes_ml(data)
    model = _with_spreads(_with_volumes(model, volumes_ml), _survey_spreads_mm(data / "anthropometry"))
    for _ in range(FLESH_PASSES):
        model = _with_flesh(model)
    return _with_flesh(_with_volumes(model, volumes_ml))


def _corrections(model: BodyModel) -> tuple[Floats, Floats]:
    """The (m, size) slopes of ORGANS and TAPED, and the (m, 4P, 3) mm that change each by one unit."""
    space, gauge = model.space, Gauge(model)
    slopes = np.array([*map(gauge.volume_slopes, ORGANS), *map(gauge.slopes, (*TAPED, *UNCHANGED))])
    ways = np.linalg.pinv(slopes).T[: -len(UNCHANGED)]
    return slopes[: len(ways)], np.array([space.coefficients(way) - space.mean for way in ways], np.float32)


def _with_volumes(model: BodyModel, volumes_ml: Floats) -> BodyModel:
    """So that the default patients of the BUILDS have these (BUILDS, ORGANS) volumes."""
    bodies = [model.rest_vertices(posterior(model, patient).shape) for patient in BUILDS]
    misses = np.log(volumes_ml / [[model.template.part(body, name).volume_ml for name in ORGANS] for body in bodies])
    return _with_changes(model, np.tensordot(misses, _corrections(model)[1][: len(ORGANS)], 1))


def _with_flesh(model: BodyModel) -> BodyModel:
    """So that their skin lies over their bones and organs, with the arms down and up, and needs no mending."""
    template, changes = model.template, []
    for patient in BUILDS:
        body = model.rest_vertices(posterior(model, patient).shape)
        bare = body.copy()
        for pose in (posture(template.skeleton, arms) for arms in ("up", "down")):
            moving = skinning(template.skin_weights, template.skeleton.motion(template.joint_regressor @ body, pose))
            body = moving.pose(body)
            guard_of(template).cover(body, pose, rounds=1, tolerated_mm=0)
            body = moving.unpose(body)
        changes.append(template.basis.project(body - bare))
    return _with_changes(model, np.array(changes))


def _with_changes(model: BodyModel, changes: Floats) -> BodyModel:
    """With (BUILDS, 4P, 3) mm added to those default patients, as far as that is linear in their traits."""
    space = model.space
    traits = np.delete([traits_of(patient) - space.trait_mean for patient in BUILDS], AGE, axis=1)
    fields = np.tensordot(np.linalg.pinv(np.column_stack([np.ones(len(traits)), traits])), changes, 1)
    by_mode = np.tensordot(np.delete(space.trait_modes, AGE, axis=1), fields[1:], 1).astype(np.float32)
    return replace(model, space=replace(space, mean=space.mean + fields[0], modes=space.modes + by_mode))


def _with_spreads(model: BodyModel, spreads_mm: Floats) -> BodyModel:
    """So that people of one sex, height and weight differ in the TAPED measures by these standard deviations."""
    space, (slopes, swellings) = model.space, (rows[len(ORGANS) :] for rows in _corrections(model))
    whole, local = np.split(slopes, [len(space.modes)], axis=1)
    left_open = whole @ posterior(model, REFERENCE_ADULTS["M"]).covariance
    growth = np.sqrt((spreads_mm**2 - np.square(local).sum(axis=1)).clip(0) / (left_open * whole).sum(axis=1)) - 1
    by_mode = np.tensordot(left_open.T * growth, swellings, 1).astype(np.float32)
    return replace(model, space=replace(space, modes=space.modes + by_mode))


def _survey_spreads_mm(folder: Path) -> Floats:
    """(TAPED,) about a quadratic in log height and log weight, in the training rows; the mean over sex and survey."""
    spreads = []
    for rows in (read(folder, sex).training for read in (read_ansur, read_nhanes) for sex in "FM"):
        height, weight = np.log(rows[:, [COLUMNS.index("stature"), COLUMNS.index("weight")]]).T
        design = np.column_stack([np.ones(len(rows)), height, weight, height**2, height * weight, weight**2])
        for values in rows[:, [COLUMNS.index(name) for name in TAPED]].T:
            known = np.isfinite(values + height + weight)
            misses = values[known] - design[known] @ np.linalg.lstsq(design[known], values[known], rcond=None)[0]
            spreads.append(np.quantile(np.abs(misses), COVERAGE) / SPREADS if known.any() else np.nan)
    return np.nanmean(np.reshape(spreads, (-1, len(TAPED))), axis=0)


def _reference_volumes_ml(data: Path) -> Floats:
    """(BUILDS, ORGANS)."""
    with (data / "anthropometry" / "icrp89_adult_masses_g.csv").open(encoding="utf-8") as file:
        masses = {
            row["organ"]: {"F": float(row["female_g"]), "M": float(row["male_g"])} for row in csv.DictReader(file)
        }
    # A spleen on CT holds its blood, which ICRP's mass leaves out. The training spleens give the level, ICRP the sexes.
    spleens = [read_mesh(path).volume_ml for path in sorted(data.glob("train/spleen-*/meshes/spleen.ply"))]
    with_blood = G_PER_ML * np.mean(spleens) / np.mean(list(masses["spleen"].values()))
    masses["spleen"] = {sex: mass * with_blood for sex, mass in masses["spleen"].items()}
    return np.array(
        [
            [
                share * masses[row][str(patient.sex)] / G_PER_ML * _relative_area(patient) ** power
                for row, share, power in ORGANS.values()
            ]
            for patient in BUILDS
        ]
    )


def _relative_area(patient: Patient) -> float:
    """Du Bois's body surface area, over that of the reference adult of the same sex."""
    own, reference = np.array([(p.weight_kg, p.height_cm) for p in (patient, REFERENCE_ADULTS[str(patient.sex)])])
    return float(np.prod((own / reference) ** [0.425, 0.725]))
