"""From meshes to a template: skinning weights, joint regressor, patches and virtual edges."""

from collections.abc import Mapping

import igl
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from bosslib.anatomy.structures import RIBS, STRUCTURES, VERTEBRAE
from bosslib.geometry.arrays import Bools, Floats, Ints, dot, length
from bosslib.geometry.mesh import Mesh, graph, joined
from bosslib.model.basis import factorised
from bosslib.model.skeleton import Skeleton
from bosslib.model.template import Template
from joints import joint_places, skeleton_of

REGRESSOR_VERTICES = 96
VERTICES_PER_PATCH = {"bone": 64, "organ": 48, "skin": 44}
PATCHES_PER_VERTEX = 4
STRUT_MM = 5.0
RIB_HEAD_MM = 32.0  # from the spine
LABELLED_SACRUM_MM = 62.0  # from the promontory: S1 to S3
FLESH_BLEND = 0.7  # how far a bone's pull spreads over the skin, in thicknesses of the flesh
LIMB_BLEND_MM, TRUNK_BLEND_MM = 12.0, 26.0  # and at least this far


def rigged(meshes: Mapping[str, Mesh]) -> Template:
    places = joint_places(meshes)
    skeleton, mesh = skeleton_of(places), joined(list(meshes.values()))
    starts = np.cumsum([0, *(len(part.points) for part in meshes.values())])
    struts = {name: _struts(name, part) for name, part in meshes.items()}
    weights = sparse.vstack([_skin_weights(name, meshes, skeleton) for name in meshes], "csr")
    return Template(
        mesh=mesh,
        names=tuple(meshes),
        vertex_starts=starts,
        skeleton=skeleton,
        skin_weights=weights,
        joint_regressor=_regressor(meshes, dict(zip(meshes, starts, strict=False)), skeleton, places),
        patch_weights=sparse.block_diag([_patch_weights(name, meshes[name], struts[name]) for name in meshes], "csr"),
        struts=np.concatenate([edges + start for edges, start in zip(struts.values(), starts, strict=False)]),
        often_unlabelled=np.concatenate([_often_unlabelled(name, meshes, places) for name in meshes]),
    )


def _skin_weights(name: str, meshes: Mapping[str, Mesh], skeleton: Skeleton) -> sparse.csr_array:
    mesh, joint = meshes[name], STRUCTURES[name].joint
    weights: Floats = np.zeros((len(mesh.points), len(skeleton.names)))
    bones = [bone for bone in meshes if STRUCTURES[bone].joint]
    if joint:
        weights[:, skeleton.index(joint)] = 1
    elif name == "skin":
        weights = _diffused(mesh, {bone: meshes[bone] for bone in bones}, skeleton)
    else:
        is_cartilage = name == "costal_cartilages"
        trunk = [*RIBS, "sternum"] + ([] if is_cartilage else [*VERTEBRAE, "sacrum", "hip_left", "hip_right"])
        for bone in trunk:
            distances = cKDTree(meshes[bone].points).query(mesh.points)[0]
            carrier = skeleton.index(STRUCTURES[bone].joint) if is_cartilage else _carrier(bone, skeleton)
            weights[:, carrier] = np.maximum(weights[:, carrier], (distances + (3 if is_cartilage else 25)) ** -6.0)
    weights = np.maximum(0, weights - 0.04 * weights.max(axis=1, keepdims=True))  # fades out, and so leaves no step
    weights[weights < 0.003 * weights.max(axis=1, keepdims=True)] = 0
    return sparse.csr_array(weights / weights.sum(axis=1, keepdims=True))


def _carrier(bone: str, skeleton: Skeleton) -> int:
    """The joint that moves the flesh on a bone. For ribs and sternum that is their vertebra's."""
    joint = skeleton.index(STRUCTURES[bone].joint)
    return int(skeleton.parents[joint]) if skeleton.is_shape[joint] else joint


def _diffused(skin: Mesh, bones: Mapping[str, Mesh], skeleton: Skeleton) -> Floats:
    """(n, J): each bone heats the skin over it, and the heat spreads (Baran and Popović's bone heat)."""
    distances = np.full((len(skin.points), len(skeleton.names)), np.inf)
    for name, bone in bones.items():
        to_bone, nearest = cKDTree(bone.points).query(skin.points)
        across_air = dot(bone.points[nearest] - skin.points, skin.normals) > 0.3 * to_bone
        joint = _carrier(name, skeleton)
        distances[:, joint] = np.minimum(distances[:, joint], to_bone * np.where(across_air, 3, 1))
    depth = distances.min(axis=1)
    on_limb = skeleton.below("skull", "humerus_left", "humerus_right", "femur_left", "femur_right")[
        distances.argmin(axis=1)
    ]
    sources = (depth[:, None] / distances) ** 10
    heat = skin.point_areas / np.maximum(FLESH_BLEND * depth, np.where(on_limb, LIMB_BLEND_MM, TRUNK_BLEND_MM)) ** 2
    laplacian = igl.cotmatrix(skin.points, skin.faces.astype(np.int64))
    solver = factorised(sparse.diags_array(heat) - laplacian)
    return solver.solve(heat[:, None] * sources / sources.sum(axis=1, keepdims=True))


def _regressor(
    meshes: Mapping[str, Mesh], starts: Mapping[str, int], skeleton: Skeleton, places: Mapping[str, Floats]
) -> sparse.csr_array:
    """Each joint as an affine combination of its own bone's vertices, so that it moves exactly as the bone does."""
    points = joined(list(meshes.values())).points
    columns, values = [], []
    for joint in skeleton.names:
        bones = [
            name for name in meshes if STRUCTURES[name].joint == joint and not name.startswith(("fibula", "patella"))
        ]
        own = np.concatenate([starts[name] + np.arange(len(meshes[name].points)) for name in bones])
        count = len(own) if joint == "pelvis" else max(REGRESSOR_VERTICES, len(own) // 5)
        near = np.sort(own[np.argsort(length(points[own] - places[joint]))[:count]])
        chosen = near[np.linspace(0, len(near) - 1, REGRESSOR_VERTICES).astype(int)]
        system = np.vstack([(points[chosen] - places[joint]).T, np.ones(len(chosen))])
        columns.append(chosen)
        values.append(np.linalg.lstsq(system, np.array([0, 0, 0, 1.0]), rcond=None)[0])
    rows = np.arange(len(columns) + 1) * REGRESSOR_VERTICES
    return sparse.csr_array((np.concatenate(values), np.concatenate(columns), rows), (len(columns), len(points)))


def _struts(name: str, mesh: Mesh) -> Ints:
    """(e, 2): from each vertex of a thin part to the one behind it."""
    if STRUCTURES[name].layer == "skin":
        return np.empty((0, 2), int)
    behind = cKDTree(np.hstack([mesh.points, 4 * mesh.normals])).query(np.hstack([mesh.points, -4 * mesh.normals]))[1]
    offsets = mesh.points[behind] - mesh.points
    is_strut = (length(offsets) < STRUT_MM) & (dot(mesh.normals, mesh.normals[behind]) < -0.7)
    is_strut &= dot(offsets, mesh.normals) < 0
    return np.unique(np.sort(np.column_stack([np.flatnonzero(is_strut), behind[is_strut]]), axis=1), axis=0)


def _patch_weights(name: str, mesh: Mesh, struts: Ints) -> sparse.csr_array:
    """(n, patches): overlapping patches, spread evenly over the vertices and measured along the surface."""
    edges = np.concatenate([mesh.half_edges, struts, struts[:, ::-1]])
    lengths = length(mesh.points[edges[:, 0]] - mesh.points[edges[:, 1]])
    if name == "skin":
        lengths = np.maximum(lengths, 7.0) * np.where(np.abs(mesh.points[edges[:, 0], 0]) > 260, 0.7, 1)
    paths = sparse.csr_matrix(graph(edges.astype(np.int32), len(mesh.points), lengths))
    count = max(PATCHES_PER_VERTEX + 1, len(mesh.points) // VERTICES_PER_PATCH[STRUCTURES[name].layer])
    distances = [dijkstra(paths, indices=0)]
    nearest = distances[0]
    while len(distances) < count or np.isinf(nearest).any():
        distances.append(dijkstra(paths, indices=nearest.argmax()))
        nearest = np.minimum(nearest, distances[-1])
    table = np.array(distances).T
    reach = np.minimum(np.partition(table, PATCHES_PER_VERTEX, axis=1)[:, PATCHES_PER_VERTEX], 3 * nearest.max())
    weights = np.maximum(0, 1 - table / (reach[:, None] + 1e-6)) ** 1.5
    weights[weights < 0.01 * weights.max(axis=1, keepdims=True)] = 0
    return sparse.csr_array(weights / weights.sum(axis=1, keepdims=True))


def _often_unlabelled(name: str, meshes: Mapping[str, Mesh], places: Mapping[str, Floats]) -> Bools:
    points = meshes[name].points
    if name in RIBS:
        spine = cKDTree(joined([meshes[vertebra] for vertebra in VERTEBRAE]).points)
        return spine.query(points)[0] < RIB_HEAD_MM
    if name == "sacrum":
        return length((points - places["vertebrae_L5"]) * [0, 1, 1]) > LABELLED_SACRUM_MM
    return np.zeros(len(points), bool)
