"""The articulated fit (Eq. 6 and 9), by Gauss-Newton on a few thousand points."""

from dataclasses import replace
from enum import Enum, auto
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import SIDES, STRUCTURES
from bosslib.geometry.arrays import Bools, Floats, Ints, dot, length, unit
from bosslib.model.body_model import BodyModel
from bosslib.model.postures import posture
from bosslib.model.skeleton import Pose
from bosslib.progress import Progress, silent
from bosslib.registration.articulation import Articulation, Placed, SampledModel
from bosslib.registration.matching import Matcher
from bosslib.registration.placement import place_rigidly
from bosslib.registration.priors import Prior
from bosslib.registration.targets import Cloud, Targets

SAMPLES = 12000  # model points that the scan's points may match
VERTICES_PER_MEASUREMENT = 60  # neighbouring vertices err alike
LANDMARK_NOISE_MM = 2.0
MATCHES = 2500  # in each direction
FEWEST_MEASUREMENTS = 8  # that a structure counts as, so that a chin at the edge of the scan still turns the head
LAYER_NOISE_MM = {"bone": 2.0, "organ": 12.0, "skin": 6.0}  # what the model cannot be expected to follow
ONE_ARM_UP_MM = 2.0  # how much better an arm must fit to lie otherwise than the other
MISS_MM = 25.0  # the most that one point counts against a posture
UNSEEN_COST_MM = 6.0  # of a limb that is out of view: about that of one that fits


class Freedom(Enum):
    POSE = auto()
    POSE_AND_SHAPE = auto()
    SEGMENTS = auto()  # each segment's shift and scale as well, and the turn of ribs and sternum


class ArticulatedFit:
    """Holds the current `articulation`. With `Freedom.POSE`, its shape stays the one expected of the patient."""

    def __init__(self, model: BodyModel, targets: Targets, patient: Patient, shifts: Floats | None = None) -> None:
        """The (J, 3) shifts, in mm, are where an unusual spine is expected to have its joints."""
        self.model, self.skeleton = model, model.template.skeleton
        lying = posture(self.skeleton)
        shifts = np.zeros_like(lying.rotations) if shifts is None else shifts
        self.prior = Prior(self.skeleton, lying, shifts, *model.space.given(patient))
        self.articulation = Articulation(lying, self.prior.shape, shifts, np.zeros_like(shifts))
        self.aim_at(targets)

    def aim_at(self, targets: Targets) -> None:
        template, self.targets = self.model.template, targets
        stride = max(4, int(np.ceil(np.count_nonzero(targets.regions >= 0) / SAMPLES)))
        sought = template.within(*targets.scan.sought)
        vertices = np.concatenate(
            [targets.landmarks.vertices, np.flatnonzero((targets.regions >= 0) | sought)[::stride]]
        )
        self.sampled = SampledModel(self.model, vertices)
        self.thinning = int(np.clip(len(targets.cloud.points) / 2 / stride / MATCHES, 1, None).round())
        self.matcher = Matcher(targets, stride, facing_mm=8.0, scan_stride=stride * self.thinning)
        self.noise = np.array([LAYER_NOISE_MM[STRUCTURES[name].layer] for name in template.names])[
            template.owners[vertices]
        ]
        self.share = stride * self.thinning / VERTICES_PER_MEASUREMENT
        self.joint_weights, self.sought = template.skin_weights[vertices], sought[vertices]

    def run(self, freedom: Freedom, progress: Progress = silent) -> None:
        progress(0.0, "Placing the body")
        self.place()
        progress(0.2, "Fitting the pose")
        coarse = Freedom.POSE if freedom is Freedom.POSE else Freedom.POSE_AND_SHAPE
        self.refine(coarse, (30, 20, 15, 10), limbs=False)
        self.choose_limbs()
        progress(0.5, "Fitting the pose")
        self.refine(coarse, (15, 10, 10))
        self.refine(freedom, (10, 8, 6, 5, 4, 4))

    def cloud(self, articulation: Articulation) -> tuple[Placed, Cloud]:
        placed = self.sampled.place(articulation)
        return placed, self.targets.model_cloud(self.sampled.vertices, placed.points, self.sampled.normals(placed))

    def place(self) -> None:
        placed, cloud = self.cloud(self.articulation)
        rotation, offset = place_rigidly(self.targets, cloud)
        rotations, root = self.articulation.pose.rotations.copy(), placed.motion.joints[0]
        rotations[0] = Rotation.from_matrix(rotation).as_rotvec()
        self.articulation = replace(self.articulation, pose=Pose(rotations, rotation @ root + offset - root))
        if self.targets.scan.view.has_grid:  # one of its axes runs along the table
            axes = unit(self.targets.scan.view.ras_to_scan[:3, :3])
            table = max([*axes, *-axes], key=lambda axis: axis @ rotation[:, 2])
            self.prior = replace(self.prior, table=table)

    def on(self, *joints: str) -> Bools:
        """(n,) the samples that mostly move with these joints."""
        return self.joint_weights @ self.skeleton.below(*joints) > 0.5

    def refine(self, freedom: Freedom, scales_mm: tuple[float, ...], limbs: bool = True) -> None:
        """One step for each robust scale. Without `limbs`, the arms wait for their posture to be chosen."""
        free = self._free(freedom)
        counted = ~self.on(*(() if limbs else ("scapula_left", "scapula_right")))
        for scale_mm in scales_mm:
            placed, cloud = self.cloud(self.articulation)
            terms = self._data_terms(cloud, scale_mm, counted, freedom), self._landmark_terms(placed)
            stacked: list[Any] = [np.concatenate(parts) for parts in zip(*terms, strict=True)]
            rows, directions, gaps = stacked
            products, pull = self.sampled.normal_equations(placed, rows, directions, gaps, free)
            precision, prior_pull = self.prior.normal_equations(self.articulation)
            system = products + precision[np.ix_(free, free)] + np.diag(self._damping(len(free))[free])
            step = np.zeros(len(free))
            step[free] = np.linalg.solve(system, pull + prior_pull[free])
            self.articulation = self.articulation.stepped(step)

    def _data_terms(
        self, cloud: Cloud, scale_mm: float, counted: Bools, freedom: Freedom
    ) -> tuple[Ints, Floats, Floats]:
        """Rows, weighted directions and weighted gaps: one for each match."""
        matches = self.matcher.match(cloud, scale_mm, self.thinning)
        used = (matches.weights > 0) & counted[matches.rows]
        rows, directions, regions = matches.rows[used], matches.directions[used], cloud.regions[matches.rows[used]]
        # A structure that fits badly counts for less, but never for nothing.
        noise = matches.scales[used] / (4 if freedom is Freedom.SEGMENTS else 2)
        noise = noise.clip(self.noise[rows], 5 * self.noise[rows])
        shares = np.maximum(self.share / 2, FEWEST_MEASUREMENTS / np.bincount(regions)[regions])
        roots = np.sqrt(matches.weights[used] * shares) / noise
        return rows, directions * roots[:, None], dot(matches.gaps[used], directions) * roots

    def _landmark_terms(self, placed: Placed) -> tuple[Ints, Floats, Floats]:
        """Rows, weighted directions and weighted gaps: three for each landmark vertex, which are the first samples."""
        landmarks, count = self.targets.landmarks, len(self.targets.landmarks.vertices)
        gaps = landmarks.gaps(placed.points[:count])
        roots = np.sqrt(landmarks.shares / np.maximum(1, length(gaps) / 10)) / LANDMARK_NOISE_MM  # L1 when far off
        return np.arange(count).repeat(3), np.kron(roots[:, None], np.eye(3)), (gaps * roots[:, None]).ravel()

    def _damping(self, count: int) -> Floats:
        """Enough to hold the root where a tube or a ball leaves it free."""
        damping, joints = np.zeros(count), len(self.skeleton.names)
        damping[:3], damping[3 * joints : 3 * joints + 3] = 1 / 0.3**2, 1 / 50**2
        return damping

    def _free(self, freedom: Freedom) -> Bools:
        joints = np.zeros((3, len(self.skeleton.names), 3), bool)
        joints[0, ~self.skeleton.is_shape] = joints[1, 0] = True
        joints |= freedom is Freedom.SEGMENTS
        return np.concatenate([joints.ravel(), np.full(len(self.prior.shape), freedom is not Freedom.POSE)])

    def choose_limbs(self) -> None:
        """Try each way of holding the arms and legs, and keep for each limb the one that fits the scan best."""
        start, prior, skeleton = self.articulation, self.prior, self.skeleton
        legs_in_view = np.isfinite(self._limb_costs("tibia")).any()
        trials = (
            [("down", "straight"), ("up", "spread"), ("down", "bent")]
            if legs_in_view
            else [("down", "straight"), ("up", "straight")]
        )
        limbs = {root: [skeleton.below(f"{root}_{side}") for side in SIDES] for root in ("clavicula", "femur")}
        outcomes, costs = [], []
        for arms, legs in trials:
            tried = posture(skeleton, arms, legs)
            changed = (tried.rotations != prior.posture.rotations).any(axis=1)[:, None]
            pose = replace(start.pose, rotations=np.where(changed, tried.rotations, start.pose.rotations))
            self.articulation, self.prior = replace(start, pose=pose), replace(prior, posture=tried)
            self.refine(Freedom.POSE, (25, 20, 15))
            outcomes.append((self.articulation.pose.rotations, tried.rotations))
            costs.append([self._limb_costs(root) for root in ("clavicula", "humerus", "femur")])

        # A trunk scanned with no arm in sight was scanned with the arms up.
        unlikely = np.array([(arms == "up") != self._arms_would_show() for arms, _ in trials])[:, None]
        girdle, arm, leg = np.moveaxis(np.array(costs), 1, 0)
        arm = np.nan_to_num(girdle) + np.nan_to_num(arm, nan=UNSEEN_COST_MM) + 0.1 * unlikely
        leg = np.nan_to_num(leg, nan=UNSEEN_COST_MM) + [[legs != "straight"] for _, legs in trials]
        arm = (
            arm
            + ONE_ARM_UP_MM * (np.array([arms for arms, _ in trials]) != trials[arm.sum(axis=1).argmin()][0])[:, None]
        )
        totals = np.stack([arm, leg], axis=1)
        chosen = np.array([start.pose.rotations, prior.posture.rotations])
        for joints, best in zip(np.concatenate(list(limbs.values())), totals.argmin(axis=0).ravel(), strict=True):
            chosen[:, joints] = np.array(outcomes[best])[:, joints]
        self.articulation = replace(start, pose=replace(start.pose, rotations=chosen[0]))
        self.prior = replace(prior, posture=replace(prior.posture, rotations=chosen[1]))

    def _arms_would_show(self) -> bool:
        return "skin" in self.targets.names or "humerus_left" in self.targets.scan.sought

    def _limb_costs(self, root: str) -> Floats:
        """For each side, the mean mm of mismatch; a bone in view that was not found counts too. NaN if out of view."""
        placed, cloud = self.cloud(self.articulation)
        matches, on_limb = self.matcher.match(cloud, 10.0), self.on(f"{root}_left", f"{root}_right")
        shares = np.where(matches.from_model, 1, self.thinning)
        misses = np.where(matches.weights > 0, np.minimum(length(matches.gaps), MISS_MM), MISS_MM)
        unseen = self.sought & (cloud.regions < 0) & (self.targets.scan.view.depth(cloud.points) > 10)
        counts = (np.bincount(matches.rows, shares, len(on_limb)) + unseen) * on_limb
        sums = (np.bincount(matches.rows, shares * misses, len(on_limb)) + MISS_MM * unseen) * on_limb
        sides = placed.rest_points[:, 0] < 0, placed.rest_points[:, 0] > 0
        return np.array([sums[side].sum() / counts[side].sum() if counts[side].sum() > 5 else np.nan for side in sides])
