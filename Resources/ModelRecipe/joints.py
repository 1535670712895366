"""The kinematic tree: where each joint lies among the bones, and how far it moves in people lying down."""

from collections.abc import Mapping

import numpy as np

from bosslib.anatomy.structures import VERTEBRAE, mirrored_name
from bosslib.geometry.arrays import Floats, length, sphere_centre, unit
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.transforms import MIRROR
from bosslib.model.skeleton import Skeleton

UP = np.array([0.0, 0.0, 1.0])
SPINE_RANGES = {"C": (6, 3, 4), "T": (2.5, 2, 2), "L": (4, 2.5, 2)}  # degrees of flexion, side bending and twist
# The parent, the joint that its long axis points to, and degrees of flexion, abduction and twist.
LIMB_JOINTS: dict[str, tuple[str, str, tuple[int, int, int]]] = {
    "clavicula": ("sternum", "", (10, 10, 10)),
    "scapula": ("clavicula_left", "", (10, 10, 10)),
    "humerus": ("scapula_left", "ulna", (20, 20, 25)),
    "ulna": ("humerus_left", "hand", (30, 3, 2)),
    "radius": ("ulna_left", "hand", (1, 1, 35)),
    "hand": ("radius_left", "hand", (20, 10, 2)),
    "femur": ("pelvis", "tibia", (12, 8, 15)),
    "tibia": ("femur_left", "foot", (20, 3, 5)),
    "foot": ("tibia_left", "", (20, 8, 8)),
}


def end_of(mesh: Mesh, direction: Floats, depth_mm: float) -> Floats:
    """(3,) the centre of the last stretch of a bone in a direction."""
    reach = mesh.points @ unit(direction)
    return np.average(mesh.points, axis=0, weights=mesh.point_areas * (reach > reach.max() - depth_mm))


def ball_centre(bone: Mesh) -> Floats:
    """(3,) the centre of the sphere that fits the head of a left humerus or femur."""
    reach = bone.points @ unit(np.array([1.0, 0.0, 1.0]))
    return sphere_centre(bone.points[reach > reach.max() - 22])


def body_centre(vertebra: Mesh) -> Floats:
    """(3,) the centre of a vertebra's body."""
    return end_of(vertebra, np.array([0.0, 1.0, 0.0]), 0.38 * float(np.ptp(vertebra.points[:, 1]))) * [0, 1, 1]


def joint_places(bones: Mapping[str, Mesh]) -> dict[str, Floats]:
    """(3,) RAS mm for every joint, from the left and midline bones of a body in the rest pose."""
    centres = [body_centre(bones[name]) for name in VERTEBRAE] + [
        end_of(bones["sacrum"], np.array([0.0, 1.0, 1.0]), 25)
    ]
    places = {name: (centres[i] + centres[i + 1]) / 2 * [0, 1, 1] for i, name in enumerate(VERTEBRAE)}
    places["skull"] = end_of(bones["vertebrae_C1"], UP, 8) * [0, 1, 1]
    places["sternum"] = end_of(bones["sternum"], UP, 50) * [0, 1, 1]

    inwards = np.array([1.0, 0.0, 0.0])
    shoulder, hip = ball_centre(bones["humerus_left"]), ball_centre(bones["femur_left"])
    along_arm = bones["hand_left"].points.mean(axis=0) - shoulder
    left = {
        "clavicula_left": end_of(bones["clavicula_left"], inwards, 10),
        "scapula_left": end_of(bones["clavicula_left"], -inwards, 10),
        "humerus_left": shoulder,
        "ulna_left": end_of(bones["humerus_left"], along_arm, 26),
        "radius_left": end_of(bones["radius_left"], -along_arm, 10),
        "hand_left": end_of(bones["hand_left"], -along_arm, 18),
        "femur_left": hip,
        "tibia_left": end_of(bones["femur_left"], -UP, 48),
        "foot_left": end_of(bones["tibia_left"], -UP, 22) - 16 * UP,
    }
    for level in range(1, 13):
        rib = bones[f"rib_left_{level}"].points
        left[f"rib_left_{level}"] = rib[np.argsort(length(rib - centres[6 + level]))[:20]].mean(axis=0)
    places["pelvis"] = hip * [0, 1, 1]
    return places | left | {mirrored_name(name): place * MIRROR for name, place in left.items()}


def skeleton_of(places: Mapping[str, Floats]) -> Skeleton:
    rows: dict[str, tuple[str, Floats, tuple[float, ...]]] = {"pelvis": ("", np.eye(3), (180, 180, 180))}
    below = "pelvis"
    for name in reversed(VERTEBRAE):
        rows[name] = below, np.eye(3), SPINE_RANGES[name[10]]
        below = name
    rows["vertebrae_L5"] = "pelvis", np.eye(3), (7, 3, 2)
    rows["vertebrae_C1"] = "vertebrae_C2", np.eye(3), (6, 3, 15)
    rows["skull"] = "vertebrae_C1", np.eye(3), (10, 4, 4)
    rows["sternum"] = "vertebrae_T4", np.eye(3), (6, 3, 3)

    left = {f"rib_left_{level}": (f"vertebrae_T{level}", np.eye(3), (6, 6, 4)) for level in range(1, 13)}
    for name, (parent, towards, degrees) in LIMB_JOINTS.items():
        start = places["ulna_left" if name == "hand" else f"{name}_left"]
        along = unit(places[f"{towards}_left"] - start) if towards else -UP
        abduction = unit(np.array([0.0, 1.0, 0.0]) - along[1] * along)
        flexion = UP * -1 if name == "clavicula" else np.cross(along, abduction)
        twist = np.array([1.0, 0.0, 0.0]) if name == "clavicula" else -along
        left[f"{name}_left"] = parent, np.column_stack([flexion, abduction, twist]), degrees
    rows |= left
    for name, (parent, axes, degrees) in left.items():
        rows[mirrored_name(name)] = mirrored_name(parent), -MIRROR[:, None] * axes, degrees

    names = tuple(rows)
    parents, all_axes, ranges = zip(*rows.values(), strict=True)
    indices = np.array([names.index(parent) if parent else -1 for parent in parents])
    return Skeleton(names, indices, np.array(all_axes), np.radians(ranges))
