"""The skin: Anny's bodies, posed as the atlas's skeleton is, and one of them fitted around that skeleton."""

from collections.abc import Mapping
from itertools import pairwise

import anny
import igl
import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from atlas import Atlas, separate
from bosslib.geometry.arrays import Floats, dot, length, unit
from bosslib.geometry.fairing import uncreased
from bosslib.geometry.mesh import Mesh, joined, neighbour_mean
from bosslib.geometry.rasters import closed, dilated, voxelised
from bosslib.geometry.transforms import MIRROR, rigid_fit
from bosslib.model.basis import factorised
from joints import end_of
from solids import filled, remeshed, signed_distances, surface_of

ANNY_TO_RAS = np.array([-1000.0, -1000.0, 1000.0])
ATLAS_MAN = {"gender": 0.0, "age": 0.8, "muscle": 0.55, "weight": 0.55, "height": 0.37, "proportions": 0.5}
EDGE_MM, FINE_EDGE_MM = 10.5, 6.0  # trunk and limbs; head and hands
THINNEST_MM = 3.5  # of the flesh over a bone


class AnnyBodies:
    """Anny's skin for any setting of its sliders, in RAS mm and in BOSS's rest pose."""

    def __init__(self, atlas: Atlas, places: Mapping[str, Floats]) -> None:
        self._model = anny.Anny(local_changes="default", skinning_method="lbs", extrapolate_phenotypes=True)
        self._bones = list(self._model.bone_labels)
        everything = Mesh(np.zeros((len(self._model.vertex_bone_weights), 3)), np.asarray(self._model.faces))
        self._body = everything.pieces == 0  # not the eyes or the tongue
        self.faces = everything.keeping(self._body).faces
        weights = np.zeros((len(self._body), len(self._bones)))
        rows = np.arange(len(weights))[:, None]
        np.add.at(weights, (rows, self._model.vertex_bone_indices.numpy()), self._model.vertex_bone_weights.numpy())
        self._weights = weights[self._body]
        self._turns, self.on_atlas_joints = self._retarget(atlas, places)

    def skin(self, sliders: Mapping[str, float]) -> Floats:
        """(n, 3), with the root of the spine at the origin. Sliders that are not given are the atlas man's."""
        points, heads = self._standing(sliders)
        placed = np.zeros_like(heads)
        for bone, parent in list(enumerate(self._model.bone_parents))[1:]:
            placed[bone] = placed[parent] + self._turns[parent] @ (heads[bone] - heads[parent])
        return self._blend(points, heads, self._turns, placed)

    def _standing(self, sliders: Mapping[str, float]) -> tuple[Floats, Floats]:
        main = {name: sliders.get(name, value) for name, value in ATLAS_MAN.items()}
        local = {name: value for name, value in sliders.items() if name not in main}
        output = self._model(phenotype_kwargs=main, local_changes_kwargs=local)
        points, heads = (output[name][0].numpy() * ANNY_TO_RAS for name in ("rest_vertices", "rest_bone_heads"))
        return points[self._body], heads

    def _blend(self, points: Floats, heads: Floats, maps: Floats, placed: Floats) -> Floats:
        offsets = placed - np.einsum("bij,bj->bi", maps, heads)
        return np.einsum("nij,nj->ni", np.tensordot(self._weights, maps, 1), points) + self._weights @ offsets

    def _retarget(self, atlas: Atlas, places: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        """The (B, 3, 3) turn of each of Anny's bones, and the atlas man's (n, 3) skin stretched onto the joints."""
        points, heads = self._standing({})
        head = {name.removesuffix(".L"): heads[index] for index, name in enumerate(self._bones)}
        shoulder, elbow, wrist, hip, knee, ankle = (
            places[f"{name}_left"] for name in ("humerus", "ulna", "hand", "femur", "tibia", "foot")
        )
        limbs: dict[str, tuple[Floats, Floats, Floats, Floats]] = {}  # turn, turn with stretch, from, to

        def aim(bones: list[str], old: tuple[Floats, Floats], new: tuple[Floats, Floats], start: Floats) -> Floats:
            before, after = old[1] - old[0], new[1] - new[0]
            turn = Rotation.align_vectors([after], [start @ before])[0].as_matrix() @ start
            stretch = np.eye(3) + (length(after) / length(before) - 1) * np.outer(unit(before), unit(before))
            limbs.update(dict.fromkeys(bones, (turn, turn @ stretch, old[0], new[0])))
            return turn

        fingers = _finger_joints(atlas, wrist)
        palm = np.array([head["wrist"], *(head[f"finger{finger}-1"] for finger in range(2, 6))])
        hand_turn = rigid_fit(palm, np.array([wrist, *(chain[1] for chain in fingers[1:])]), np.ones(5))[0]
        aim(["wrist"], (head["wrist"], head["finger3-1"]), (wrist, fingers[2][1]), hand_turn)
        for finger, chain in enumerate(fingers, 1):
            bones = [f"finger{finger}-{link}" for link in (1, 2, 3)]
            on_tip = points[self._weights[:, self._bones.index(f"{bones[2]}.L")] > 0.5]
            old = [*(head[bone] for bone in bones), on_tip[length(on_tip - head[bones[2]]).argmax()]]
            turn = hand_turn
            if finger > 1:
                aim([f"metacarpal{finger - 1}"], (head["wrist"], old[0]), (wrist, chain[1]), turn)
            for bone, before, after in zip(bones, pairwise(old), pairwise(chain[-4:]), strict=True):
                turn = aim([bone], before, after, turn)

        upper, lower = (head["upperarm01"], head["lowerarm01"]), (head["lowerarm01"], head["wrist"])
        hinge = np.cross(upper[1] - upper[0], lower[1] - lower[0])
        arm_turn = Rotation.align_vectors(
            [elbow - shoulder, np.cross(elbow - shoulder, [0, 1, 0])], [upper[1] - upper[0], hinge], [np.inf, 1]
        )[0].as_matrix()
        aim(["upperarm01", "upperarm02"], upper, (shoulder, elbow), arm_turn)
        near = aim(["lowerarm01"], lower, (elbow, wrist), arm_turn)
        far = aim(["lowerarm02"], lower, (elbow, wrist), hand_turn)
        for bone, share in (("lowerarm01", 0.3), ("lowerarm02", 0.75)):  # the forearm shares out the hand's twist
            aim([bone], lower, (elbow, wrist), Rotation.from_matrix([near, far]).mean([1 - share, share]).as_matrix())

        aim(["upperleg01", "upperleg02"], (head["upperleg01"], head["lowerleg01"]), (hip, knee), np.eye(3))
        aim(["lowerleg01", "lowerleg02"], (head["lowerleg01"], head["foot"]), (knee, ankle), np.eye(3))
        toe = end_of(atlas.pieces["phalanges_feet_left"], np.array([0.0, 1.0, 0.0]), 60)
        foot = ["foot", *(name for name in head if name.startswith("toe") and not name.endswith(".R"))]
        aim(foot, (head["foot"], head["toe2-2"]), (ankle, toe), np.eye(3))

        crown, atlas_crown = points[points[:, 2].argmax()], atlas.skin_points[atlas.skin_points[:, 2].argmax()]
        trunk = [np.array([low, high]) * [0, 1, 1] for low, high in ((head["upperleg01"], crown), (hip, atlas_crown))]
        aim(["trunk"], tuple(trunk[0]), tuple(trunk[1]), np.eye(3))

        turns, maps, placed = np.empty((len(heads), 3, 3)), np.empty((len(heads), 3, 3)), np.empty_like(heads)
        for index, name in enumerate(self._bones):
            flip = np.diag(MIRROR) if name.endswith(".R") else np.eye(3)
            turn, stretched, old_start, new_start = limbs.get(name.split(".")[0], limbs["trunk"])
            turns[index], maps[index] = flip @ turn @ flip, flip @ stretched @ flip
            placed[index] = flip @ (stretched @ (flip @ heads[index] - old_start) + new_start)
        return turns, self._blend(points, heads, maps, placed)


def _finger_joints(atlas: Atlas, wrist: Floats) -> list[list[Floats]]:
    """From the thumb on: the base of the metacarpal, each joint, and the fingertip."""

    def ends(bone: Mesh) -> tuple[Floats, Floats]:
        axis = np.linalg.svd(bone.points - bone.points.mean(axis=0), full_matrices=False)[2][0]
        axis *= np.sign(axis @ (bone.points.mean(axis=0) - wrist))
        return end_of(bone, -axis, 5), end_of(bone, axis, 5)

    metacarpals = sorted(map(ends, separate(atlas.pieces["metacarpal_left"])), key=lambda bone: -bone[1][2])
    phalanges = list(map(ends, separate(atlas.pieces["phalanges_hand_left"])))
    fingers = []
    for finger, metacarpal in enumerate(metacarpals):
        chain = list(metacarpal)
        for _ in range(3 if finger else 2):
            chain.append(min(phalanges, key=lambda bone: float(length(bone[0] - chain[-1])))[1])
        chain[-1] = chain[-1] + 7 * unit(chain[-1] - chain[-2])
        fingers.append(chain)
    return fingers


def fitted_to_atlas(skin: Mesh, atlas: Atlas) -> Mesh:
    """Bent stiffly onto the atlas's skin, which its bones are known to fit."""
    targets = np.concatenate([atlas.skin_points, atlas.skin_points * MIRROR])
    normals = np.concatenate([atlas.skin_normals, atlas.skin_normals * MIRROR])
    tree = cKDTree(np.hstack([targets, 15 * normals]))
    laplacian = igl.cotmatrix(skin.points, skin.faces.astype(np.int64))
    areas = sparse.diags_array(skin.point_areas)
    bending = laplacian @ sparse.diags_array(1 / skin.point_areas) @ laplacian
    mesh = skin
    for radius_mm in (70, 45, 28, 18):
        solver = factorised(areas + radius_mm**4 * bending)
        for _ in range(4):
            nearest = tree.query(np.hstack([mesh.points, 15 * mesh.normals]))[1]
            gaps = targets[nearest] - mesh.points
            pulls = dot(gaps, normals[nearest])[:, None] * normals[nearest]
            trusted = (dot(mesh.normals, normals[nearest]) > 0.7) & (length(gaps - pulls) < 12) & (length(gaps) < 40)
            mesh = Mesh(mesh.points + solver.solve(areas @ (pulls * trusted[:, None])), skin.faces)
    return mesh


def evenly_meshed(skin: Mesh, inner: Mapping[str, Mesh], places: Mapping[str, Floats]) -> tuple[Mesh, sparse.csr_array]:
    """The skin without mouth, eye sockets or gaps between toes, and the (n, Anny's n) map onto its vertices."""
    subdivision, faces = igl.loop_matrix(skin.faces.astype(np.int64), len(skin.points))
    smooth = Mesh(subdivision @ skin.points, faces)
    mask = filled([smooth], 2.0, margin_mm=20, symmetric=True)
    neck, ankle = (int(mask.grid.index(places[name])[0]) for name in ("vertebrae_C6", "foot_left"))
    for slab, radius_mm in ((slice(neck, None), 7.0), (slice(0, ankle), 6.0)):
        mask.voxels[slab] |= closed(mask.part([slab, slice(None), slice(None)]), radius_mm).voxels
    for name in ("hand_left", "hand_right", "foot_left", "foot_right"):  # swelling would press the fingers together
        corners = mask.grid.index(inner[name].points)
        box = [
            slice(max(int(low) - 5, 0), int(high) + 5)
            for low, high in zip(corners.min(axis=0), corners.max(axis=0), strict=True)
        ]
        mask.voxels[tuple(box)] |= dilated(voxelised(inner[name], mask.part(box).grid), 5.0).voxels
    mesh = remeshed(surface_of(mask, symmetric=True), FINE_EDGE_MM)
    mesh = remeshed(mesh, EDGE_MM, ~finely_meshed(mesh, places))
    return mesh, interpolation(mesh.points, smooth) @ subdivision


def finely_meshed(skin: Mesh, places: Mapping[str, Floats]) -> np.ndarray:
    """(m,) the faces of the head and the hands."""
    x, _, z = skin.points[skin.faces[:, 0]].T
    return (z > places["vertebrae_C4"][2]) | (np.abs(x) > np.abs(places["hand_left"][0]) - 20)


def interpolation(points: Floats, mesh: Mesh) -> sparse.csr_array:
    """(n, the mesh's n): carries values from a mesh's vertices to the places closest to these points."""
    _, faces, closest = igl.point_mesh_squared_distance(points, mesh.points, mesh.faces.astype(np.int64))
    corners = mesh.faces[faces]
    shares = igl.barycentric_coordinates(closest, *(mesh.points[corner] for corner in corners.T))
    rows = np.arange(0, corners.size + 1, 3)
    return sparse.csr_array((shares.ravel(), corners.ravel(), rows), (len(points), len(mesh.points)))


def around(skin: Mesh, structures: Mapping[str, Mesh]) -> Mesh:
    """The skin, swollen smoothly wherever it leaves too little flesh over a structure."""
    inner = joined(list(structures.values())).points
    flesh_mm = np.concatenate(
        [np.full(len(m.points), 0.0 if n.startswith("hand") else THINNEST_MM) for n, m in structures.items()]
    )
    average = neighbour_mean(skin.half_edges, len(skin.points))
    for _ in range(7):
        heights, closest = signed_distances(inner, skin)
        lacking = heights + flesh_mm
        thin = lacking > 0.2
        if not thin.any():
            break
        needed = np.zeros(len(skin.points))
        np.maximum.at(needed, cKDTree(skin.points).query(closest[thin])[1], lacking[thin])
        swelling, normals = needed, skin.normals
        for _ in range(6):
            swelling, normals = np.maximum(average @ swelling, needed), average @ normals
        skin = Mesh(skin.points + 0.7 * (average @ swelling)[:, None] * unit(normals), skin.faces)
    return Mesh(uncreased(skin), skin.faces)
