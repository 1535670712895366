"""What a CT shows without a segmentation: the body's outline, bone and lung."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from bosslib.anatomy.labels import REGIONS
from bosslib.errors import InputError
from bosslib.geometry.rasters import contour
from bosslib.geometry.volume import Volume
from bosslib.parallel import thread_map
from bosslib.surfaces.field_of_view import FieldOfView
from bosslib.surfaces.scan import Scan, Surface
from bosslib.surfaces.scan_limits import within_ct_circle
from bosslib.surfaces.skin import body_in_ct, solid

COARSE_MM = 3.0  # enough to place a body by
BONE_HU, LUNG_HU = 170, -500
LEVELS = {"skin": 0.5, "lung": 0.5, "bone": 0.3}  # of the smoothed masks: ribs are thin
SMALLEST_LUNG_ML = 150.0  # a pocket of gas in the gut is smaller


def masks_by_threshold(ct: Volume, name: str) -> tuple[dict[str, Volume], FieldOfView]:
    """`skin`, `bone` and `lung`, on one coarse, axial grid. The last may be empty. And what the CT has in view."""
    fine = ct.axial()
    ct = _coarse(fine)
    body = body_in_ct(ct) if ct.voxels.max() > BONE_HU else None
    if not body or ct.voxels.min() >= 0:
        raise InputError(f"{name} shows no body with bones. Give a CT in Hounsfield units, or a segmentation.")
    masks = {"skin": body, "bone": Volume(body.voxels & (ct.voxels > BONE_HU), ct.grid), "lung": _lungs(ct, body)}
    return masks, within_ct_circle(FieldOfView.of_grid(fine.grid), fine)


def scan_of(masks: Mapping[str, Volume], view: FieldOfView) -> Scan:
    """The masks' surfaces. They only guide a pose, so they are spared the care that a segmentation's get."""

    def surface(name: str) -> Surface | None:
        if not (mask := (solid(masks[name]) if name == "bone" else masks[name]).cropped()):
            return None
        mask = mask.padded(1)
        mesh = contour(Volume(ndimage.uniform_filter(mask.voxels.astype(np.float32), 3), mask.grid), LEVELS[name])
        cut = view.depth(mesh.points) < COARSE_MM
        return None if cut.all() else Surface(mesh, cut, view, REGIONS[name])

    surfaces = {name: found for name, found in zip(masks, thread_map(surface, masks), strict=True) if found}
    return Scan(surfaces, view, frozenset(), (), ())


def _coarse(ct: Volume) -> Volume:
    """Block means, which also quieten noise. They are taken axis by axis, since strided sums are fast."""
    steps = np.clip(np.rint(COARSE_MM / ct.grid.spacing), 1, ct.grid.shape).astype(int)
    voxels = ct.voxels
    for axis, step in enumerate(steps):
        along = voxels.swapaxes(0, axis)[: voxels.shape[axis] // step * step]
        total = along[::step].astype(np.float32)
        for start in range(1, step):
            total += along[start::step]
        voxels = total.swapaxes(0, axis)
    return Volume(np.ascontiguousarray(voxels / steps.prod()), ct.grid.part((steps - 1) / 2, voxels.shape, steps))


def _lungs(ct: Volume, body: Volume) -> Volume:
    air = ndimage.binary_opening(body.voxels & (ct.voxels < LUNG_HU))
    pieces, count = ndimage.label(air)
    sizes_ml = np.bincount(pieces.ravel()) * ct.grid.voxel_ml
    densities = np.bincount(pieces.ravel(), ct.voxels.ravel(), count + 1) * ct.grid.voxel_ml / (sizes_ml + 1e-9)
    is_lung = (sizes_ml > SMALLEST_LUNG_ML) & (densities > -930)  # pure gas is the gut's
    is_lung[0] = False
    return solid(Volume(is_lung[pieces], ct.grid))
