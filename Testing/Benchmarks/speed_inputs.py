"""Synthetic scans for `speed.py`, of bodies that no setting was chosen on."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bosslib.anatomy.patient import Patient
from bosslib.files.images import write_nifti
from bosslib.files.model_file import read_model
from bosslib.geometry.volume import Grid, Volume
from bosslib.model.postures import posture
from bosslib.phantoms.voxels import LABELS, VALUES, hounsfield, label_map
from synthetic_bodies import warped

PATIENT = Patient("M", 178, 84)


class Size(NamedTuple):
    bottom: str  # the structures whose ends bound the scan
    top: str
    spacing_mm: float
    cases: int  # of a cohort, which are always scans of `case_size`
    bodies: int  # of a virtual cohort
    phantom_mm: float
    case_size: str


SIZES = {
    "small": Size("vertebrae_L3", "vertebrae_T10", 3.0, 2, 10, 4.0, "small"),
    "large": Size("hip_left", "vertebrae_C7", 1.5, 2, 100, 2.0, "large"),
    "tenfold": Size("hip_left", "vertebrae_C7", 1.5 / 10 ** (1 / 3), 20, 1000, 1.0, "large"),  # near the limit
}


def write_inputs(folder: Path, size: Size, seed: int):
    """`scan` and `cases`. What is there already is kept."""
    wanted = {"scan": size} | {f"cases/{number}": SIZES[size.case_size] for number in range(size.cases)}
    for number, (name, own) in enumerate(wanted.items()):
        if not (folder / name / "labels.json").exists():
            _write_scan(folder / name, own, 100 * seed + number, with_ct=name == "scan")


def _write_scan(folder, size, seed, with_ct):
    model, random = read_model(), np.random.default_rng(seed)
    vertices = model.sound_vertices(model.space.draw(PATIENT, random), posture(model.template.skeleton, arms="up"))
    meshes = model.template.parts(warped(vertices, seed))
    bottom, top = meshes[size.bottom].points[:, 2].min() - 20, meshes[size.top].points[:, 2].max()
    skin = meshes["skin"].points
    skin, margin = skin[(skin[:, 2] > bottom) & (skin[:, 2] < top)], np.array([15, 15, 0])
    labels = label_map(meshes, Grid.covering(skin.min(axis=0) - margin, skin.max(axis=0) + margin, size.spacing_mm))
    folder.mkdir(parents=True, exist_ok=True)
    if with_ct:  # noisy, since a real CT hardly compresses
        noise = random.integers(-20, 21, labels.grid.shape, np.int16)
        write_nifti(folder / "ct.nii.gz", Volume(hounsfield(labels).voxels + noise, labels.grid))
    labels.voxels[labels.voxels == VALUES["skin"]] = 0
    write_nifti(folder / "labels.nii.gz", labels)
    (folder / "labels.json").write_text(json.dumps({value: name for value, name in LABELS.items() if name != "skin"}))
