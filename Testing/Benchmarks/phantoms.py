"""Phantoms and virtual cohorts, of synthetic bodies.

python Testing/Benchmarks/phantoms.py speed            start to exit: each format at 2 mm, and 100 bodies as meshes
python Testing/Benchmarks/phantoms.py mass             default patients' phantoms against the weight asked for
python Testing/Benchmarks/phantoms.py volumes [OUT...] voxels against meshes at 2 mm, also for these results
"""

import resource
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np

from bosslib.anatomy.patient import Patient
from bosslib.estimation.default_patient import default_patient
from bosslib.files.exports import FORMATS
from bosslib.files.model_file import read_model
from bosslib.phantoms.volumes import voxel_counts
from bosslib.phantoms.voxels import VALUES, label_map
from bosslib.workflows.export import ExportOptions, export
from bosslib.workflows.sample import SampleOptions, sample

BOSS = [sys.executable, "-c", "from bosslib.cli.main import main; raise SystemExit(main())"]
BMIS = (15, 18, 25, 35, 55)


def timed(arguments, folder):
    start, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([*BOSS, *arguments.split()], cwd=folder, check=True, capture_output=True)
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    print(f"{time.perf_counter() - start:5.1f} s, {used:5.1f} CPU s: boss {arguments}", flush=True)


def speed():
    with tempfile.TemporaryDirectory() as folder:
        timed("estimate --sex M --height 176 --weight 80 -o man", folder)
        for number, name in enumerate(FORMATS):
            timed(f"export man --format {name} -o export-{number}", folder)
        timed("sample --count 100 --seed 1 -o cohort", folder)


def mass():
    errors = []
    for (sex, height), bmi in product([("F", 140), ("F", 163), ("F", 190), ("M", 150), ("M", 176), ("M", 205)], BMIS):
        weight = bmi * (height / 100) ** 2
        phantom = export(ExportOptions(default_patient(read_model(), Patient(sex, height, weight)))).phantom
        errors.append(100 * (phantom.mass_kg / weight - 1))
        print(f"{sex} {height} cm, BMI {bmi}: {errors[-1]:+.1f}%, flesh {phantom.tissues['skin'].hounsfield} HU")
    print(f"{len(errors)} patients: mean {np.abs(errors).mean():.1f}%, worst {max(errors, key=abs):+.1f}%")


def volumes(*results):
    groups = {
        "default": [default_patient(read_model(), Patient(*each)) for each in [("F", 150, 45), ("M", 185, 120)]],
        "sampled": list(sample(SampleOptions(40, seed=5)).bodies.values()),
        "given": [Path(each) for each in results],
    }
    for group, bodies in groups.items():
        errors = {"by voxel centres alone": [], "as exported": []}
        for body in bodies:
            phantom = export(ExportOptions(body)).phantom
            plain = voxel_counts(label_map(phantom.meshes, phantom.grid)) * phantom.grid.voxel_ml
            plain[VALUES["skin"]] = plain[1:].sum()
            meshes = phantom.meshes.items()
            errors["by voxel centres alone"] += [(plain[VALUES[name]] / m.volume_ml - 1, name) for name, m in meshes]
            errors["as exported"] += [(error, name) for name, error in phantom.volume_errors.items()]
        for stage, found in errors.items() if bodies else ():
            worst, name = max(found, key=lambda pair: abs(pair[0]))
            beyond = f"{sum(abs(error) > 0.02 for error, _ in found)} of {len(found)} structures beyond 2%"
            print(f"{len(bodies)} {group} bodies, {stage}: {beyond}, worst {name} {worst:+.1%}")


if __name__ == "__main__":
    {"speed": speed, "mass": mass, "volumes": volumes}[sys.argv[1]](*sys.argv[2:])
