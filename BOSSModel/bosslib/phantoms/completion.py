"""A scan and the body that was registered to it, as one whole-body label map and CT."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bosslib.anatomy.labels import REGIONS, meaning_of
from bosslib.errors import InputError
from bosslib.geometry.arrays import Bools, Floats
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.rasters import voxelised
from bosslib.geometry.runs import looked_up
from bosslib.geometry.volume import Grid, Volume, box_in
from bosslib.phantoms.completion_coverage import in_view, measured_in
from bosslib.phantoms.voxels import LABELS, VALUES, hounsfield, label_map
from bosslib.surfaces.pockets import sealed_body_in_ct
from bosslib.surfaces.scan import Scan, Surface
from bosslib.surfaces.segmentation import Case, Segmentation

MESH_SPACING_MM = 2.0  # for a scan that is meshes alone
MARGIN_VOXELS = 2
MOST_VOXELS = 1.2e9
LEAST_SAMPLE_ML = 5.0  # of a structure, for its measured CT number to stand for the rest of it


@dataclass(frozen=True, eq=False)
class Completion:
    """Volumes on one grid, which continues the scan's own."""

    labels: Volume
    names: dict[int, str]  # of the labels: the segmentation's own, then the structures that it has no name for
    measured: Volume  # boolean: the scan's field of view, without its padding
    ct: Volume | None  # HU


def completed(meshes: Mapping[str, Mesh], case: Case, scan: Scan, spacing_mm: float | None = None) -> Completion:
    """The meshes are those of a body that was registered to the scan, and the scan is the case's."""
    given, points = case.segmentation, np.concatenate([mesh.points for mesh in meshes.values()])
    source = _source_grid(case, spacing_mm)
    grid = _enlarged(source, points)
    box, modelled = box_in(grid, source), label_map(meshes, grid)
    values, continued = _numbered(given, meshes)
    table = np.array([0, *(continued.get(name, 0) for name in LABELS.values())])
    labels = looked_up(table.astype(np.min_scalar_type(max(values.values()))), modelled.voxels)

    own = _painted(given, values, source, labels.dtype)
    segmented = (own > 0) | _segmented(given, scan, source)
    seen, within_body, ct = segmented, modelled.voxels[box] > 0, None
    if case.ct:
        view = scan.surfaces.get("skin", scan).view
        seen = _on(source, measured_in(case.ct, view))
        inner = seen & in_view(view, source)  # the views end a little short of the padding
        segmented = (own > 0) | np.where(inner, segmented, seen)
        within_body = np.where(inner, _on(source, _body_in(case.ct, given)), within_body)
        ct = _completed_ct(modelled, box, _on(source, case.ct, order=1), seen, scan)

    # Where the segmenter looked, its labels stand. What it left blank may only get what it had no name for.
    unsought = np.array([False, *(name not in scan.sought for name in LABELS.values())])
    blank = segmented & ~unsought[modelled.voxels[box]]
    for surface in _on_smaller_grids(given, scan):
        blank &= in_view(surface.view, source) | ~np.isin(modelled.voxels[box], [VALUES[x] for x in surface.covers])
    added = np.where(blank, 0, labels[box])
    has_outline = continued["skin"] in [values[label] for label in given.labels]
    added[(added == 0) & ~(segmented & has_outline)] = continued["skin"]
    labels[box] = np.where(own > 0, own, added * within_body)

    measured = np.zeros(grid.shape, bool)
    measured[box] = seen
    names = {value: name for name, value in sorted(values.items(), key=lambda item: item[1])}
    return Completion(Volume(labels, grid), names, Volume(measured, grid), ct)


def _source_grid(case: Case, spacing_mm: float | None) -> Grid:
    """The CT's grid, else the labels'; or one with another spacing over the same space."""
    grid = case.ct.grid if case.ct else case.segmentation.grid
    if grid is None:
        points = np.concatenate([mesh.points for mesh in case.segmentation.meshes.values()])
        return Grid.covering(points.min(axis=0), points.max(axis=0), spacing_mm or MESH_SPACING_MM)
    if spacing_mm is None:
        return grid
    steps = spacing_mm / grid.spacing
    shape = np.floor((np.array(grid.shape) - 1) / steps + 1e-6).astype(int) + 1
    return Grid(tuple(shape.tolist()), grid.index_to_ras * [*steps, 1])


def _enlarged(grid: Grid, points: Floats) -> Grid:
    """By whole voxels, until it holds the (n, 3) RAS points."""
    index = grid.index(points)
    low = np.minimum(np.floor(index.min(axis=0)) - MARGIN_VOXELS, 0)
    shape = np.maximum(np.ceil(index.max(axis=0)) + 1 + MARGIN_VOXELS, grid.shape) - low
    if shape.prod() > MOST_VOXELS:
        enough_mm = np.ceil(11 * np.cbrt(1000 * grid.voxel_ml * shape.prod() / MOST_VOXELS)) / 10
        raise InputError(
            f"At this spacing the whole body takes {shape.prod() / 1e9:.1f} billion voxels, and the limit is "
            f"{MOST_VOXELS / 1e9:g} billion. Give a spacing of {enough_mm:g} mm or more."
        )
    return grid.part(low.astype(int), shape)


def _numbered(given: Segmentation, meshes: Mapping[str, Mesh]) -> tuple[dict[str, int], dict[str, int]]:
    """The value of each label, and that of each structure: a label for all of it goes on beyond the scan."""
    values = dict(given.values)

    def value_of(label: str) -> int:
        return values.setdefault(label, max(values.values(), default=0) + 1)

    for label in given.labels:
        value_of(label)
    covers = {
        label: REGIONS.get(meaning.region, ())
        for label in (*given.labels, *given.empty)
        if (meaning := meaning_of(label)) and not meaning.part
    }
    return values, {
        name: value_of(min((x for x in covers if name in covers[x]), key=lambda x: len(covers[x]), default=name))
        for name in meshes
    }


def _painted(given: Segmentation, values: Mapping[str, int], grid: Grid, kind: np.dtype) -> np.ndarray:
    """The segmentation as a label map. Where its labels overlap, the smaller shows."""
    home = given.grid if given.grid and given.masks else grid
    masks = {**given.masks, **{name: voxelised(mesh, home).cropped() for name, mesh in given.meshes.items()}}
    labels = np.zeros(home.shape, kind)
    for name in sorted(masks, key=lambda name: -np.count_nonzero(getattr(masks[name], "voxels", 0))):
        if mask := masks[name]:
            labels[box_in(home, mask.grid)][mask.voxels] = values[name]
    return _on(grid, Volume(labels, home))


def _segmented(given: Segmentation, scan: Scan, grid: Grid) -> Bools:
    """Where the segmenter looked. Meshes tell nothing of what lies around them."""
    if not (given.grid and given.masks):
        return np.zeros(grid.shape, bool)
    return _on(grid, Volume(in_view(scan.view, given.grid), given.grid))


def _on_smaller_grids(given: Segmentation, scan: Scan) -> list[Surface]:
    """The surfaces whose masks end before the others do."""
    regions = {meaning.region for label in given.extents if (meaning := meaning_of(label))}
    return [surface for name, surface in scan.surfaces.items() if name in regions]


def _body_in(ct: Volume, given: Segmentation) -> Volume:
    body = Volume(np.zeros(ct.grid.shape, bool), ct.grid)
    if found := sealed_body_in_ct(ct.axial(), given):
        body.axial().voxels[...] = found.voxels
    return body


def _completed_ct(modelled: Volume, box: tuple[slice, ...], ct: np.ndarray, measured: Bools, scan: Scan) -> Volume:
    """A structure that the scan shows goes on with its own mean, so that contrast and fat carry over the seam."""
    every = np.arange(len(LABELS) + 1, dtype=np.uint8)
    table = hounsfield(Volume(every[None, None], modelled.grid)).voxels.ravel().astype(float)
    thinned = (slice(None, None, 2),) * 3
    owners, numbers = (voxels[thinned][measured[thinned]] for voxels in (modelled.voxels[box], ct))
    counts, sums = np.bincount(owners, minlength=len(every)), np.bincount(owners, numbers, len(every))
    shown = {name for surface in scan.surfaces.values() for name in surface.covers}
    sampled = np.array([False, *(name in shown for name in LABELS.values())])
    sampled &= 8 * counts * modelled.grid.voxel_ml >= LEAST_SAMPLE_ML
    table[sampled] = sums[sampled] / counts[sampled]
    whole = looked_up(np.rint(table).astype(np.promote_types(ct.dtype, np.int16)), modelled.voxels)
    np.copyto(whole[box], ct, where=measured)
    return Volume(whole, modelled.grid)


def _on(grid: Grid, volume: Volume, order: int = 0) -> np.ndarray:
    """The voxels of a volume on a grid: the nearest ones, or interpolated with `order` 1."""
    if volume.grid.same_as(grid):
        return volume.voxels
    to_index = np.linalg.inv(volume.grid.index_to_ras) @ grid.index_to_ras
    return ndimage.affine_transform(volume.voxels, to_index, output_shape=grid.shape, order=order, mode="grid-constant")
