"""A segmentation's structures as ellipsoids, and which of them it shows whole."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bosslib.anatomy.labels import REGIONS, meaning_of
from bosslib.geometry.arrays import Bools
from bosslib.geometry.moments import Moments
from bosslib.geometry.volume import Grid, Volume, box_in
from bosslib.surfaces.layout import Blobs, Reading, readings, usual_moments
from bosslib.surfaces.regions import Regions
from bosslib.surfaces.segmentation import Segmentation

SLIVER, SPECK, FRAGMENT, NEARLY_WHOLE = 0.004, 0.04, 0.5, 0.75  # of the expected volume
BLUNT = 0.5  # an end slice with this share of the mean slice's area is a cut face
FLAT_MM, FLAT_SHARE = 2.0, 0.04  # so is the end of a mesh with this share of its area this near


@dataclass(frozen=True, eq=False)
class Labels:
    """Those that the usual layout has, without the specks."""

    blobs: Blobs
    whole: Bools  # (n,) those that are not cut, and not much smaller than the others lead one to expect
    ample: Bools  # (n,) those, and the cut ones that have lost little
    scale: float  # their size, as a multiple of the usual

    @classmethod
    def of(cls, moments: Mapping[str, Moments], cut: Collection[str]) -> Labels | None:
        names = np.array([name for name in moments if name in usual_moments()])
        if not len(names):
            return None
        shares = np.array([moments[name].volume / usual_moments()[name].volume for name in names])
        uncut = np.array([name not in cut for name in names])
        # Above the median, since a label that seems uncut may be a fragment, and seldom is more than its structure.
        usual = float(np.percentile(shares[uncut], 65)) if uncut.sum() >= 3 else min(1.0, 4 * shares.max())
        kept = shares > np.where(uncut, SPECK, SLIVER) * usual
        whole = uncut & ((shares > FRAGMENT * usual) | (len(names) == 1))
        blobs = Blobs.of({str(name): moments[name] for name in names[kept]})
        return cls(blobs, whole[kept], (whole | (shares > NEARLY_WHOLE * usual))[kept], usual ** (1 / 3))

    @cached_property
    def readings(self) -> dict[tuple[bool, bool], Reading]:
        return readings(self.blobs, self.ample, self.scale)

    @property
    def best(self) -> Reading:
        return min(self.readings.values(), key=lambda reading: reading.cost)


def label_moments(segmentation: Segmentation) -> tuple[dict[str, Moments], set[str]]:
    """By region, or by lobe; and those of them that are cut or partial."""
    regions, parts = Regions(segmentation), defaultdict(list)
    region_of = {
        label: meaning.part if meaning.part in usual_moments() else name
        for name in regions.labels.keys() & REGIONS.keys()
        for label in regions.labels[name]
        if (meaning := meaning_of(label))
    }
    for label, name in sorted(region_of.items()):
        mask = segmentation.masks.get(label)
        if found := Moments.of_mask(mask) if mask else Moments.of_mesh(segmentation.meshes[label]):
            parts[name].append(found)
    masks = {label: mask for label, mask in segmentation.masks.items() if label in region_of}
    cut = _cut_masks(masks, segmentation.grid) if segmentation.grid and masks else _cut_meshes(segmentation)
    return (
        {name: Moments.joined(parts[name]) for name in sorted(parts)},
        {region_of[label] for label in cut if label in region_of} | set(filter(regions.is_partial, regions.labels)),
    )


def _cut_masks(masks: dict[str, Volume], grid: Grid) -> set[str]:
    """Those that reach the grid's border, or end bluntly where all the labels end."""
    ends = np.array([[(span.start, span.stop) for span in box_in(grid, mask.grid)] for mask in masks.values()])
    cut = np.array([0 in own[:, 0] or (own[:, 1] >= grid.shape).any() for own in ends])
    last = np.abs(ends - np.column_stack([ends[..., 0].min(axis=0), ends[..., 1].max(axis=0)])) <= 1
    axis, voxels = int(np.abs(grid.index_to_ras[2, :3] / grid.spacing).argmax()), [m.voxels for m in masks.values()]
    for row, end in np.argwhere(last[:, axis] & ~cut[:, None]):
        slices = np.moveaxis(voxels[row], axis, 0)[:: -1 if end else 1]
        cut[row] |= np.count_nonzero(slices[0]) > BLUNT * slices[:: len(slices) // 6 + 1].sum(axis=(1, 2)).mean()
    return {label for label, is_cut in zip(masks, cut, strict=True) if is_cut}


def _cut_meshes(segmentation: Segmentation) -> set[str]:
    """Those that end where another does, at the top or the bottom of them all, or end flat there."""
    meshes, cut = segmentation.meshes, set()
    for sign in (1, -1):
        tops = {label: (sign * mesh.points[:, 2]).max() for label, mesh in meshes.items()}
        level = max(tops.values(), default=0) - FLAT_MM
        last = {label for label, top in tops.items() if top > level}
        flat = (np.mean(sign * meshes[label].points[:, 2] > level) > FLAT_SHARE for label in last)
        cut |= last if len(last) > 2 or any(flat) else set()
    return cut
