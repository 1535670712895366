"""A segmentation, as files and Slicer scenes hand it over."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import ndimage

from bosslib.anatomy.patient import Statements
from bosslib.geometry.arrays import Floats
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.volume import Grid, Volume, box_in, union
from bosslib.surfaces.corrections import Corrections


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Masks or meshes, by the label names that their maker gave them."""

    masks: Mapping[str, Volume] = field(default_factory=dict)  # boolean, each cropped from `grid`
    grid: Grid | None = None
    meshes: Mapping[str, Mesh] = field(default_factory=dict)
    empty: tuple[str, ...] = ()  # labels that were looked for and not found

    @classmethod
    def from_label_map(cls, labels: Volume, names: Mapping[int, str]) -> Segmentation:
        """From whole-numbered voxels. A value without a name is called `label <value>`."""
        masks: dict[str, Volume] = {}
        if occupied := labels.cropped():
            labels, grid = labels.part(box_in(labels.grid, occupied.grid)), labels.grid
            for value, box in enumerate(ndimage.find_objects(labels.voxels), 1):
                if box:
                    part, name = labels.part(box), names.get(value, f"label {value}")
                    mask = Volume(part.voxels == value, part.grid)
                    masks[name] = union([masks[name], mask]) if name in masks else mask
        else:
            grid = labels.grid
        return cls(masks, grid, empty=tuple(name for value, name in names.items() if value and name not in masks))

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


@dataclass(frozen=True, eq=False)
class Case:
    """All that is given about one scan."""

    name: str  # for messages
    segmentation: Segmentation
    ct: Volume | None = None  # HU
    stated: Statements = field(default_factory=dict)  # of the patient, by the files
    landmarks: Mapping[str, Floats] = field(default_factory=dict)  # (3,) RAS mm
    corrections: Corrections = field(default_factory=Corrections)
