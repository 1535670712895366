"""What the articulated fit believes before it sees the scan (the priors of Eq. 6 and 9)."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation

from bosslib.anatomy.structures import SIDES, mirrored_name
from bosslib.geometry.arrays import Floats, dot
from bosslib.model.skeleton import Pose, Skeleton
from bosslib.registration.articulation import Articulation

SHIFTS_MM = {"vertebrae_*": 1.5, "rib_*": 2.0, "sternum": 8.0, "scapula_*": 6.0, "clavicula_*": 4.0, "*": 2.5}
SCALE = 0.06
TILT_DEGREES = {"vertebrae_T10": 6.0, "tibia_left": 8.0, "tibia_right": 8.0}  # against the table
SUPINE_DEGREES = {
    ("pelvis", "vertebrae_T1"): 9.0,
    ("pelvis", "skull"): 14.0,
    **{("vertebrae_T8", f"{bone}_{side}"): 10.0 for bone in ("femur", "tibia") for side in SIDES},
}
"""How far the whole stretch between two joints bends, in someone who lies on a table."""


@dataclass(frozen=True, eq=False)
class Prior:
    skeleton: Skeleton
    posture: Pose  # the pose that the joints tend to
    shifts: Floats  # (J, 3) mm, zero but around an extra or missing vertebra
    shape: Floats  # (K,) the expected shape, which carries what is known of sex, height and weight
    shape_precision: Floats  # (K, K)
    table: Floats | None = None  # (3,) RAS, along the table towards the head, where the scan tells

    def normal_equations(self, articulation: Articulation) -> tuple[Floats, Floats]:
        """The prior's precision, and its pull, for all parameters but the local components."""
        turns = Rotation.from_rotvec(self.posture.rotations) * Rotation.from_rotvec(articulation.pose.rotations).inv()
        shifts = self.shifts - articulation.shifts
        # Heavy tails, so that one joint can take up a whole extra or missing vertebra.
        shift_precision = 1 / (self._spreads_mm**2 + dot(shifts, shifts) / 6 + dot(self.shifts, self.shifts) / 16)
        shift_precision[0] = 0
        precision, own = self._constant_precision.copy(), shifts.size + np.arange(shifts.size)
        precision[own, own] = shift_precision.repeat(3)
        offsets = turns.as_rotvec(), shifts, -articulation.scales, self.shape - articulation.shape[: len(self.shape)]
        pull = precision @ np.concatenate([offset.ravel() for offset in offsets])
        if self.table is not None:
            world, usual = self.skeleton.world_rotations(articulation.pose), self._usual_rotations
            turns_only = slice(articulation.shifts.size)
            for name, degrees in TILT_DEGREES.items():
                joint = self.skeleton.index(name)
                turning = self.skeleton.of_parents(world) * self.skeleton.lineage[joint, :, None, None]
                tilting = (np.eye(3) - np.outer(self.table, self.table)) @ np.hstack([*turning]) / np.radians(degrees)
                precision[turns_only, turns_only] += tilting.T @ tilting
                pull[turns_only] += (
                    tilting.T @ np.cross(world[joint] @ usual[joint, 2], self.table) / np.radians(degrees)
                )
        return precision, pull

    @cached_property
    def _constant_precision(self) -> Floats:
        """Of all but the shifts."""
        shifts = np.zeros_like(self._pose_precision)
        return block_diag(self._pose_precision, shifts, self._scale_precision, self.shape_precision)

    @cached_property
    def _usual_rotations(self) -> Floats:
        return self.skeleton.world_rotations(self.posture)

    @cached_property
    def _spreads_mm(self) -> Floats:
        return np.array([next(mm for p, mm in SHIFTS_MM.items() if fnmatchcase(n, p)) for n in self.skeleton.names])

    @cached_property
    def _kinship(self) -> Floats:
        """(J, J) correlation: neighbours along the spine, or along one side's ribs, are alike."""
        names, number = self.skeleton.names, np.arange(len(self.skeleton.names))
        kinds = np.array([name.rsplit("_", 1)[0] if name.startswith(("rib", "vert")) else name for name in names])
        near = np.exp(-((number[:, None] - number) ** 2) / 18) * (kinds[:, None] == kinds)
        return 0.3 * np.eye(len(names)) + 0.7 * near

    @cached_property
    def _pose_precision(self) -> Floats:
        skeleton = self.skeleton
        axes = Rotation.from_rotvec(self.posture.rotations).as_matrix() @ skeleton.axes
        whitening = block_diag(*(axes / skeleton.ranges[:, None]))
        precision = whitening @ np.kron(np.linalg.inv(self._kinship), np.eye(3)) @ whitening.T
        precision[:3, :3] = 0  # the body may lie any way round
        for (start, end), degrees in SUPINE_DEGREES.items():
            stretch = 1.0 * skeleton.lineage[skeleton.index(end)] - skeleton.lineage[skeleton.index(start)]
            precision += np.kron(np.outer(stretch, stretch), np.diag([1.0, 0.5, 0])) / np.radians(degrees) ** 2
        return precision

    @cached_property
    def _scale_precision(self) -> Floats:
        names = self.skeleton.names
        twins = [names.index(mirrored_name(name)) for name in names]
        both_sides = np.maximum(self._kinship, 0.85 * self._kinship[twins])
        return np.kron(np.linalg.inv(both_sides), np.linalg.inv(0.6 * np.eye(3) + 0.4)) / SCALE**2
