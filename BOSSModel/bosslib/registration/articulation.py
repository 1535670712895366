"""The model with every freedom of the articulated fit, and its derivatives.

The parameters are, in order: each joint's turn, shift and scale (3J each), then the shape (K and the local rest).
The root's shift is the body's translation.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

from bosslib.geometry.arrays import Bools, Floats, Ints, dot, unit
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
        self._joint_modes = (joint_basis @ modes).reshape(len(self._mean_joints), 3, -1)  # (J, 3, K)
        self._space, self._basis, self._joint_basis = space, basis, joint_basis
        self._local = sparse.csr_array(sparse.kron(basis, sparse.eye_array(3), "csr") @ space.local_matrix)  # (3n, L)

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
        row, joint = _row_numbers(moving), moving.indices
        carried = dot(motion.rotations[joint], placed.rest_points[rows[row], None]) + motion.offsets[joint]
        twists = np.hstack([np.cross(carried, directions[row]), directions[row]])
        row, joint = _row_numbers(growing), growing.indices
        from_joint = placed.rest_points[rows[row]] - motion.rest_joints[joint]
        stretches = np.einsum("nda,nd->na", axes[joint], at_rest[row]) * np.einsum(
            "nda,nd->na", axes[joint], from_joint
        )
        places = np.arange(3 * len(rows) + 1, step=3)
        along = sparse.csr_array(
            (at_rest.ravel(), (3 * rows[:, None] + np.arange(3)).ravel(), places), (len(rows), self._local.shape[0])
        )
        segments, own = (
            sparse.hstack([_blocks(moving, twists), _blocks(growing, stretches)], "csr"),
            along @ self._local,
        )
        shape = np.einsum("nd,ndk->nk", at_rest.astype(np.float32), self._modes[rows]).astype(float)

        mixed = segments.T @ shape
        products = np.block([[(segments.T @ segments).toarray(), mixed], [mixed.T, shape.T @ shape]])
        felt, chain = products.diagonal() > 0, self._chain(motion)
        chain, own = chain[np.ix_(felt, free[: chain.shape[1]])], own[:, np.flatnonzero(free[chain.shape[1] :])]
        # Local modes hardly move the joints, so they need no chain.
        across = np.hstack([(own.T @ segments).toarray(), own.T @ shape])[:, felt] @ chain
        products = np.block(
            [[chain.T @ products[np.ix_(felt, felt)] @ chain, across.T], [across, (own.T @ own).toarray()]]
        )
        return products, np.concatenate(
            [np.concatenate([segments.T @ gaps, shape.T @ gaps])[felt] @ chain, own.T @ gaps]
        )

    def _chain(self, motion: Motion) -> Floats:
        """From the parameters to each segment's twist about the origin (6J), its scale (3J), and the shape (K)."""
        skeleton, joints, count = self.skeleton, len(motion.joints), self._modes.shape[2]
        parents, lineage = skeleton.of_parents(motion.rotations), skeleton.lineage.astype(float)
        twists = np.zeros((joints, 6, 3, joints, 3))  # segment, twist, kind of parameter, joint, axis
        turning = np.concatenate([parents, np.cross(motion.joints[:, :, None], parents, axis=1)], axis=1)
        twists[:, :, 0] = np.einsum("sj,jta->stja", lineage, turning)
        twists[:, 3:, 1] = np.einsum("sj,jta->stja", lineage, parents)
        carried = np.zeros((joints, 3, joints, 3))  # a segment that grows carries its children outwards
        children, above = np.arange(1, joints), skeleton.parents[1:]
        reach = np.einsum("jda,jd->ja", skeleton.axes[above], skeleton.arms(motion.rest_joints)[1:])
        carried[children, :, above] = parents[1:] @ skeleton.axes[above] * reach[:, None]
        twists[:, 3:, 2] = np.tensordot(lineage, carried, 1)
        by_shape = np.zeros((joints, 6, count))
        by_shape[:, 3:] = np.tensordot(lineage, (parents - motion.rotations) @ self._joint_modes, 1)

        own = 3 * joints + count
        return np.block(
            [
                [twists.reshape(6 * joints, -1), by_shape.reshape(6 * joints, -1)],
                [np.zeros((own, 6 * joints)), np.eye(own)],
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
