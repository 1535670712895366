"""Closed, evenly meshed surfaces from the atlas's pieces."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatch

import igl
import numpy as np
import pymeshlab
from scipy import ndimage
from scipy.sparse.csgraph import reverse_cuthill_mckee

from bosslib.anatomy.structures import STRUCTURES
from bosslib.geometry.arrays import Bools, Floats, dot, unit
from bosslib.geometry.fairing import uncreased
from bosslib.geometry.mesh import Mesh, graph, joined
from bosslib.geometry.polydata import smoothed
from bosslib.geometry.rasters import closed, contour, dilated, voxelised
from bosslib.geometry.transforms import MIRROR
from bosslib.geometry.volume import Grid, Volume

SETTINGS = {  # mm: edge length; how much to thicken; the radius of the gaps to close. The first match holds.
    "vertebrae_C*": (2.6, 0.3, 4.6),
    "vertebrae_*": (2.8, 0.4, 1.5),
    "rib_*_1": (3.0, 0.6, 2.0),
    "rib_*": (3.0, 0.0, 1.0),
    "sacrum": (3.2, 0.6, 3.0),
    "skull": (5.5, 1.8, 9.0),
    "sternum": (3.6, 0.0, 3.0),
    "costal_cartilages": (4.0, 0.3, 2.5),
    "clavicula_*": (3.2, 0.0, 1.0),
    "scapula_*": (3.4, 1.0, 2.0),
    "hip_*": (4.2, 0.6, 2.0),
    "hand_*": (4.2, 0.8, 2.0),
    "foot_*": (5.5, 1.0, 3.0),
    "tibia_*": (6.5, 0.0, 2.0),
    "femur_*": (5.5, 0.0, 2.0),
    "humerus_*": (5.0, 0.0, 3.0),
    "lung_*": (5.5, 0.5, 6.0),
    "liver": (5.0, 0.5, 8.0),
    "heart": (5.0, 0.0, 15.0),
    "stomach": (5.0, 0.0, 4.0),
    "bowel": (8.0, 6.0, 80.0),
    "kidney_*": (3.6, 0.0, 3.0),
    "pancreas": (3.4, 1.0, 5.0),
    "esophagus": (3.4, 0.0, 2.0),
    "trachea": (3.4, 0.0, 2.0),
    "spleen": (4.0, 0.5, 4.0),
    "*": (4.8, 0.0, 2.0),
}
MIRROR_MAP = np.diag([*MIRROR, 1.0])


def settings_of(name: str) -> tuple[float, float, float]:
    return next(row for pattern, row in SETTINGS.items() if fnmatch(name, pattern))


def is_mirror_image(name: str) -> bool:
    """Right bones copy the left ones, topology and all. Organs are never mirrored."""
    return STRUCTURES[name].side == "right" and STRUCTURES[name].layer == "bone"


def with_mirror_images(meshes: Mapping[str, Mesh]) -> dict[str, Mesh]:
    return {
        name: meshes[structure.twin].transformed(MIRROR_MAP) if is_mirror_image(name) else meshes[name]
        for name, structure in STRUCTURES.items()
        if name in meshes or structure.twin in meshes
    }


def solid(name: str, pieces: Sequence[Mesh]) -> Mesh:
    """One structure, with its pieces fused and its cavities filled."""
    edge_mm, thicken_mm, close_mm = settings_of(name)
    structure = STRUCTURES[name]
    symmetric = structure.tissue == "bone" and not structure.side
    mask = filled(pieces, edge_mm / 4.5, margin_mm=12, symmetric=symmetric)
    mask = closed(dilated(mask, thicken_mm + edge_mm / 9) if thicken_mm else mask, close_mm)
    surface = surface_of(mask, symmetric, keep_share=0.02 if name == "costal_cartilages" else 1.0)
    mesh = remeshed(surface, edge_mm)
    return joined([mesh, mesh.transformed(MIRROR_MAP)]) if name == "costal_cartilages" else mesh


def refreshed(name: str, mesh: Mesh) -> Mesh:
    """A structure that has been stretched, evenly meshed again."""
    edge_mm, is_cartilage = settings_of(name)[0], name == "costal_cartilages"
    if STRUCTURES[name].tissue == "bone":
        subdivision, faces = igl.upsample_matrix(mesh.faces.astype(np.int64), len(mesh.points))
        bone = remeshed(smoothed(Mesh(subdivision @ mesh.points, faces), pass_band=0.15, iterations=30), edge_mm)
        if not faults(bone):
            return bone
    if is_cartilage:
        mesh = mesh.keeping((np.bincount(mesh.pieces, mesh.points[:, 0]) < 0)[mesh.pieces])
    # Through voxels, which blunts the knife edges that averaging leaves; thickened, if what is thin still folds.
    mask = filled([mesh], edge_mm / 4.5, 6, symmetric=False)
    for voxels in range(name == "esophagus", 4):
        thickened = dilated(mask, voxels * edge_mm / 4.4) if voxels else mask
        mesh = remeshed(surface_of(thickened, symmetric=False, keep_share=0.015 if is_cartilage else 1.0), edge_mm)
        if not faults(mesh):
            break
    return joined([mesh, mesh.transformed(MIRROR_MAP)]) if is_cartilage else mesh


def filled(pieces: Sequence[Mesh], spacing_mm: float, margin_mm: float, symmetric: bool) -> Volume:
    points = joined(pieces).points
    if symmetric:
        points = np.concatenate([points, points * MIRROR])
    grid = Grid.covering(points.min(axis=0) - margin_mm, points.max(axis=0) + margin_mm, spacing_mm)
    return Volume(np.any([voxelised(piece, grid).voxels for piece in pieces], axis=0), grid)


def surface_of(mask: Volume, symmetric: bool, keep_share: float = 1.0) -> Mesh:
    """The smooth surface of a mask's largest piece, and of any that has this share of its size."""
    field = ndimage.gaussian_filter(mask.voxels.astype(np.float32), 1.3)
    mesh = contour(Volume((field + field[..., ::-1]) / 2 if symmetric else field, mask.grid), 0.495)
    pieces = mesh.pieces
    volumes = np.bincount(pieces[mesh.faces[:, 0]], mesh.face_volumes)
    return mesh.keeping((volumes >= keep_share * volumes.max())[pieces])


def remeshed(mesh: Mesh, edge_mm: float, faces: Bools | None = None) -> Mesh:
    """With near-equilateral triangles, everywhere or in place of the chosen faces."""
    chosen = np.ones(len(mesh.faces)) if faces is None else faces.astype(float)
    lab = pymeshlab.MeshSet()
    lab.add_mesh(pymeshlab.Mesh(mesh.points, mesh.faces, f_scalar_array=chosen))
    lab.compute_selection_by_condition_per_face(condselect="fq > 0")
    lab.meshing_isotropic_explicit_remeshing(
        iterations=10,
        targetlen=pymeshlab.PureValue(edge_mm),
        selectedonly=faces is not None,
        featuredeg=180,
        checksurfdist=False,
    )
    mesh = Mesh(lab.current_mesh().vertex_matrix(), lab.current_mesh().face_matrix())
    mesh = _in_order(mesh.keeping(np.bincount(mesh.pieces)[mesh.pieces] > 30))  # a sliver collapses to a few points
    return Mesh(uncreased(mesh, rounds=200), mesh.faces)


def _in_order(mesh: Mesh) -> Mesh:
    """Neighbours get near numbers: the file is smaller, and every n-th vertex is an even sample."""
    order = reverse_cuthill_mckee(graph(mesh.half_edges, len(mesh.points)), symmetric_mode=True)
    faces = np.argsort(order)[mesh.faces].astype(np.int32)
    faces = np.take_along_axis(faces, (faces.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1)
    return Mesh(mesh.points[order], faces[np.lexsort(faces.T[::-1])])


def faults(mesh: Mesh) -> list[str]:
    across = igl.triangle_triangle_adjacency(mesh.faces.astype(np.int64))[0]
    normals = unit(mesh.face_vectors)
    tests = {
        "open": (across < 0).any(),
        "not manifold": len(np.unique(mesh.half_edges, axis=0)) < 3 * len(mesh.faces),
        "inside out": mesh.volume_ml <= 0,
        "folded": (dot(normals[:, None], normals[across]) < np.cos(np.radians(150))).any(),
    }
    return [fault for fault, present in tests.items() if present]


def signed_distances(points: Floats, mesh: Mesh) -> tuple[Floats, Floats]:
    """Exact (n,) mm from a closed mesh, negative inside, and the (n, 3) closest points."""
    faces = mesh.faces.astype(np.int64)
    squares, _, closest = igl.point_mesh_squared_distance(points, mesh.points, faces)
    inside = igl.fast_winding_number(mesh.points, faces, points) > 0.5
    return np.sqrt(squares) * np.where(inside, -1, 1), closest
