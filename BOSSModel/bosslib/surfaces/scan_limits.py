"""Finding where a scan ends within its grid: at flat ends, which may be tilted, and at the reconstruction circle."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import ndimage

from bosslib.geometry.arrays import Floats, Ints, evenly, length, sphere_centre, unit
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.transforms import transformed
from bosslib.geometry.volume import Grid, Volume
from bosslib.surfaces.field_of_view import FieldOfView

TILTS = np.tan(np.radians(np.arange(-9, 9.1, 0.75)))
END_ZONE_MM = 45.0
# A cut face is about as large as the section just behind it, which no rounded end is. Two small faces in one plane
# show an end of the scan, and so does one large face.
SMALL_FACE_MM2, LARGE_FACE_MM2 = 40.0, 700.0
NARROWEST_SCAN_MM = 120.0
SMALLEST_CIRCLE = 0.5  # of the slices' width; a smaller one is a round body in air without noise


def flat_ends(view: FieldOfView, meshes: Mapping[str, Mesh], spacing: Floats, axes: Sequence[int]) -> Floats:
    """(n, 4) planes on which the meshes end flat. `spacing` is the (3,) voxel size along the view's axes."""
    points, normals, areas = (np.concatenate(parts) for parts in zip(*map(_thinned, meshes.values()), strict=True))
    owners = np.repeat(np.arange(len(meshes)), [len(_rows(mesh)) for mesh in meshes.values()])
    has_end_plates = np.array([name.startswith(("vertebrae", "sacrum", "bone")) for name in meshes])
    ways, planes = unit(view.ras_to_scan[:3, :3]), []
    for axis, sign in product(axes, (1, -1)):
        outwards, ragged = sign * ways[axis], 0.5 + 1.7 * min(spacing[axis], 1.5)
        reach = points @ outwards
        near = np.flatnonzero((reach > reach.max() - END_ZONE_MM) & (normals @ outwards > 0))
        candidates = [outwards, np.eye(3)[np.abs(outwards).argmax()] * np.sign(outwards[np.abs(outwards).argmax()])]
        if axis == 0:
            probes = evenly(near, 1500)
            candidates.append(
                _best_tilt(
                    outwards, ways[1:], points[probes], areas[probes] * (normals[probes] @ outwards > 0.9), ragged
                )
            )
        found: list[tuple[float, list[float]]] = []
        for normal in candidates:
            heights, cosines = points[near] @ normal, normals[near] @ normal
            top = heights.max(initial=-1e9)
            on_face = (heights > top - ragged) & (cosines > 0.93)
            behind = heights > top - ragged - max(3.5, 1.1 * spacing[axis])
            face, section = (
                np.bincount(owners[near], areas[near] * cosines * own, len(meshes)) for own in (on_face, behind)
            )
            together = (face > 0.5 * section) & (face > SMALL_FACE_MM2) & ((axis == 0) | ~has_end_plates)
            alone = (face > 0.65 * section) & (face > LARGE_FACE_MM2) & ~has_end_plates
            if together.sum() >= 2 or alone.any():
                found.append((face[together | alone].sum(), [*-normal, np.median(heights[on_face]) - 0.6 * ragged]))
        planes += [plane for area, plane in found if area > 0.9 * max(found)[0]][:1]
    return np.reshape(planes, (-1, 4))


def _best_tilt(outwards: Floats, sideways: Floats, points: Floats, areas: Floats, ragged_mm: float) -> Floats:
    """(3,) the normal, near `outwards`, of the plane that rests on the most area of the (n, 3) points."""
    tilted = unit(outwards + np.reshape(np.meshgrid(TILTS, TILTS), (2, -1)).T @ sideways)
    heights = tilted @ points.T
    closeness = 1 - (heights.max(axis=1, keepdims=True, initial=-1e9) - heights) / ragged_mm
    return tilted[(closeness.clip(0) @ areas).argmax()]


def _rows(mesh: Mesh) -> Ints:
    return evenly(np.arange(len(mesh.points)), max(2000, len(mesh.points) // 12))


def _thinned(mesh: Mesh) -> tuple[Floats, Floats, Floats]:
    """Some of the (n, 3) points, with their (n, 3) normals and the (n,) mm² that each stands for."""
    rows = _rows(mesh)
    return mesh.points[rows], mesh.normals[rows], mesh.point_areas[rows] * len(mesh.points) / len(rows)


def within_inscribed_circle(view: FieldOfView, grid: Grid, meshes: Sequence[Mesh]) -> FieldOfView:
    """The view within the largest circle of its square slices, if surfaces lie against that and none passes it."""
    extent, voxel_mm = (np.array(grid.shape) * grid.spacing)[1:], float(grid.spacing[1:].max())
    if view.circle or np.ptp(extent) > voxel_mm or extent[0] < NARROWEST_SCAN_MM:
        return view
    centre, radius, against = (extent - grid.spacing[1:]) / 2, extent[0] / 2, 0.0
    for mesh in meshes:
        beyond = length(transformed(mesh.points, view.ras_to_scan)[:, 1:] - centre) - radius
        if beyond.max() > 2 * voxel_mm:
            return view
        against += mesh.point_areas[beyond > -2 * voxel_mm].sum()
    return replace(view, circle=(*centre, radius - 2 * voxel_mm)) if against > SMALL_FACE_MM2 else view


def within_ct_circle(view: FieldOfView, ct: Volume) -> FieldOfView:
    """The view, less what the padding of an axial CT shows to lie outside its reconstruction circle."""
    slices = ct.voxels[:: max(1, len(ct.voxels) // 16)]
    # Scanners and converters pad with -3024, -1024, -1000 or 0: whatever all the slices hold in their corners.
    corners = [0, 0, -1, -1], [0, -1, 0, -1]
    pieces = ndimage.label((slices == np.median(slices[0][corners])).all(axis=0))[0]
    padding = np.isin(pieces, pieces[corners]) & (pieces > 0)
    rim = np.argwhere(ndimage.binary_dilation(padding) & ~padding)
    if len(rim) < 50:
        return view
    rim = np.column_stack([np.full(len(rim), len(ct.voxels) / 2), rim])
    flat, voxel_mm = transformed(rim, view.ras_to_scan @ ct.grid.index_to_ras)[:, 1:], float(ct.grid.spacing[1:].max())
    centre = sphere_centre(flat)
    radii = length(flat - centre)
    return (
        view
        if radii.std() > voxel_mm or 2 * radii.mean() < SMALLEST_CIRCLE * (ct.grid.shape * ct.grid.spacing)[1:].min()
        else replace(view, circle=(centre[0], centre[1], float(radii.mean()) - 1.5 * voxel_mm))
    )
