"""From a segmentation's labels to one mask or mesh for each region of the body."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from bosslib.anatomy.labels import REGIONS, meaning_of
from bosslib.errors import InputError
from bosslib.geometry.mesh import Mesh, joined
from bosslib.geometry.rasters import voxelised
from bosslib.geometry.volume import Grid, Volume, union
from bosslib.surfaces.intestines import envelope, rectum_in
from bosslib.surfaces.segmentation import Segmentation
from bosslib.surfaces.skin import solid

MERGING_SPACING_MM = 1.5  # for structures whose parts come as meshes
LONGEST_BODY_MM = 2500.0
NEEDED_PARTS = {"bowel": {"small_bowel", "colon"}, "sacrum": {""}, "kidney_left": {""}, "kidney_right": {""}}
"""Parts say nothing of these wholes unless the segmenter also knew the ones named; "" is the whole's own label."""


class Regions:
    def __init__(self, segmentation: Segmentation) -> None:
        self._segmentation = segmentation
        self._colon: Volume | None = None
        known = {label: found for label in (*segmentation.labels, *segmentation.empty) if (found := meaning_of(label))}
        self._parts: dict[str, set[str]] = defaultdict(set)
        for meaning in known.values():
            self._parts[meaning.region].add(meaning.part)
        self._meanings = {label: meaning for label, meaning in known.items() if self._is_usable(meaning.region)}
        self.labels: dict[str, list[str]] = {}
        for label in segmentation.labels:
            if label in self._meanings:
                self.labels.setdefault(self._meanings[label].region, []).append(label)

    def _is_usable(self, region: str) -> bool:
        return "" in self._parts[region] or NEEDED_PARTS.get(region, set()) <= self._parts[region]

    @property
    def sought(self) -> frozenset[str]:
        """The structures that the segmenter looked for."""
        return frozenset(name for meaning in self._meanings.values() for name in REGIONS.get(meaning.region, ()))

    @property
    def unused_labels(self) -> tuple[str, ...]:
        return tuple(label for label in self._segmentation.labels if label not in self._meanings)

    def is_partial(self, region: str) -> bool:
        """Whether the segmenter knows just one part of it, such as the trunk without the limbs."""
        return len(self._parts[region]) == 1 and "" not in self._parts[region]

    @property
    def has_loops(self) -> bool:
        """Whether the bowel is labelled as intestines, and not as one envelope."""
        return "bowel" in self.labels and "" not in self._parts["bowel"]

    def shapes(self) -> dict[str, Volume | Mesh]:
        """Parts are merged as voxels, so that no wall is left between them. Loops of bowel still need `gut`."""
        given = self._segmentation.meshes
        meshes = {name: given[own[0]] for name, own in self.labels.items() if len(own) == 1 and own[0] in given}
        if self.has_loops:
            meshes.pop("bowel", None)
        to_merge = {name: own for name, own in self.labels.items() if name not in meshes}
        voxels = {
            label: mask.axial(self._segmentation.bearing)
            for label, mask in self._segmentation.masks.items()
            if label in self._meanings
        }
        voxels |= _as_masks({label: given[label] for own in to_merge.values() for label in own if label in given})
        masks = {
            name: union(found) for name, own in to_merge.items() if (found := [voxels[x] for x in own if x in voxels])
        }

        if "skin" in masks:
            masks["skin"] = solid(masks["skin"])
        self._colon = next((mask for label, mask in voxels.items() if self._meanings[label].part == "colon"), None)
        return {**masks, **meshes}

    def gut(self, shapes: Mapping[str, Volume | Mesh]) -> dict[str, Volume]:
        """The rectum and the bowel's envelope, which take the place of the loops among the `shapes`."""
        masks = {name: shape for name, shape in shapes.items() if isinstance(shape, Volume)}
        if not self.has_loops or not (loops := masks.pop("bowel", None)):
            return {}
        rectum = rectum_in(self._colon, masks) if self._colon and "rectum" not in self.labels else None
        hull = envelope(loops, rectum, [mask for name, mask in masks.items() if name != "skin"])
        return {name: mask for name, mask in (("rectum", rectum), ("bowel", hull)) if mask}


def _as_masks(meshes: Mapping[str, Mesh]) -> dict[str, Volume]:
    if not meshes:
        return {}
    points = joined(list(meshes.values())).points
    if np.ptp(points, axis=0).max() > LONGEST_BODY_MM:
        raise InputError(f"The meshes {', '.join(meshes)} span over {LONGEST_BODY_MM:.0f} mm. Export them in mm.")
    grid = Grid.covering(points.min(axis=0), points.max(axis=0), MERGING_SPACING_MM)
    return {label: mask for label, mesh in meshes.items() if (mask := voxelised(mesh, grid).cropped())}
