"""Telling left from right by the anatomy: a mirrored header, situs inversus, and labels on the wrong side."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.labels import EXTRA_BONES, REGIONS, Meaning, meaning_of
from bosslib.anatomy.structures import STRUCTURES, mirrored_name
from bosslib.errors import InputError
from bosslib.geometry.arrays import unit
from bosslib.surfaces.corrections import FLIPS
from bosslib.surfaces.label_blobs import Labels
from bosslib.surfaces.layout import Reading
from bosslib.surfaces.segmentation import Case, Segmentation

# Differences of cost between two readings.
MIRRORED = 7.0  # against the body as it is, which no training case is by over 3.5
BY_ORGANS = 4.5  # between a mirror image and exchanged labels, once it is clear that the sides are wrong
EXCHANGED = 3.2  # more than one label's worth
BY_HEADER = 0.5  # for a lone pair that lies as the header says
OFF_MIDLINE_MM = 15.0
AT_HOME = 30.0  # the misfit within which a label lies where its twin belongs
PAIRED = frozenset(name for name in REGIONS if mirrored_name(name) != name)
MIRRORINGS = dict(zip(FLIPS, ("left to right", "front to back", "head to foot"), strict=True))


def swapped_sides(case: Case, labels: Labels) -> tuple[frozenset[str], Finding | None]:
    """The structures whose labels belong to their twins. A mirrored body is refused, unless it was declared."""
    situs, read = case.corrections.situs_inversus, labels.readings
    # In situs inversus a mirror image is the truth, and its labels then lie where the layout has their twins.
    sound, swapped = read[situs, situs], read[situs, not situs]
    mirrored, mirrored_first = read[not situs, situs], read[not situs, not situs]
    if not situs and _is_crossed_pair(labels) and swapped.cost < sound.cost + BY_HEADER:
        return frozenset(labels.blobs.names), _finding(labels.blobs.names, min(labels.blobs.names))
    if not labels.best.is_lifelike:
        return frozenset(), None
    image = min(mirrored, mirrored_first, key=lambda reading: reading.cost)
    if image.cost < min(sound.cost - MIRRORED, swapped.cost - BY_ORGANS):
        raise InputError(_mirror_message(case, image, sides_agree=image is mirrored_first))

    is_all = swapped.cost < sound.cost - EXCHANGED
    unsure = is_all and swapped.cost > mirrored.cost - BY_ORGANS  # as with bones alone, which are their own image
    if unsure and _flip(mirrored) != FLIPS[0] and not situs:
        raise InputError(
            f"{case.name} is mirrored {MIRRORINGS[_flip(mirrored)]}: for the way it faces, its left labels lie on the "
            f"right. Give --flip {_flip(mirrored)}. If the header is right and only the labels' sides are wrong, "
            "give --swap-sides."
        )
    wrong, right = _by_side(labels, swapped if is_all else sound, situs)
    names = PAIRED - right if is_all else wrong
    shown = tuple(name for name in STRUCTURES if name in wrong)
    if not shown:
        return frozenset(), None
    which = "all paired structures" if is_all and not right else ", ".join(n for n in shown if "left" in n)
    return names, _finding(shown, which, unsure)


def _finding(shown: tuple[str, ...], which: str, unsure: bool = True) -> Finding:
    message = f"Left and right are swapped in the labels of {which.replace('_left', '')}. They were exchanged."
    message += " If the header mirrors the scan instead, give --flip left-right." * unsure
    return Finding("swapped_sides", shown, message, max(len(shown), 2.0) * 2)


def _is_crossed_pair(labels: Labels) -> bool:
    """Two twins alone tell little of the way the body faces, so the header has a say: is the left one on its right?"""
    names = labels.blobs.names
    if len(names) != 2 or names[0] not in PAIRED or mirrored_name(names[0]) != names[1]:
        return False
    across = labels.blobs.centres[names.index(min(names))] - labels.blobs.centres[names.index(max(names))]
    return bool(unit(across)[0] > 0.8)


def _by_side(labels: Labels, reading: Reading, situs: bool) -> tuple[frozenset[str], frozenset[str]]:
    """The pairs whose labels all lie on the wrong side, and those with one clearly on the right side."""
    crossed, straight = defaultdict(list), set[str]()
    for name, place, misfit in zip(labels.blobs.names, reading.places, reading.misfits, strict=True):
        if (meaning := meaning_of(name)) and meaning.region in PAIRED:
            pair = frozenset((meaning.region, mirrored_name(meaning.region)))
            outwards = place[0] * (1 if ("right" in name) != situs else -1)
            crossed[pair].append((outwards < -OFF_MIDLINE_MM, misfit < AT_HOME))
            straight |= pair if outwards > OFF_MIDLINE_MM else set()
    wrong = (pair for pair, own in crossed.items() if np.all(own, axis=0)[0] and np.any(own, axis=0)[1])
    return frozenset().union(*wrong), frozenset(straight)


def _flip(image: Reading) -> str:
    """The one that leaves the patient nearest to lying as the header says."""
    return FLIPS[int(image.turn.diagonal().argmin())]


def _mirror_message(case: Case, image: Reading, sides_agree: bool) -> str:
    if case.corrections.situs_inversus:
        return f"{case.name} shows its organs on their usual sides. Leave out --situs-inversus."
    if case.corrections.flip:
        return f"{case.name} is mirrored only by --flip {case.corrections.flip}. Leave that out."
    flip = _flip(image)
    return (
        f"{case.name} is mirrored {MIRRORINGS[flip]}: no way of lying puts its organs where they are. "
        f"If its header is wrong, give --flip {flip}{' --swap-sides' * sides_agree}. "
        "If the patient has situs inversus, give --situs-inversus."
    )


def with_sides_exchanged(segmentation: Segmentation, structures: Collection[str] = PAIRED) -> Segmentation:
    """Each label of these structures under its twin's name."""
    meanings = {label: meaning_of(label) for label in (*segmentation.labels, *segmentation.empty)}
    spellings = {meaning: label for label, meaning in meanings.items()}
    names: dict[str, str] = {}
    for label, meaning in meanings.items():
        names[label] = label
        if meaning and EXTRA_BONES.get(meaning.region, meaning.region) in structures:
            twin = Meaning(mirrored_name(meaning.region), mirrored_name(meaning.part))
            name = spellings.get(twin, twin.part or twin.region)
            while any(name == taken for other, taken in names.items() if other != label):
                name += "_"  # two labels for one structure stay two
            names[label] = name
    return replace(
        segmentation,
        masks={names[label]: mask for label, mask in segmentation.masks.items()},
        meshes={names[label]: mesh for label, mesh in segmentation.meshes.items()},
        empty=tuple(names[label] for label in segmentation.empty),
        values={names[label]: value for label, value in segmentation.values.items()},
        extents={names.get(label, label): extent for label, extent in segmentation.extents.items()},
    )
