"""Records of real people's measurements, from ANSUR II and NHANES. Every tenth row is held out of the model."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bosslib.geometry.arrays import Floats

# For each measure of the tape: the survey's column, and the mm that it has on top (flesh over a bone, a flexed arm).
ANSUR = {
    "stature": ("stature", 0),
    "head": ("headcircumference", 5),
    "head_breadth": ("headbreadth", 0),
    "neck": ("neckcircumference", 0),
    "chest": ("chestcircumference", 0),
    "waist": ("waistcircumference", 0),
    "hip": ("buttockcircumference", 0),
    "thigh": ("thighcircumference", 0),
    "lower_thigh": ("lowerthighcircumference", 0),
    "calf": ("calfcircumference", 0),
    "ankle": ("anklecircumference", 0),
    "upper_arm": ("bicepscircumferenceflexed", 12),
    "forearm": ("forearmcircumferenceflexed", 12),
    "wrist": ("wristcircumference", 0),
    "crotch_height": ("crotchheight", 35),
    "crest_height": ("iliocristaleheight", 8),
    "trochanter_height": ("trochanterionheight", -6),
    "tibial_height": ("tibialheight", 0),
    "cervicale_height": ("cervicaleheight", 15),
    "biacromial_breadth": ("biacromialbreadth", 40),
    "bicristal_breadth": ("bicristalbreadth", 0),
    "rib_cage_breadth": ("chestbreadth", 0),
    "upper_arm_length": ("acromionradialelength", 0),
    "forearm_length": ("radialestylionlength", 12),
    "hand_length": ("handlength", 0),
    "foot_length": ("footlength", 0),
}
NHANES = {
    "stature": "height_cm",
    "waist": "waist_cm",
    "hip": "hip_cm",
    "upper_arm": "arm_circ_cm",
    "calf": "calf_circ_cm",
}
NHANES |= {"sagittal_diameter": "sagittal_abd_diam_cm"}
COLUMNS = ("weight", "age", "sagittal_diameter", *ANSUR)
"""kg, years, and mm as the tape would read them; NaN where a survey has no such measure."""


@dataclass(frozen=True, eq=False)
class Survey:
    training: Floats  # (n, COLUMNS)
    held_out: Floats


def read_ansur(folder: Path, sex: str) -> Survey:
    rows = _rows(folder / f"ANSUR_II_{'FEMALE' if sex == 'F' else 'MALE'}_Public.csv")
    measures = [[float(row[column]) - extra for column, extra in ANSUR.values()] for row in rows]
    return _split(
        np.column_stack([[(float(row["weightkg"]) / 10, float(row["Age"]), np.nan) for row in rows], measures])
    )


def read_nhanes(folder: Path, sex: str) -> Survey:
    rows = [row for row in _rows(folder / "nhanes_adults_2005_2018.csv") if row["sex"][0].upper() == sex]
    table = np.full((len(rows), len(COLUMNS)), np.nan)
    table[:, :2] = [(row["weight_kg"] or np.nan, row["age_y"]) for row in rows]
    for name, column in NHANES.items():
        table[:, COLUMNS.index(name)] = [10 * float(row[column] or np.nan) for row in rows]
    return _split(table)


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text(encoding="latin-1").splitlines()))


def _split(table: Floats) -> Survey:
    held_out = np.arange(len(table)) % 10 == 0
    return Survey(table[~held_out], table[held_out])


def completed(records: Floats, complete: Floats, random: np.random.Generator) -> Floats:
    """Records with each gap filled as in someone of the complete survey who is alike in the rest.

    The logarithms are regressed on those of the known measures, and a random person's residual is added.
    """
    filled, has = records.copy(), np.isfinite(complete).all(axis=0)
    for pattern in np.unique(np.isfinite(records), axis=0):
        rows, known, gaps = (np.isfinite(records) == pattern).all(axis=1), pattern & has, ~pattern & has
        known[COLUMNS.index("age")] = False  # soldiers are young: their ages say nothing of the old
        design, wanted = (
            np.column_stack([np.log(table[:, known]), np.ones(len(table))]) for table in (complete, records[rows])
        )
        slopes = np.linalg.lstsq(design, np.log(complete[:, gaps]), rcond=None)[0]
        residuals = np.log(complete[:, gaps]) - design @ slopes
        filled[np.ix_(rows, gaps)] = np.exp(wanted @ slopes + random.choice(residuals, len(wanted)))
    return filled
