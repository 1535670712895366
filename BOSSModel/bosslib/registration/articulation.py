"""The model with every freedom of the articulated fit, and its derivatives.

The parameters are, in order: each joint's turn, shift and scale (3J each), then the shape (K and the local rest).
The root's shift is the body's translation.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

from bosslib.geometry.arrays import Bools, Floats, Ints, cross, dot, unit
from bosslib.model.body_model import BodyModel
from bosslib.model.skeleton import Motion, Pose, Skeleton
from bosslib.model.skinning import Skinning, skinning
from bosslib.model.template import Template


@dataclass(frozen=True, eq=False)
class Articulation:
    pose: Pose
    shape: Floats  # (K,)
    shifts: Floats  # (J, 3) mm, each joint within its parent's frame
    scales: Floats  # (J, 3) each segment's growth along its joint's axes; 0.1 is 10% larger

    @classmethod
    def of(cls, pose: Pose, shape: Floats) -> Articulation:
        return cls(pose, shape, np.zeros_like(pose.rotations), np.zeros_like(pose.rotations))

    def stepped(self, step: Floats) -> Articulation:
        turns, shifts, scales = step[: -len(self.shape)].reshape(3, -1, 3)
        rotations = (Rotation.from_rotvec(turns) * Rotation.from_rotvec(self.pose.rotations)).as_rotvec()
        pose = Pose(rotations, self.pose.translation + shifts[0])
        shifts = np.vstack([np.zeros(3), shifts[1:]])
        return Articulation(pose, self.shape + step[-len(self.shape) :], self.shifts + shifts, self.scales + scales)


@dataclass(frozen=True, eq=False)
class Placed:
    """Some of the model's vertices under one articulation."""

    points: Floats  # (n, 3) RAS mm
    rest_points: Floats  # (n, 3) mm, shaped but not scaled
    skinning: Skinning
    motion: Motion


def place_all(model: BodyModel, articulation: Articulation) -> Placed:
    template = model.template
    rest = model.rest_vertices(articulation.shape, articulation.pose)
    weights = template.skin_weights, _scale_weights(template)
    return _place(template.skeleton, *weights, rest, template.joint_regressor @ rest, articulation)


class SampledModel:
    """The model at a few of its vertices, where it is quick to pose and to differentiate."""

    def __init__(self, model: BodyModel, vertices: Ints) -> None:
        template, space = model.template, model.space
        self.skeleton, self.vertices = template.skeleton, vertices
        self._weights, self._scale_weights = template.skin_weights[vertices], _scale_weights(template)[vertices]
        self._normals = template.mesh.normals[vertices]
        basis, joint_basis = template.basis.matrix[vertices], template.joint_regressor @ template.basis.matrix
        self._mean = template.mesh.points[vertices] + basis @ space.mean
        self._mean_joints = template.joint_regressor @ template.mesh.points + joint_basis @ space.mean
        modes = np.ascontiguousarray(space.modes.transpose(1, 2, 0)).reshape(len(space.mean), -1)
        self._modes = (basis.astype(np.float32) @ modes).reshape(len(vertices), 3, -1)  # (n, 3, K)
        self._joint_modes = (joint_basis.astype(np.float32) @ modes).reshape(len(self._mean_joints), 3, -1)  # (J, 3, K)
        self._space, self._basis, self._joint_basis = space, basis, joint_basis
        self.most_local_modes = max(len(own.modes) for own in space.local)  # of one structure

    @cached_property
    def _local(self) -> sparse.csr_array:
        """(3n, L) the local modes."""
        return sparse.csr_array(sparse.kron(self._basis, sparse.eye_array(3), "csr") @ self._space.local_matrix)

    def place(self, articulation: Articulation) -> Placed:
        whole, local = np.split(articulation.shape, [self._modes.shape[2]])
        rest = self._mean + (self._modes.reshape(-1, len(whole)) @ whole.astype(np.float32)).reshape(-1, 3)
        joints = self._mean_joints + self._joint_modes @ whole
        if len(local) or self._space.correctives.nnz:
            further = (self._space.local_matrix @ local).reshape(-1, 3) + self._space.correction(
                articulation.pose.rotations
            )
            rest, joints = rest + self._basis @ further, joints + self._joint_basis @ further
        return _place(self.skeleton, self._weights, self._scale_weights, rest, joints, articulation)

    def normals(self, placed: Placed) -> Floats:
        """(n, 3): the template's, turned with the body."""
        return unit(placed.skinning.turn(self._normals))

    def normal_equations(
        self, placed: Placed, rows: Ints, directions: Floats, gaps: Floats, free: Bools
    ) -> tuple[Floats, Floats]:
        """JᵀJ and Jᵀr of the free parameters, to move (m,) rows by (m,) gaps along (m, 3) weighted directions.

        A point depends on few segments but on many joints. So the products are taken segment by segment,
        where they are sparse, and only then carried up the tree.
        """
        motion, axes = placed.motion, self.skeleton.axes
        at_rest = np.einsum("nab,na->nb", placed.skinning.linear[rows], directions)
        moving, growing = self._weights[rows], self._scale_weights[rows]
        if not free[2 * motion.joints.size : 3 * motion.joints.size].any():
            growing = sparse.csr_array(growing.shape)
        row, joint = _row_numbers(moving), moving.indices
        carried = dot(motion.rotations[joint], placed.rest_points[rows[row], None]) + motion.offsets[joint]
        twists = np.hstack([cross(carried, directions[row]), directions[row]])
        row, joint = _row_numbers(growing), growing.indices
        from_joint = placed.rest_points[rows[row]] - motion.rest_joints[joint]
        stretches = np.einsum("nda,nd->na", axes[joint], at_rest[row]) * np.einsum(
            "nda,nd->na", axes[joint], from_joint
        )
        segments = sparse.hstack([_blocks(moving, twists), _blocks(growing, stretches)], "csr")
        shape = (at_rest.astype(np.float32)[:, None] @ self._modes[rows])[:, 0].astype(float)
        transposed = segments.T.tocsr()
        mixed, count = transposed @ shape, segments.shape[1] + shape.shape[1]
        products = np.block([[(transposed @ segments).toarray(), mixed], [mixed.T, shape.T @ shape]])

        def chained(values: Floats) -> Floats:
            return self._chained(motion, values)[free[:count]]

        system = chained(chained(products).T)
        pull = chained(np.concatenate([transposed @ gaps, gaps @ shape])[:, None])[:, 0]
        if not free[count:].any():
            return system, pull
        places = np.arange(3 * len(rows) + 1, step=3)
        along = sparse.csr_array(
            (at_rest.ravel(), (3 * rows[:, None] + np.arange(3)).ravel(), places), (len(rows), self._local.shape[0])
        )
        own = (along @ self._local)[:, np.flatnonzero(free[count:])]
        # Local modes hardly move the joints, so they need no chain.
        across = chained(np.vstack([(transposed @ own).toarray(), shape.T @ own]))
        return np.block([[system, across], [across.T, (own.T @ own).toarray()]]), np.concatenate([pull, gaps @ own])

    def _chained(self, motion: Motion, values: Floats) -> Floats:
        """The chain rule: from a row for each segment's twist about the origin (6J), its scale (3J) and the shape (K),
        to a row for each parameter. A joint moves all the segments below it, so it takes the sum of their rows.
        """
        skeleton, joints, width = self.skeleton, len(motion.joints), values.shape[1]
        twists, scales, shape = np.split(values, [6 * joints, 9 * joints])
        below = (skeleton.lineage.T.astype(float) @ twists.reshape(joints, -1)).reshape(joints, 6, width)
        parents, forces = skeleton.of_parents(motion.rotations), below[:, 3:]
        turning = np.concatenate([parents, np.cross(motion.joints[:, :, None], parents, axis=1)], axis=1)
        turns, shifts = turning.swapaxes(1, 2) @ below, parents.swapaxes(1, 2) @ forces
        # A segment that grows carries its children outwards.
        above = skeleton.parents[1:]
        reach = np.einsum("jda,jd->ja", skeleton.axes[above], skeleton.arms(motion.rest_joints)[1:])
        outwards = (skeleton.axes[above] * reach[:, None]).swapaxes(1, 2) @ shifts[1:]
        carried = np.eye(joints)[:, above] @ outwards.reshape(joints - 1, -1)
        by_shape = ((parents - motion.rotations) @ self._joint_modes).reshape(3 * joints, -1)
        return np.vstack(
            [
                turns.reshape(-1, width),
                shifts.reshape(-1, width),
                scales + carried.reshape(-1, width),
                shape + by_shape.T @ forces.reshape(-1, width),
            ]
        )


def _place(
    skeleton: Skeleton,
    weights: sparse.csr_array,
    scale_weights: sparse.csr_array,
    rest: Floats,
    joints: Floats,
    articulation: Articulation,
) -> Placed:
    growth = skeleton.axes * articulation.scales[:, None] @ skeleton.axes.swapaxes(1, 2)  # (J, 3, 3)
    grown = rest - scale_weights @ dot(growth, joints[:, None])
    grown += dot((scale_weights @ growth.reshape(-1, 9)).reshape(-1, 3, 3), rest[:, None])
    carried = dot(growth[skeleton.parents], skeleton.arms(joints)[:, None])
    carried[0] = 0
    motion = skeleton.motion(joints, articulation.pose, articulation.shifts + carried)
    blended = skinning(weights, motion)
    return Placed(blended.pose(grown), rest, blended, motion)


def _scale_weights(template: Template) -> sparse.csr_array:
    """(V, J). Flesh grows with a limb, but a large vertebra does not make a large waist."""
    weights = template.skin_weights.copy()
    in_limb = template.skeleton.below("humerus_left", "humerus_right", "femur_left", "femur_right")
    rigid = template.layer("bone") & ~template.within("costal_cartilages")
    weights.data *= in_limb[weights.indices] | rigid[_row_numbers(weights)]
    weights.eliminate_zeros()
    return weights


def _row_numbers(matrix: sparse.csr_array) -> Ints:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def _blocks(weights: sparse.csr_array, values: Floats) -> sparse.csr_array:
    """(m, J * width): each stored weight times its row of the (stored, width) values."""
    blocks = (weights.data[:, None] * values)[:, None]
    shape = weights.shape[0], weights.shape[1] * values.shape[1]
    return sparse.bsr_array((blocks, weights.indices, weights.indptr), shape).tocsr()
