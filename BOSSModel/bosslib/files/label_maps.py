"""Segmentations from images: label maps, Slicer's .seg.nrrd, and single masks."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from bosslib.anatomy.labels import meaning_of
from bosslib.anatomy.terminology import CHOICE_TAG, LEFT_OUT, Codes, segment_label
from bosslib.errors import InputError
from bosslib.files.images import open_image, stem_of
from bosslib.files.label_tables import bare_numbers, find_label_names
from bosslib.files.stored_image import Slabs, StoredImage
from bosslib.geometry.volume import Grid, Volume, assembled, occupied
from bosslib.surfaces.segmentation import Segmentation, united

LARGEST_LABEL = 65535
ROUNDING = 0.3  # labels that were stored as scaled bytes lie this close to whole numbers
MOST_LABELS_IN_NOISE = 64
_REFERENCE_GEOMETRY = re.compile(r"Reference image geometry\|((?:-?\d[\d.]*(?:e[-+]?\d+)?;){22})")


def read_label_map(path: Path, table: str | None) -> Segmentation:
    """A label map, a .seg.nrrd, or a mask that is named after its structure."""
    image = open_image(path)
    if not (table and len(image.layers) == 1) and (segments := _segments(image.fields)):
        return _read_segments(image, segments)
    if names := find_label_names(path, table):
        return Segmentation.from_slabs(image.grid, _labels(path, image.slabs()), names)
    if meaning_of(stem_of(path)):
        return read_mask(image, stem_of(path))
    next((slab for _, slab in _labels(path, image.slabs()) if slab.any()), None)  # a CT gets its own message
    raise bare_numbers(path)


def names_its_labels(image: StoredImage) -> bool:
    return bool(_segments(image.fields) or find_label_names(image.path, None))


def read_mask(image: StoredImage, name: str) -> Segmentation:
    """All that is above zero, or above half in a mask of probabilities or of 0 to 255."""
    slabs = _without_nan(image.slabs())
    if meaning_of(name):  # any other image in a folder of masks is only listed
        slabs = ((first, _checked(image.path, slab)) for first, slab in slabs)
    pieces = [(piece[0], piece[1].copy()) for first, slab in slabs if (piece := occupied(slab, first))]
    level = 127 if round(float(max((voxels.max() for _, voxels in pieces), default=0))) == 255 else 0.5
    mask = assembled(image.grid, [(corner, voxels > level) for corner, voxels in pieces]) if pieces else None
    if mask and (level > 1 or image.dtype.kind == "f"):
        mask = mask.cropped()
    return Segmentation({name: mask}, image.grid) if mask else Segmentation(grid=image.grid, empty=(name,))


def _without_nan(slabs: Slabs) -> Slabs:
    """Some tools write the background as NaN."""
    return ((first, np.where(np.isnan(x), x.dtype.type(0), x) if x.dtype.kind == "f" else x) for first, x in slabs)


def _labels(path: Path, slabs: Slabs) -> Slabs:
    for first, slab in _without_nan(slabs):
        if _checked(path, slab).dtype.kind == "f":
            whole = np.rint(slab)
            if (between := (np.abs(slab - whole) > ROUNDING) & (slab > 1)).any():
                raise InputError(
                    f"{path} has values between labels, such as {slab[between][0]:.2f}. "
                    "If it was resampled, do that again with nearest-neighbour interpolation."
                )
            yield first, whole.astype(np.uint16)
        else:
            yield first, slab


def _checked(path: Path, slab: np.ndarray) -> np.ndarray:
    """Refuses a scan: one in HU by its range, and any other by its noise."""
    lowest, highest, section = slab.min(), slab.max(), slab[len(slab) // 2]
    noisy = (
        highest > MOST_LABELS_IN_NOISE
        and np.count_nonzero(section[:, 1:] != section[:, :-1]) > 0.7 * np.count_nonzero(section)
        and len(np.unique(np.rint(section))) > MOST_LABELS_IN_NOISE
    )
    if noisy or not (lowest > -0.5 and highest <= LARGEST_LABEL):
        raise InputError(
            f"{path} is no label map: it has {'noisy ' * bool(noisy)}values from {lowest:g} to {highest:g}. "
            "If it is the CT, give it with --ct, and give its segmentation first."
        )
    return slab


def _segments(fields: Mapping[str, str]) -> list[dict[str, str]]:
    """The fields of each segment in a .seg.nrrd."""
    segments: dict[int, dict[str, str]] = defaultdict(dict)
    for key, text in fields.items():
        if found := re.fullmatch(r"Segment(\d+)_(\w+)", key):
            segments[int(found[1])][found[2]] = text.strip()
    return [segments[number] for number in sorted(segments)]


def _read_segments(image: StoredImage, segments: list[dict[str, str]]) -> Segmentation:
    """Before layers could be shared, each segment had its own, and neither layer nor value was written."""
    layers: dict[int, dict[int | None, str]] = defaultdict(dict)
    for number, segment in enumerate(segments):
        tags = dict(tag.partition(":")[::2] for tag in segment.get("Tags", "").split("|"))
        names = [segment.get("ID", f"Segment_{number + 1}"), segment.get("Name", "")]
        label = tags.get(CHOICE_TAG) or segment_label(Codes.of_tag(tags.get("TerminologyEntry", "")), names)
        label = f"{names[1]} ({LEFT_OUT})" if label == LEFT_OUT else label
        layer = _number(segment.get("Layer", str(number if len(segments) == len(image.layers) else 0)))
        value = _number(segment.get("LabelValue", ""))
        if layer is None or layer >= len(image.layers) or value in layers[layer]:
            raise InputError(
                f"{image.path} does not say which voxels are {label}: its Layer or LabelValue is missing or wrong. "
                "Save it again from Slicer, or give --labels."
            )
        layers[layer][value] = label

    parts = []
    for layer, labels in layers.items():
        if list(labels) == [None]:
            parts.append(read_mask(replace(image, layers=[image.layers[layer]]), labels[None]))
        else:
            known = {value or 1: label for value, label in sorted(labels.items(), key=lambda item: item[0] or 0)}
            parts.append(Segmentation.from_slabs(image.grid, _labels(image.path, image.layers[layer]()), known))
    masks: dict[str, Volume] = united(item for part in parts for item in part.masks.items())
    empty = tuple(dict.fromkeys(label for part in parts for label in part.empty if label not in masks))
    scan = _scan_grid(image)
    found = Segmentation(masks, scan or image.grid, empty=empty, values=parts[0].values if len(parts) == 1 else {})
    return found if scan else found.with_margins()


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() else None


def _scan_grid(image: StoredImage) -> Grid | None:
    """Slicer may crop the voxels to the segments, and then notes the scan's grid apart."""
    found = _REFERENCE_GEOMETRY.search(image.fields.get("Segmentation_ConversionParameters", ""))
    if not found:
        return None
    numbers = np.array(found[1].split(";")[:-1], float)
    first, last = numbers[16:].reshape(3, 2)[::-1].T.astype(int)
    scan = Grid.from_ijk((), numbers[:16].reshape(4, 4)).part(first, last - first + 1)
    if not image.grid.aligned_with(scan):
        return None
    return image.grid.around(np.concatenate([scan.corners, image.grid.corners]))
