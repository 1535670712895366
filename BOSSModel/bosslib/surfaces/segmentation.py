"""A segmentation, as files and Slicer scenes hand it over."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.patient import Statements
from bosslib.geometry.arrays import Floats
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.volume import Grid, Piece, Volume, assembled, box_in, occupied, union
from bosslib.surfaces.corrections import Corrections

TAPER = 0.7  # a rounded end has at most this share of the section one voxel behind it
MARGIN_VOXELS = 2


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Masks or meshes, by the label names that their maker gave them."""

    masks: Mapping[str, Volume] = field(default_factory=dict)  # boolean, each cropped from `grid`
    grid: Grid | None = None
    meshes: Mapping[str, Mesh] = field(default_factory=dict)
    empty: tuple[str, ...] = ()  # labels that were looked for and not found
    values: Mapping[str, int] = field(default_factory=dict)  # each label's value, if it came from one label map
    # For masks that came on a smaller grid: that grid, placed in the indices of `grid`, so that it moves with it.
    extents: Mapping[str, Grid] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()  # what had to be assumed in reading it

    @classmethod
    def from_label_map(cls, labels: Volume, names: Mapping[int, str]) -> Segmentation:
        """From whole-numbered voxels. A value without a name is called `label <value>`."""
        return cls.from_slabs(labels.grid, [(0, labels.voxels)], names)

    @classmethod
    def from_slabs(cls, grid: Grid, slabs: Iterable[tuple[int, np.ndarray]], names: Mapping[int, str]) -> Segmentation:
        """From a label map that comes a few slices at a time, each with the index of the first."""
        pieces: dict[int, list[Piece]] = defaultdict(list)
        for corner, voxels in filter(None, (occupied(slab, first) for first, slab in slabs)):
            for value, box in enumerate(ndimage.find_objects(voxels), 1):
                if box:
                    pieces[value].append((np.add(corner, [span.start for span in box]), voxels[box] == value))
        names = {value: names.get(value, f"label {value}") for value in sorted({*pieces, *names} - {0})}
        masks = united((names[value], assembled(grid, pieces.pop(value))) for value in sorted(pieces))
        values = {name: value for value, name in reversed(names.items())}
        return cls(masks, grid, empty=tuple(x for x in dict.fromkeys(names.values()) if x not in masks), values=values)

    def with_margins(self) -> Segmentation:
        """For a grid that may be only the box around the labels: with room beyond the sides where they taper off.

        Where they end flat, the scan may have cut them.
        """
        if not self.grid:
            return self
        areas = [np.zeros(size) for size in self.grid.shape]
        for mask in self.masks.values():
            for axis, span in enumerate(box_in(self.grid, mask.grid)):
                if span.start <= 1 or span.stop >= self.grid.shape[axis] - 1:
                    for index in {0, 1, len(areas[axis]) - 2, len(areas[axis]) - 1} & {*range(span.start, span.stop)}:
                        areas[axis][index] += np.moveaxis(mask.voxels, axis, 0)[index - span.start].sum()
        tapers = [
            [len(own) > 1 and 0 < own[end] < TAPER * own[inner] for own in areas] for end, inner in ((0, 1), (-1, -2))
        ]
        before, after = MARGIN_VOXELS * np.array(tapers)
        return replace(self, grid=self.grid.part(-before, self.grid.shape + before + after))

    @cached_property
    def bearing(self) -> Floats | None:
        """(3,) a RAS vector that turns with the patient, for `Volume.axial`: from the grid's centre to a mask's."""
        if not self.grid or not self.masks:
            return None
        mask = self.masks[min(self.masks)]
        profiles = (mask.voxels.sum(axis=others) for others in ((1, 2), (0, 2), (0, 1)))
        centre = [np.average(np.arange(len(profile)), weights=profile) for profile in profiles]
        return (
            mask.grid.index_to_ras @ [*centre, 1] - self.grid.index_to_ras @ [*(np.array(self.grid.shape) - 1) / 2, 1]
        )[:3]

    @property
    def labels(self) -> tuple[str, ...]:
        return (*self.masks, *self.meshes)


def united(masks: Iterable[tuple[str, Volume]]) -> dict[str, Volume]:
    """By name, with those of one name as one. All are cut from one grid."""
    by_name = defaultdict(list)
    for name, mask in masks:
        by_name[name].append(mask)
    return {name: union(own) for name, own in by_name.items()}


@dataclass(frozen=True, eq=False)
class Case:
    """All that is given about one scan."""

    name: str  # for messages
    segmentation: Segmentation
    ct: Volume | None = None  # HU
    stated: Statements = field(default_factory=dict)  # of the patient, by the files
    landmarks: Mapping[str, Floats] = field(default_factory=dict)  # (3,) RAS mm
    corrections: Corrections = field(default_factory=Corrections)
