"""One label's surface: islands and cavities dropped, and the steps of its voxels smoothed."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bosslib.anatomy.labels import REGIONS
from bosslib.anatomy.structures import STRUCTURES
from bosslib.geometry.arrays import Floats, Ints
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.polydata import smoothed
from bosslib.geometry.rasters import contour
from bosslib.geometry.volume import Volume

ISLAND_SHARE = 0.03  # smaller pieces of a label are dropped
IN_PIECES = ("costal_cartilages", "hand", "foot")  # by nature, so only their smallest pieces are islands
SMALLEST_ML = 0.1
# Finer voxels are averaged up to about these sizes, which keeps the surface's place and saves most of its points.
FINE_MM, COARSE_MM = 0.6, 1.55
LARGE_ML = 250.0  # the skin and organs above this are made coarse
MOST_STEPS = 6


@dataclass(frozen=True, eq=False)
class Cleaned:
    mesh: Mesh
    rim: np.ndarray | bool  # (n,) for a given mesh; one from a mask has none
    islands: Floats  # (k, 4): a RAS point of each dropped island, and its ml


def cleaned(name: str, shape: Volume | Mesh) -> Cleaned | None:
    """None if nothing of any size is left. The name is that of a region."""
    mesh = _contour(name, shape) if isinstance(shape, Volume) else shape if shape.volume_ml > 0 else shape.inside_out()
    if not len(mesh.faces):
        return None
    pieces = _pieces(mesh)
    if isinstance(shape, Volume) and not pieces.any():
        volumes = np.array([np.count_nonzero(shape.voxels) * shape.grid.voxel_ml])
    else:
        volumes = np.bincount(pieces[mesh.faces[:, 0]], mesh.face_volumes, pieces.max() + 1) / 1000  # cavities: < 0
    share = ISLAND_SHARE / (20 if len(REGIONS.get(name, ())) > 2 or name.startswith(IN_PIECES) else 1)
    kept = volumes >= max(SMALLEST_ML, min(share * volumes.sum(), volumes.max()))
    if not kept.any():
        return None
    places = np.zeros(len(volumes), int)
    places[pieces] = np.arange(len(pieces))
    islands = np.column_stack([mesh.points[places], volumes])[~kept & (volumes > 0)]
    mesh = mesh if kept.all() else mesh.keeping(kept[pieces])
    if isinstance(shape, Mesh):
        return Cleaned(mesh, mesh.rim, islands)
    mesh = smoothed(mesh, pass_band=0.03, iterations=20)
    vars(mesh)["pieces"] = (np.cumsum(kept, dtype=pieces.dtype) - 1)[pieces[kept[pieces]]]  # they have not changed
    _ = mesh.normals, mesh.point_areas  # cached, while this thread has the mesh to itself
    return Cleaned(mesh, False, islands)


def _contour(name: str, mask: Volume) -> Mesh:
    is_soft = name in REGIONS and STRUCTURES[REGIONS[name][0]].layer != "bone"
    is_large = is_soft and np.count_nonzero(mask.voxels) * mask.grid.voxel_ml > LARGE_ML
    steps = np.rint((COARSE_MM if is_large else FINE_MM) / mask.grid.spacing).clip(1, MOST_STEPS).astype(int)
    # Just off the half, at which a block that is half full would give triangles without area.
    return contour(mask.summed(steps), steps.prod() / 2 - 0.1) if steps.max() > 1 else contour(mask)


def _pieces(mesh: Mesh) -> Ints:
    """`Mesh.pieces`, from a graph of faces and their corners, whose matrix needs no sorting."""
    points, corners = len(mesh.points), mesh.faces.ravel()
    starts = np.concatenate([np.zeros(points, corners.dtype), np.arange(0, len(corners) + 1, 3, dtype=corners.dtype)])
    links = sparse.csr_array((np.ones(len(corners)), corners, starts), (len(starts) - 1,) * 2)
    return connected_components(links, directed=False)[1][:points]
