"""The kinematic tree that moves skin, bones and organs alike. Its forward motion takes numpy or torch arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bosslib.geometry.arrays import Bools, Floats, Ints, dot, library_of


def rotation_matrices(vectors: Floats) -> Floats:
    """(..., 3, 3) from (..., 3) rotation vectors, by Rodrigues' formula; smooth at zero, for the sake of gradients."""
    library = library_of(vectors)
    angles = library.sqrt(dot(vectors, vectors) + 1e-24)
    cosines, sines, versines = (
        library.cos(angles),
        library.sin(angles) / angles,
        2 * (library.sin(angles / 2) / angles) ** 2,
    )
    x, y, z = (sines * vectors[..., axis] for axis in range(3))
    rows = library.stack([cosines, -z, y, z, cosines, -x, -y, x, cosines], -1).reshape(*angles.shape, 3, 3)
    return rows + versines[..., None, None] * vectors[..., :, None] * vectors[..., None, :]


@dataclass(frozen=True, eq=False)
class Pose:
    rotations: Floats  # (J, 3) rotation vectors in radians: each joint against its parent, about the rest pose's axes
    translation: Floats  # (3,) mm that the root joint has moved


@dataclass(frozen=True, eq=False)
class Motion:
    """How each segment has moved from the rest pose: `x -> rotations @ (x - rest_joints) + joints`."""

    rotations: Floats  # (J, 3, 3)
    rest_joints: Floats  # (J, 3) mm
    joints: Floats  # (J, 3) RAS mm

    @property
    def offsets(self) -> Floats:
        """(J, 3) mm: where each segment's motion takes the origin."""
        return self.joints - dot(self.rotations, self.rest_joints[:, None])


@dataclass(frozen=True, eq=False)
class Skeleton:
    names: tuple[str, ...]  # (J,), parents before their children; the root is first
    parents: Ints  # (J,), -1 for the root
    axes: Floats  # (J, 3, 3): each joint's flexion, abduction and long axis as columns, in the rest pose
    ranges: Floats  # (J, 3) radians: standard deviation about those axes among people lying down

    def index(self, name: str) -> int:
        return self.names.index(name)

    @cached_property
    def lineage(self) -> Bools:
        """(J, J): whether the column's joint is the row's or one of its ancestors."""
        lineage = np.eye(len(self.names), dtype=bool)
        for joint, parent in enumerate(self.parents[1:], 1):
            lineage[joint] |= lineage[parent]
        return lineage

    def below(self, *names: str) -> Bools:
        """(J,) these joints and all that hang from them."""
        return self.lineage @ np.isin(self.names, names)

    @cached_property
    def is_shape(self) -> Bools:
        """(J,) the ribs and the sternum. Registration turns them, but how they lie is a matter of shape."""
        return np.array([name.startswith(("rib_", "sternum")) for name in self.names])

    def rest_pose(self) -> Pose:
        return Pose(np.zeros((len(self.names), 3)), np.zeros(3))

    def world_rotations(self, pose: Pose) -> Floats:
        """(J, 3, 3) the rotation of each segment from the rest pose."""
        rotations = list(rotation_matrices(pose.rotations))
        for joint, parent in enumerate(self.parents[1:], 1):
            rotations[joint] = rotations[parent] @ rotations[joint]
        return library_of(pose.rotations).stack(rotations)

    def of_parents(self, rotations: Floats) -> Floats:
        """(J, 3, 3) the rotation of each joint's parent; the root's parent is at rest."""
        return np.concatenate([np.eye(3)[None], rotations[self.parents[1:]]])

    def arms(self, joints: Floats) -> Floats:
        """(J, ...) from each joint's parent to the joint; the root's arm starts at the origin."""
        return np.concatenate([joints[:1], joints[1:] - joints[self.parents[1:]]])

    def motion(self, rest_joints: Floats, pose: Pose, shifts: Floats | None = None) -> Motion:
        """Forward kinematics. The (J, 3) shifts move joints within their parents' frames, in mm."""
        rotations, parents = self.world_rotations(pose), self.parents[1:].tolist()
        arms = (rest_joints if shifts is None else rest_joints + shifts)[1:] - rest_joints[parents]
        joints = [rest_joints[0] + pose.translation]
        for parent, arm in zip(parents, dot(rotations[parents], arms[:, None]), strict=True):
            joints.append(joints[parent] + arm)
        return Motion(rotations, rest_joints, library_of(arms).stack(joints))
