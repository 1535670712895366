"""The ways that people lie in a scanner, as joint rotations from the template's rest pose."""

import numpy as np
from scipy.spatial.transform import Rotation

from bosslib.errors import InputError
from bosslib.geometry.transforms import MIRROR
from bosslib.model.shape_space import AVERAGE_BULK_MM
from bosslib.model.skeleton import Pose, Skeleton

Angles = dict[str, tuple[float, float, float]]
"""For joints of the left side: degrees of flexion, abduction and outward twist."""

ARMS: dict[str, Angles] = {
    "down": {"clavicula": (3, 5, -5), "humerus": (0, -24, -20), "ulna": (8, 0, 0), "radius": (0, 0, -60)},
    "up": {
        "clavicula": (-6, 14, 0),
        "scapula": (13, 11, -9),
        "humerus": (34, 78, 48),
        "ulna": (36, 0, 0),
        "radius": (0, 0, -60),
    },
}
LEGS: dict[str, Angles] = {
    "straight": {"femur": (0, -3, 0)},
    "bent": {"femur": (45, 0, 0), "tibia": (-75, 0, 0)},
    "spread": {"femur": (15, 25, 30), "tibia": (-30, 0, 0)},
}
POSTURES = {"arms_down": "down", "arms_up": "up"}
"""Those that users choose from, each with its key of ARMS."""
ROOM_DEGREES_PER_MM = {"humerus": 0.35, "femur": 0.04}  # of abduction, for the bulk beyond a slim body's
SLIM_BULK_MM = AVERAGE_BULK_MM - 10


def with_angles(skeleton: Skeleton, pose: Pose, angles: Angles, sides: tuple[str, ...] = ("left", "right")) -> Pose:
    """The pose with these joints set. A joint is twisted about its long axis first, then swung."""
    if not angles:  # scipy 1.13 has no empty rotations
        return pose
    rotations = pose.rotations.copy()
    joints = [skeleton.index(name if name in skeleton.names else f"{name}_left") for name in angles]
    flexion, abduction, twist = np.einsum(
        "jda,ja->ajd", skeleton.axes[joints], np.radians([*angles.values()]).reshape(-1, 3), order="C"
    )
    vectors = (Rotation.from_rotvec(flexion + abduction) * Rotation.from_rotvec(twist)).as_rotvec()
    for name, joint, vector in zip(angles, joints, vectors, strict=True):
        paired = name not in skeleton.names
        if "left" in sides or not paired:
            rotations[joint] = vector
        if "right" in sides and paired:
            rotations[skeleton.index(f"{name}_right")] = -MIRROR * vector
    return Pose(rotations, pose.translation)


def posture(skeleton: Skeleton, arms: str = "down", legs: str = "straight") -> Pose:
    """Supine, with the long axis along z."""
    return with_angles(skeleton, skeleton.rest_pose(), ARMS[arms] | LEGS[legs])


def named_posture(skeleton: Skeleton, name: str, bulk_mm: float = AVERAGE_BULK_MM) -> Pose:
    """One of `POSTURES`, with the limbs as far out as a body of this bulk (see `bulk_mm`) needs."""
    name = name.lower().replace("-", "_")
    if name not in POSTURES:
        raise InputError(f"There is no posture {name!r}. Choose {' or '.join(POSTURES)}.")
    angles = ARMS[POSTURES[name]] | LEGS["straight"]
    for joint, degrees in ROOM_DEGREES_PER_MM.items():
        flexion, abduction, twist = angles[joint]
        if abduction < 0:
            angles[joint] = flexion, abduction + degrees * max(0.0, bulk_mm - SLIM_BULK_MM), twist
    return with_angles(skeleton, skeleton.rest_pose(), angles)
