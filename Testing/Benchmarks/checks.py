"""Known faults put into real cases, and false alarms on the cases as they are: `python checks.py DATA/test`.

Each case gets one seeded fault of each kind that its labels allow. A fault counts as found if a new alarm of the
right code names the faulty structure. The limits were set on DATA/train.
"""

import argparse
import sys
import time
import zlib
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

import segmentation_faults as faults
from bosslib.anatomy.findings import ALARM
from bosslib.anatomy.labels import meaning_of
from bosslib.anatomy.structures import RIBS, SIDES, VERTEBRAE, mirrored_name
from bosslib.errors import InputError
from bosslib.files.cases import CaseFiles, read_case
from bosslib.geometry.arrays import unit
from bosslib.surfaces.field_of_view import FieldOfView
from bosslib.surfaces.sides import PAIRED, with_sides_exchanged
from bosslib.workflows.check import CheckOptions, check

NOT_CLEAN = ("noisy-head-to-thigh", "totalseg-s0327", "verse-581", "verse-561", "verse-631", "lungs-046", "lungs-047")
"""The data's own notes give these faults or an unusual spine. They get no more faults, and are not counted."""
DOCUMENTED = {("pants-035", "absent", "kidney_left"), ("pants-030", "implausible_size", "spleen")}
"""Alarms that those notes bear out."""
SOLID = ("liver", "spleen", "kidney_left", "kidney_right", "heart", "pancreas")
NEIGHBOURS = [("hip_left", "sacrum"), ("hip_right", "femur_right"), ("scapula_left", "humerus_left")]
RIB_SERIES = [tuple(name for name in RIBS if side in name) for side in SIDES]
NEIGHBOURS += [pair for series in (VERTEBRAE, *RIB_SERIES) for pair in pairwise(series)]
CODES = {
    "all sides swapped": {"swapped_sides"},
    "one pair swapped": {"swapped_sides"},
    "vertebrae one off": {"vertebra_numbering", "missing_vertebra"},  # the second says "or are misnumbered"
    "ribs one off": {"rib_numbering"},
    "label across two bones": {"label_spans_bones"},
    "stray island": {"stray_islands"},
    "missing structure": {"absent"},
    "cut structure": {"cut_label", "incomplete_label"},
    "shape": {"implausible_shape"},
    "size": {"implausible_size", "incomplete_label", "false_label"},
    "position": {"implausible_position", "false_label"},
}


def with_faults(case, clean, random, strength):
    """(kind, faulty case, the structures at fault). The strength scales the faults that have a size."""
    meanings = {label: meaning_of(label) for label in case.segmentation.labels}
    labels = {meaning.region: label for label, meaning in meanings.items() if meaning and not meaning.part}
    whole = [name for name, found in clean.structures.items() if found.status == "whole" and name in labels]
    pairs = sorted(name for name in clean.structures if "left" in name and mirrored_name(name) in clean.structures)
    pairs = [name for name in pairs if clean.structures[name].status != "absent"]

    def one_of(choices):
        return choices[random.integers(len(choices))]

    if pairs and not labels.keys() & {"kidney", "lung"}:
        yield "all sides swapped", replace(case, segmentation=with_sides_exchanged(case.segmentation)), PAIRED
        if len(pairs) > 1:
            pair = {name := one_of(pairs), mirrored_name(name)}
            yield "one pair swapped", replace(case, segmentation=with_sides_exchanged(case.segmentation, pair)), pair
    if sum(name in VERTEBRAE for name in whole) >= 3:
        yield "vertebrae one off", faults.renumbered(case, (*VERTEBRAE, "vertebrae_L6"), one_of([-1, 1])), VERTEBRAE
    ribs = one_of(RIB_SERIES)
    if sum(name in labels and f"vertebrae_T{number}" in labels for number, name in enumerate(ribs, 1)) >= 3:
        yield "ribs one off", faults.renumbered(case, ribs, one_of([-1, 1])), ribs
    uncut = {name for name, found in clean.structures.items() if found.status != "cut" and name in labels}
    if both := [pair for pair in NEIGHBOURS if set(pair) <= uncut]:
        first, second = random.permutation(one_of(both)).tolist()
        yield "label across two bones", faults.merged(case, labels[first], labels[second]), {first, second}
    if len(labels) >= 5 and whole:
        name = one_of(whole)
        yield "missing structure", faults.with_labels(case, {labels[name]: None}), {name}
    if case.segmentation.masks:
        yield from _mask_faults(case, labels, whole, one_of, random, strength)


def _mask_faults(case, labels, whole, one_of, random, strength):
    view, masks = FieldOfView.of_grid(case.segmentation.grid), case.segmentation.masks

    def ways():
        return unit(random.standard_normal((200, 3)))

    def outermost(name, way):
        places = faults.places_in(masks[labels[name]])
        return places[(way @ places.T).argmax(axis=1)]

    if whole:  # 2 ml, 5 cm beyond the label
        name, way = one_of(whole), ways()
        places = outermost(name, way) + 50 * strength * way
        if (inside := view.depth(places) > 8).any():
            yield "stray island", faults.with_ball(case, labels[name], places[inside][0], 7.8 * strength), {name}
    if not (solid := [name for name in whole if name in SOLID]):
        return
    name = one_of(solid)  # a leak: a ball of half the organ's volume, centred just outside it
    leak_mm3 = 0.5 * strength * masks[labels[name]].voxels.sum() * case.segmentation.grid.voxel_ml * 1000
    radius, way = (3 / 4 / np.pi * leak_mm3) ** (1 / 3), ways()
    places = outermost(name, way) + 0.5 * radius * way
    if (inside := view.depth(places) > radius + 3).any():
        yield "shape", faults.with_ball(case, labels[name], places[inside][0], radius), {name}
    name = one_of(solid)
    yield "size", faults.shrunk(case, labels[name], 0.2**strength), {name}
    if len(labels) >= 5:  # alone, an organ may lie anywhere, and its end is the scan's
        name = one_of(solid)
        yield "cut structure", faults.truncated(case, labels[name], 0.4 * strength, one_of([True, False])), {name}
        name = one_of(solid)
        places = faults.places_in(masks[labels[name]])
        if shifts := [shift for shift in 60 * strength * ways() if view.depth(places + shift).min() > 5]:
            yield "position", faults.displaced(case, labels[name], shifts[0]), {name}


def checked(case):
    return next(iter(check(CheckOptions(case)).cases.values()))


def measure(cases, strength=1.0, kinds=tuple(CODES)):
    """Of (name, case) pairs."""
    found, tried, alarms, seconds = Counter(), Counter(), defaultdict(list), []
    for name, case in cases:
        start = time.process_time()
        clean = checked(case)
        seconds.append(time.process_time() - start)
        alarms[name] = [one for one in clean.alarms if (name, one.code, one.structures[0]) not in DOCUMENTED]
        for one in alarms[name]:
            print(f"{name}, as it is: {one.score:.1f} {one.message}", flush=True)
        before = {(one.code, one.structures) for one in clean.alarms}
        random = np.random.default_rng(zlib.crc32(name.encode()))
        for kind, faulty, names in with_faults(case, clean, random, strength):
            if kind in kinds:
                try:
                    new = [one for one in checked(faulty).findings if (one.code, one.structures) not in before]
                    said = "; ".join(f"{one.score:.1f} {one.code} {one.structures[0]}" for one in new[:4] if one.score)
                except InputError as error:
                    new, said = [], str(error)
                right = [one for one in new if one.code in CODES[kind] and set(one.structures) & set(names)]
                hit = any(one.score >= ALARM for one in right)
                tried[kind] += 1
                found[kind] += hit
                if not hit:
                    print(f"{name}, MISSED {kind} ({min(names)}): {said}", flush=True)
    for kind in tried:
        print(f"{kind}: {found[kind]} of {tried[kind]}")
    print(f"Found {found.total()} of {tried.total()} ({found.total() / max(tried.total(), 1):.1%}).")
    count, with_any = sum(map(len, alarms.values())), sum(map(bool, alarms.values()))
    print(f"{count} alarms on {len(alarms)} cases as they are, in {with_any} of them.")
    print(f"CPU time a case, from its masks: median {np.median(seconds):.1f} s, most {max(seconds):.1f} s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--strength", type=float, default=1.0, help="of the faults that have a size")
    parser.add_argument("--kinds", nargs="*", default=list(CODES), choices=CODES)
    parser.add_argument("--every", type=int, default=1, help="take every nth of the cases with one to three labels")
    given = parser.parse_args()
    folders = [f for f in sorted(given.cases.glob("*/")) if not f.name.startswith("table") and f.name not in NOT_CLEAN]
    small = [f for f in folders if f.name.startswith(("kidneys", "liver", "lungs", "pelvis", "spleen"))]
    folders = [folder for folder in folders if folder not in small or folder in small[:: given.every]]
    measure(((f.name, replace(read_case(CaseFiles(f)), ct=None)) for f in folders), given.strength, given.kinds)
