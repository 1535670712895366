"""Writes `bosslib/data/layout.csv` from the shipped template: `python layout.py DATA`.

It need be run again only if the template's proportions change.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.linalg import sqrtm

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import STRUCTURES, mirrored_name
from bosslib.files.cases import CaseFiles, read_case
from bosslib.files.model_file import read_model
from bosslib.files.tables import write_table
from bosslib.geometry.moments import Moments
from bosslib.geometry.transforms import MIRROR
from bosslib.model.postures import posture
from bosslib.surfaces.layout import TABLE, UPPER
from bosslib.surfaces.segmentation import Segmentation

LEFT_OUT = ("skin", "bowel", "rectum", "costal", "radius", "ulna", "hand", "patella", "tibia", "fibula", "foot")
"""Labels of these vary too much in what they cover, or in where they lie."""
WITH_LOBES = "train/totalseg-s0004"


def lobes_in(lung: Moments, name: str, patient: Segmentation) -> dict[str, Moments]:
    """The template has no lobes. These are a patient's, stretched so that together they are its lung."""
    lobes = {part: patient.masks.get(part) for part in STRUCTURES[name].parts}
    theirs = {part: found for part, mask in lobes.items() if mask and (found := Moments.of_mask(mask))}
    whole = Moments.joined(list(theirs.values()))
    stretch = sqrtm(lung.covariance) @ np.linalg.inv(sqrtm(whole.covariance))
    return {
        part: Moments(
            lobe.volume * lung.volume / whole.volume,
            lung.centre + stretch @ (lobe.centre - whole.centre),
            stretch @ lobe.covariance @ stretch.T,
        )
        for part, lobe in theirs.items()
    }


def main(data: Path) -> None:
    model, patient = read_model(), read_case(CaseFiles(data / WITH_LOBES)).segmentation
    vertices = model.vertices(model.space.given(Patient())[0], posture(model.template.skeleton))
    meshes = {name: mesh for name, mesh in model.template.parts(vertices).items() if not name.startswith(LEFT_OUT)}
    moments = {name: found for name, mesh in meshes.items() if (found := Moments.of_mesh(mesh))}
    for name in ("lung_left", "lung_right"):
        moments |= lobes_in(moments[name], name, patient)
    for name, one in list(moments.items()):  # a swapped label may speak of a left middle lobe
        moments.setdefault(mirrored_name(name), one.stretched(np.diag(MIRROR)))
    moments["lung"] = Moments.joined([moments["lung_left"], moments["lung_right"]])
    rows = [[name, one.volume / 1000, *one.centre, *one.covariance[UPPER]] for name, one in moments.items()]
    write_table(TABLE, ["name", "ml", "r", "a", "s", "rr", "ra", "rs", "aa", "as", "ss"], rows, decimals=1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
