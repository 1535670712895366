"""The ways that people lie in a scanner, as joint rotations from the template's rest pose."""

import numpy as np
from scipy.spatial.transform import Rotation

from bosslib.geometry.transforms import MIRROR
from bosslib.model.skeleton import Pose, Skeleton

Angles = dict[str, tuple[float, float, float]]
"""For joints of the left side: degrees of flexion, abduction and outward twist."""

ARMS: dict[str, Angles] = {
    "down": {"clavicula": (3, 5, -5), "humerus": (0, -24, -20), "ulna": (8, 0, 0), "radius": (0, 0, -60)},
    "up": {
        "clavicula": (-6, 14, 0),
        "scapula": (13, 11, -9),
        "humerus": (34, 78, 48),
        "ulna": (55, 0, 0),
        "radius": (0, 0, -60),
    },
}
LEGS: dict[str, Angles] = {
    "straight": {"femur": (0, -3, 0)},
    "bent": {"femur": (45, 0, 0), "tibia": (-75, 0, 0)},
    "spread": {"femur": (15, 25, 30), "tibia": (-30, 0, 0)},
}


def with_angles(skeleton: Skeleton, pose: Pose, angles: Angles, sides: tuple[str, ...] = ("left", "right")) -> Pose:
    """The pose with these joints set. A joint is twisted about its long axis first, then swung."""
    rotations = pose.rotations.copy()
    for name, degrees in angles.items():
        paired = name not in skeleton.names
        joint = skeleton.index(f"{name}_left" if paired else name)
        flexion, abduction, twist = (skeleton.axes[joint] * np.radians(degrees)).T
        vector = (Rotation.from_rotvec(flexion + abduction) * Rotation.from_rotvec(twist)).as_rotvec()
        if "left" in sides or not paired:
            rotations[joint] = vector
        if "right" in sides and paired:
            rotations[skeleton.index(f"{name}_right")] = -MIRROR * vector
    return Pose(rotations, pose.translation)


def posture(skeleton: Skeleton, arms: str = "down", legs: str = "straight") -> Pose:
    """Supine, with the long axis along z."""
    return with_angles(skeleton, skeleton.rest_pose(), ARMS[arms] | LEGS[legs])
