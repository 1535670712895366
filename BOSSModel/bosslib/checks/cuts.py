"""Labels that end on a plane within the scan, as where a segmenter's window ends."""

from collections.abc import Iterator

import numpy as np

from bosslib.anatomy.findings import ALARM, Finding
from bosslib.anatomy.structures import BONES, RIBS
from bosslib.checks.limits import ENDS_ANYWHERE
from bosslib.geometry.arrays import Floats
from bosslib.geometry.transforms import transformed
from bosslib.geometry.volume import Volume, union
from bosslib.surfaces.regions import Regions
from bosslib.surfaces.scan import Scan, Surface
from bosslib.surfaces.scan_limits import flat_ends
from bosslib.surfaces.segmentation import Segmentation

CLEAR_OF_EDGE_MM = 10.0  # nearer to it, an end may be the scan's
OF_NEXT, OF_MEAN = 0.7, 0.7  # a bone's last slice is a cut if it has these shares of the next two, and of the mean
FEWEST_SLICES, THICKEST_FOR_RIBS_MM, LEAST_FACE_MM2 = 5, 2.0, 60.0
ALARMING_MM2 = 700.0  # the face of an organ, or of a mesh


def flat_cuts(scan: Scan, segmentation: Segmentation) -> Iterator[Finding]:
    """The scan is of this segmentation."""
    grid, bearing, regions = segmentation.grid, segmentation.bearing, Regions(segmentation)
    spacing = grid.axial(bearing).spacing if grid and segmentation.masks else np.zeros(3)
    for name, surface in scan.surfaces.items():
        if len(surface.covers) != 1 or name in ENDS_ANYWHERE or regions.is_partial(name):
            continue
        masks = [segmentation.masks[label] for label in regions.labels.get(name, ()) if label in segmentation.masks]
        if name in BONES and masks:
            faces = _of_bone(name, union(masks).axial(bearing))
        else:
            faces = _of_mesh(name, surface, spacing)
        for places, area_mm2, score in faces:
            if np.median(surface.view.depth(places)) > CLEAR_OF_EDGE_MM:
                message = f"The label of {name} ends in a flat face of {area_mm2 / 100:.1f} cm², within the scan."
                yield Finding("cut_label", surface.covers, message, score)


def _of_bone(name: str, mask: Volume) -> Iterator[tuple[Floats, float, float]]:
    """(n, 3) RAS points, area and score of each face. Only voxels tell a cut from an end plate, or in thin bone."""
    spacing = mask.grid.spacing
    # A rib's own ends are blunt, and in thick slices so are its top and bottom.
    for axis in range(int(spacing[0] <= THICKEST_FOR_RIBS_MM) if name in RIBS else 3):
        slices = np.moveaxis(mask.voxels, axis, 0)
        areas = slices.sum(axis=(1, 2)) * 1000 * mask.grid.voxel_ml / spacing[axis]
        filled = np.flatnonzero(areas)
        for last, *behind in (filled[:3], filled[:-4:-1]) if len(filled) >= FEWEST_SLICES else ():
            area = float(areas[last])
            score = min(area / areas[behind].max() / OF_NEXT, area / areas[filled].mean() / OF_MEAN)
            if score >= ALARM and area >= LEAST_FACE_MM2:
                indices = np.insert(np.argwhere(slices[last]), axis, last, axis=1)
                yield transformed(indices, mask.grid.index_to_ras), area, score


def _of_mesh(name: str, surface: Surface, spacing: Floats) -> Iterator[tuple[Floats, float, float]]:
    """The same of a surface. `spacing` is the (3,) voxel size along its view's axes."""
    mesh = surface.mesh
    for plane in flat_ends(surface.view, {name: mesh}, spacing, (0, 1, 2)):
        if (face := mesh.points @ plane[:3] + plane[3] < 0).any():
            area = float(mesh.point_areas[face].sum())
            yield mesh.points[face], area, max(ALARM, area / ALARMING_MM2)
