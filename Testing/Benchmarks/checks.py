"""Known faults put into real cases, and false alarms on the cases as they are: `python checks.py DATA/test JOURNAL`.

Each case gets one seeded fault of each kind that its labels allow. A fault counts as found if a new alarm of the
right code names the faulty structure. Every alarm on a case as it is counts as false, and is printed.
The journal keeps each trial, so that a run goes on where it stopped. Delete it when the code or the model changes.
"""

import argparse
import json
import os
import sys
import time
import zlib
from dataclasses import replace
from fnmatch import fnmatch
from itertools import pairwise
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

import segmentation_faults as faults
from bosslib.anatomy.findings import ALARM
from bosslib.anatomy.labels import REGIONS
from bosslib.anatomy.structures import BONES, RIBS, SIDES, VERTEBRAE, mirrored_name
from bosslib.errors import InputError
from bosslib.files.cases import CaseFiles, read_case
from bosslib.geometry.arrays import unit
from bosslib.geometry.volume import union
from bosslib.surfaces.field_of_view import FieldOfView
from bosslib.surfaces.regions import Regions
from bosslib.surfaces.sides import PAIRED, with_sides_exchanged
from bosslib.workflows.check import CheckOptions, check

AS_IT_IS = "as it is"
FEW_LABELS = 5
ISLAND_RADIUS_MM, ISLAND_MM = 7.8, 50.0  # 2 ml, this far beyond its label
LEAK, CUT = 0.5, 0.4  # of a label's volume: added as a ball on its surface, and taken from one end
LEFT, SHIFT_MM = {"organ": 0.2, "bone": 0.4}, {"organ": 60.0, "bone": 30.0}  # of the volume; of the whole label
SOLID = ("liver", "spleen", "kidney_left", "kidney_right", "heart", "pancreas", "lung_left", "lung_right")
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
    **{
        f"{layer} {fault}": codes
        for layer in ("organ", "bone")
        for fault, codes in {
            "cut short": {"cut_label", "incomplete_label"},
            "with a leak": {"implausible_shape", "label_spans_bones"},
            "too small": {"implausible_size", "incomplete_label", "false_label"},
            "displaced": {"implausible_position", "false_label"},
        }.items()
    },
}


def with_parts_united(case):
    """Lobes as lungs, and S1 with the sacrum, so that a fault is of the whole structure."""
    regions, masks = Regions(case.segmentation), case.segmentation.masks
    parts = {name: own for name, own in regions.labels.items() if masks and len(own) > 1 and name != "bowel"}
    changes = {label: None for own in parts.values() for label in own}
    return faults.with_labels(case, changes | {name: union([masks[x] for x in own]) for name, own in parts.items()})


def with_faults(case, clean, strength):
    """(kind, faulty case, the structures at fault). The strength scales the faults that have a size.

    `clean` is the trial of the case as it is. A structure that raised an alarm there gets no fault of its own.
    """
    case, status = with_parts_united(case), clean["status"]
    labels = {name: own[0] for name, own in Regions(case.segmentation).labels.items() if len(own) == 1}
    alarmed = {name for alarm in alarms_of(clean) for name in alarm["structures"]}
    sound = [name for name in labels if REGIONS.get(name) and not alarmed & set(REGIONS[name])]
    whole = sorted(name for name in sound if all(status.get(each) == "whole" for each in REGIONS[name]))
    shown = {name for name in status if status[name] != "absent"}
    pairs = sorted(name for name in shown if "left" in name and mirrored_name(name) in shown)
    random = np.random.default_rng(zlib.crc32(clean["case"].encode()))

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
    uncut = {name for name in sound if status.get(name, "cut") != "cut"}
    if both := [pair for pair in NEIGHBOURS if uncut.issuperset(pair)]:
        first, second = random.permutation(one_of(both)).tolist()
        yield "label across two bones", faults.merged(case, labels[first], labels[second]), {first, second}
    if len(labels) >= FEW_LABELS and whole:
        name = one_of(whole)
        yield "missing structure", faults.with_labels(case, {labels[name]: None}), REGIONS[name]
    if case.segmentation.masks and whole:
        yield from _mask_faults(case, labels, whole, one_of, random, strength)


def _mask_faults(case, labels, whole, one_of, random, strength):
    view, masks = FieldOfView.of_grid(case.segmentation.grid), case.segmentation.masks

    def ways():
        return unit(random.standard_normal((200, 3)))

    def with_ball(kind, name, radius_mm, beyond_mm):
        """With its centre this far beyond the label, if there is a way in which it stays within the scan."""
        places, way = faults.places_in(masks[labels[name]]), ways()
        centres = places[(way @ places.T).argmax(axis=1)] + beyond_mm * way
        for centre in centres[view.depth(centres) > radius_mm + 1][:1]:
            yield kind, faults.with_ball(case, labels[name], centre, radius_mm), REGIONS[name]

    yield from with_ball("stray island", one_of(whole), ISLAND_RADIUS_MM * strength, ISLAND_MM * strength)
    for layer, kinds in (("organ", SOLID), ("bone", BONES)):
        if not (own := [name for name in whole if name in kinds]):
            continue
        name = one_of(own)
        leak_mm3 = LEAK * strength * masks[labels[name]].voxels.sum() * case.segmentation.grid.voxel_ml * 1000
        radius = (3 / 4 / np.pi * leak_mm3) ** (1 / 3)
        yield from with_ball(f"{layer} with a leak", name, radius, radius / 2)
        name = one_of(own)
        yield f"{layer} too small", faults.shrunk(case, labels[name], LEFT[layer] ** strength), {name}
        if len(labels) >= FEW_LABELS:  # alone, a structure may lie anywhere, and its end is the scan's
            name, from_top = one_of(own), one_of([True, False])
            yield f"{layer} cut short", faults.truncated(case, labels[name], CUT * strength, from_top), {name}
            name = one_of(own)
            places, shifts = faults.places_in(masks[labels[name]], 500), SHIFT_MM[layer] * strength * ways()
            for shift in [shift for shift in shifts if view.depth(places + shift).min() > 5][:1]:
                yield f"{layer} displaced", faults.displaced(case, labels[name], shift), {name}


def trial(name, kind, case, at_fault=()):
    """As the journal holds it. A refusal finds nothing, and is a false alarm."""
    start = time.process_time()
    try:
        (result,) = check(CheckOptions(case)).cases.values()
        findings = [{"score": one.score, **one.entry} for one in result.findings if one.score]
        status = {structure: one.status for structure, one in result.structures.items()}
    except InputError as error:
        findings, status = [{"score": ALARM, "code": "refused", "structures": (), "message": str(error)}], {}
    seconds = time.process_time() - start
    found = {"case": name, "kind": kind, "at_fault": sorted(at_fault), "findings": findings, "seconds": seconds}
    return found | {"status": status} if kind == AS_IT_IS else found


def run(folders, journal, kinds, strength):
    """Trials by case and kind. A fault that a case does not allow is kept too, so that the case is not read again."""
    lines = journal.read_text(encoding="utf-8").splitlines() if journal.exists() else []
    done = {(one["case"], one["kind"]): one for one in map(json.loads, lines)}

    def keep(one):
        done[one["case"], one["kind"]] = one
        with journal.open("a", encoding="utf-8") as file:
            print(json.dumps(one), file=file)

    for folder in folders:
        name = folder.name
        if wanted := [kind for kind in (AS_IT_IS, *kinds) if (name, kind) not in done]:
            case = replace(read_case(CaseFiles(folder)), ct=None)
            if AS_IT_IS in wanted:
                keep(trial(name, AS_IT_IS, case))
            for kind, faulty, at_fault in with_faults(case, done[name, AS_IT_IS], strength) if kinds else ():
                if kind in wanted:
                    keep(trial(name, kind, faulty, at_fault))
            for kind in wanted:
                if (name, kind) not in done:
                    keep({"case": name, "kind": kind})
    return {folder.name: {kind: done[folder.name, kind] for kind in (AS_IT_IS, *kinds)} for folder in folders}


def alarms_of(one):
    return [finding for finding in one["findings"] if finding["score"] >= ALARM]


def new_alarms(one, clean):
    """The codes of those that name a structure at fault, and did not before."""
    before = {(alarm["code"], name) for alarm in alarms_of(clean) for name in alarm["structures"]}
    now = {(alarm["code"], name) for alarm in alarms_of(one) for name in alarm["structures"]}
    return {code for code, name in now - before if name in one["at_fault"]}


def report(trials, kinds):
    clean = {name: own[AS_IT_IS] for name, own in trials.items()}
    for name, one in clean.items():
        for alarm in alarms_of(one):
            print(f"{name}, as it is: {alarm['score']:.1f} {alarm['message']}")
    rows = []
    for kind in kinds:
        tried = [own[kind] for own in trials.values() if "findings" in own[kind]]
        missed = [one for one in tried if not new_alarms(one, clean[one["case"]]) & CODES[kind]]
        for one in missed:
            own = [each for each in one["findings"] if set(each["structures"]) & set(one["at_fault"])]
            said = "; ".join(f"{each['score']:.1f} {each['code']}" for each in own[:4])
            print(f"{one['case']}, MISSED {kind} ({one['at_fault'][0]}): {said}")
        otherwise = sum(bool(new_alarms(one, clean[one["case"]])) for one in missed)
        rows.append((kind, len(tried) - len(missed), len(tried), otherwise))
    for kind, found, count, otherwise in (*rows, ("all", *(sum(row[i] for row in rows) for i in (1, 2, 3)))):
        print(f"{kind}: {found} of {count} ({found / max(count, 1):.1%}), and {otherwise} more under another code")
    many = [one for one in clean.values() if len(one["status"]) >= FEW_LABELS]
    for which, cases in (("cases", clean.values()), (f"cases with {FEW_LABELS} structures or more", many)):
        counts = [len(alarms_of(one)) for one in cases]
        print(f"{sum(counts)} alarms in {np.count_nonzero(counts)} of {len(counts)} {which}, as they are.")
    seconds = [one["seconds"] for one in clean.values()]
    print(f"CPU time a case, once read: median {np.median(seconds):.1f} s, most {max(seconds):.1f} s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("journal", type=Path)
    parser.add_argument("--only", nargs="+", default=["*"], metavar="PATTERN", help="of the cases' names")
    parser.add_argument("--kinds", nargs="*", default=list(CODES), choices=CODES)
    parser.add_argument("--strength", type=float, default=1.0, help="of the sized faults; it needs its own journal")
    given = parser.parse_args()
    chosen = [
        folder
        for folder in sorted(given.cases.glob("*/"))
        if not folder.name.startswith("table") and any(fnmatch(folder.name, pattern) for pattern in given.only)
    ]
    report(run(chosen, given.journal, given.kinds, given.strength), given.kinds)
