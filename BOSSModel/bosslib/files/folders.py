"""Segmentations from folders: of masks, of label maps that each show some structures, or of meshes."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from bosslib.anatomy.labels import meaning_of
from bosslib.errors import InputError
from bosslib.files.images import open_image, stem_of
from bosslib.files.label_maps import names_its_labels, read_label_map, read_mask
from bosslib.files.label_tables import MOOSE_FILE
from bosslib.files.stored_image import check_size
from bosslib.geometry.volume import Grid
from bosslib.parallel import thread_map
from bosslib.surfaces.segmentation import Segmentation, united

_WORDS = "segmentation|seg|mask|model|label|struct"
_PREFIX = re.compile(rf".*(?:\d|{_WORDS})[ _.-]+", re.I)  # a case's number, or the name of Slicer's node
_SUFFIX = re.compile(rf"[ _.-]+(?:{_WORDS})$", re.I)


def labels_of(files: Sequence[Path]) -> dict[Path, str]:
    """Their names, without what exporters put around them: `Segmentation_liver.stl`, `case7_liver_mask.nii`."""
    stems = [stem_of(file) for file in files]
    prefix = _PREFIX.match(os.path.commonprefix(stems))  # noqa: RUF071 (these are no paths)
    bare = [_SUFFIX.sub("", stem[prefix.end() if prefix else 0 :]) for stem in stems]
    count, bare_count = (sum(meaning_of(name) is not None for name in names) for names in (stems, bare))
    return dict(zip(files, bare if bare_count > count else stems, strict=True))


def read_images(files: Sequence[Path], table: str | None) -> Segmentation:
    """Masks by their file names; or, if none is named after a structure, the label maps among them."""
    labels = labels_of(files)
    if not any(map(meaning_of, labels.values())):
        if len(files) == 1:
            return read_label_map(files[0], table)
        if maps := [file for file in files if names_its_labels(open_image(file))]:
            parts = dict(zip(maps, thread_map(lambda file: read_label_map(file, None), maps), strict=True))
            cases = {moose and moose[2] for moose in (MOOSE_FILE.fullmatch(stem_of(file)) for file in maps)}
            if len(cases) > 1 or None in cases:  # MOOSE's models share some labels
                refuse_repeats(parts)
            return merged(parts)
        raise InputError(
            f"{files[0].parent} has no structure that BOSS knows. Its images are {', '.join([*labels.values()][:8])}. "
            "Name each mask as TotalSegmentator does, such as liver.nii.gz, or give one label map."
        )
    masks = thread_map(lambda file: read_mask(open_image(file), labels[file]), files)
    return merged(dict(zip(files, masks, strict=True)))


def refuse_repeats(parts: Mapping[Path, Segmentation]) -> None:
    """Files that show the same structure are of two scans, or two versions of one."""
    sources: dict[object, Path] = {}
    for file, part in parts.items():
        for label in filter(meaning_of, part.labels):
            if (other := sources.setdefault(meaning_of(label), file)) != file:
                raise InputError(
                    f"{other} and {file.name} both hold {label}. Give the one that you mean, or move the other."
                )


def merged(parts: Mapping[Path, Segmentation]) -> Segmentation:
    """Masks from several files, matched by their place in the world on the finest of the grids."""
    if len(parts) == 1:
        return next(iter(parts.values()))
    grids = {file: part.grid for file, part in parts.items() if part.grid}
    used = [file for file, part in parts.items() if any(map(meaning_of, part.masks))] or list(grids)
    finest = min(used, key=lambda file: (round(np.log(grids[file].voxel_ml), 2), -np.prod(grids[file].shape)))
    if all(grid.same_as(grids[finest]) for grid in grids.values()):
        whole, extents = grids[finest], {}
        masks = united(item for part in parts.values() for item in part.masks.items())
    else:
        tight = {file for file in used if _is_tight(parts[file])}
        for file in set(used) - tight - {finest}:
            if (
                finest not in tight
                and not grids[file].aligned_with(grids[finest])
                and _apart(grids[file], grids[finest])
            ):
                raise InputError(f"{file} does not overlap {finest.name}. Keep one scan's masks in a folder.")
        whole = grids[finest].around(np.concatenate([grids[file].corners for file in used]))
        check_size(finest.parent, whole.shape)
        to_index = np.linalg.inv(whole.index_to_ras)
        extents = {
            label: Grid(grids[file].shape, to_index @ grids[file].index_to_ras)
            for file in used
            for label in parts[file].masks
            if file not in tight and not whole.same_as(grids[file])
        }
        for file, grid in grids.items():
            check_size(file, whole.around(grid.corners).shape)
        masks = united(
            (label, placed)
            for part in parts.values()
            for label, mask in part.masks.items()
            if (placed := mask if whole.aligned_with(mask.grid) else mask.resampled(whole))
        )
        if tight.issuperset(used):
            known = {label: mask for label, mask in masks.items() if meaning_of(label)}
            whole = Segmentation(known, whole).with_margins().grid or whole
    empty = tuple(dict.fromkeys(label for part in parts.values() for label in part.empty if label not in masks))
    return Segmentation(masks, whole, empty=empty, extents=extents)


def _is_tight(part: Segmentation) -> bool:
    """Whether its grid is only the box around one mask, and so says nothing of where the scan ends."""
    return bool(part.grid) and any(part.grid and mask.grid.shape == part.grid.shape for mask in part.masks.values())


def _apart(first: Grid, second: Grid) -> bool:
    indices = first.index(second.corners)
    return bool(((indices.max(axis=0) < 0) | (indices.min(axis=0) > first.shape)).any())
