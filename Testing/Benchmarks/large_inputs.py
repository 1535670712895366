"""Time and memory of `boss register` on a synthetic whole body of 512 x 512 x 2000 voxels, and of a tenth as many.

python Testing/Benchmarks/large_inputs.py [--ct] [--keep FOLDER]

It also times the refusal of the large label map when that is cut short or has no names. For Linux.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bosslib.anatomy.patient import Patient
from bosslib.estimation.default_patient import default_patient
from bosslib.files.images import write_nifti
from bosslib.files.model_file import read_model
from bosslib.geometry.transforms import affine
from bosslib.geometry.volume import Grid
from bosslib.phantoms.voxels import LABELS, hounsfield, label_map

SHAPES = {"tenth": (928, 238, 238), "large": (2000, 512, 512)}
EXTENT_MM = np.array([500, 500, 1800])
BOSS = [sys.executable, "-c", "from bosslib.cli.main import main; raise SystemExit(main())"]


def write_case(folder, shape, with_ct):
    model = read_model()
    meshes = model.template.parts(default_patient(model, Patient("M", 176, 76)).vertices)
    centre = (meshes["skin"].points.min(axis=0) + meshes["skin"].points.max(axis=0)) / 2
    labels = label_map(meshes, Grid.from_ijk(shape, affine(np.diag(EXTENT_MM / shape[::-1]), centre - EXTENT_MM / 2)))
    folder.mkdir(parents=True, exist_ok=True)
    write_nifti(folder / "labels.nii.gz", labels)
    (folder / "labels.json").write_text(json.dumps(LABELS))
    if with_ct:
        write_nifti(folder / "ct.nii.gz", hounsfield(labels))


def measured(name, *arguments):
    """Prints and returns wall seconds, CPU seconds and GB at the peak."""
    start = time.perf_counter()
    child = subprocess.Popen([*BOSS, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    figures = np.array([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9])
    print(f"{name:22} exit {os.waitstatus_to_exitcode(status)}", "{:6.1f} s {:6.1f} CPU s {:5.2f} GB".format(*figures))
    return figures


def main(root, with_ct):
    for name, shape in SHAPES.items():
        if not (root / name / ("ct.nii.gz" if with_ct else "labels.json")).exists():
            with ProcessPoolExecutor(1) as pool:  # a child's peak starts from that of its parent
                pool.submit(write_case, root / name, shape, with_ct).result()
    for given, path in {"labels": "labels.nii.gz", **({"with CT": ""} if with_ct else {})}.items():
        small, large = (measured(f"{x}, {given}", "register", root / x / path, "-o", root / "out") for x in SHAPES)
        print(
            "ten times the voxels:", "{:.1f} x the time, {:.1f} x the CPU, {:.1f} x the memory".format(*large / small)
        )
    content = (root / "large" / "labels.nii.gz").read_bytes()
    for name, kept in {"cut short": content[:-1000], "bare numbers": content}.items():
        (root / "bad.nii.gz").write_bytes(kept)
        measured(name, "register", root / "bad.nii.gz", *["--labels", "total"] * (kept != content), "-o", root / "out")
    if with_ct:
        measured("the CT as labels", "register", root / "large" / "ct.nii.gz", "-o", root / "out")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ct", action="store_true", help="also with a CT on the same grid")
    parser.add_argument("--keep", type=Path, help="a folder for the inputs, which the next run then finds")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        main(options.keep or Path(scratch), options.ct)
