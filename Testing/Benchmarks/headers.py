"""How often a mirrored header, a wrong scale or swapped sides are told from the anatomy: `python headers.py DATA`.

Each real case is given as it is, turned in ways that must be accepted, and with each fault. No model is fitted.
"""

import sys
import time
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

sys.path.insert(0, str(Path(__file__).parents[1]))

from bosslib.anatomy.labels import meaning_of
from bosslib.errors import InputError
from bosslib.files.cases import CaseFiles, read_case
from bosslib.surfaces.plausibility import plausible_case
from bosslib.surfaces.sides import PAIRED, with_sides_exchanged
from segmentation_faults import with_header, with_placeholder_spacing

TURNS = {"prone": (0, 0, 180), "feet first": (0, 180, 0), "on its side": (0, 0, 90), "askew": (20, -15, 40)}
MIRRORS = {"left to right": (-1, 1, 1), "front to back": (1, -1, 1), "head to foot": (1, 1, -1)}


def variants(case):
    """Each with its name, and the words that the right verdict has."""
    yield "as it is", case, "accepted"
    for name, degrees in TURNS.items():
        yield name, with_header(case, Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()), "accepted"
    for name, signs in MIRRORS.items():
        yield f"mirrored {name}", with_header(case, np.diag(signs)), name
    yield "metres", with_header(case, np.eye(3) / 1000), "--unit m"
    if case.segmentation.masks and np.abs(np.log(case.segmentation.grid.spacing)).max() > np.log(1.4):
        yield "placeholder spacing", with_placeholder_spacing(case), "placeholder"
    paired = {found.region for label in case.segmentation.labels if (found := meaning_of(label))} & PAIRED
    if paired:
        yield "all sides swapped", replace(case, segmentation=with_sides_exchanged(case.segmentation)), "swapped"


def verdict(case):
    try:
        return " ".join(finding.message for finding in plausible_case(case)[1]) or "accepted"
    except InputError as error:
        return str(error)


def measure(cases):
    """Of (folder, case) pairs. A family is the cases of one source."""
    (right, tried, otherwise), seconds = (defaultdict(Counter) for _ in range(3)), []
    for folder, case in cases:
        family = folder.name.split("-")[0]
        for name, variant, words in variants(case):
            start = time.process_time()
            said = verdict(variant)
            seconds += [time.process_time() - start] * (name == "as it is")
            tried[name][family] += 1
            right[name][family] += words in said
            if words not in said and said != "accepted":
                otherwise[name][said] += 1
    for name, families in tried.items():
        missed = ", ".join(f"{f} {n - right[name][f]}/{n}" for f, n in families.items() if right[name][f] < n)
        print(f"{name}: {right[name].total()} of {families.total()} right. Missed: {missed or 'none'}")
        for said, count in otherwise[name].items():
            print(f"  {count} of those were told: {said}")
    print(f"CPU time a case: median {1000 * np.median(seconds):.0f} ms, most {1000 * max(seconds):.0f} ms")


if __name__ == "__main__":
    folders = [folder for folder in sorted(Path(sys.argv[1]).glob("t*/*/")) if not folder.name.startswith("table")]
    measure((folder, replace(read_case(CaseFiles(folder)), ct=None)) for folder in folders)
