"""The articulated fit (Eq. 6 and 9), by Gauss-Newton on a few thousand points."""

from __future__ import annotations

from copy import copy
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import VERTEBRAE
from bosslib.geometry.arrays import Bools, Floats, dot, length
from bosslib.model.body_model import BodyModel
from bosslib.model.postures import posture
from bosslib.model.skeleton import Pose
from bosslib.parallel import thread_map
from bosslib.progress import Progress, silent
from bosslib.registration.articulation import Articulation, Placed, SampledModel
from bosslib.registration.false_labels import without_misplaced
from bosslib.registration.gauss_newton import Freedom, Terms, free_parameters, step
from bosslib.registration.limbs import choose_limbs
from bosslib.registration.matching import Matcher, geman_mcclure, ways_out
from bosslib.registration.placement import handicap, place_rigidly
from bosslib.registration.priors import Prior
from bosslib.registration.targets import Cloud, Targets
from bosslib.registration.trust import OF_BUILD, OF_LOCAL_MODES, OF_POSE, OF_SEGMENTS, OF_SHAPE, Trust

SAMPLES = 12000  # model points that the scan's points may match
ODD_SHAPE_MM = 0.05  # against a placement, for each squared standard deviation of the shape that it needs
LANDMARK_NOISE_MM = 2.0
ABSENCE_NOISE_MM, ABSENCE_SCALE_MM = 4.0, 40.0  # of the depth at which an unlabelled structure enters the view
MATCHES = 2500  # in each direction
TRUST = {
    Freedom.POSE: OF_POSE,
    Freedom.POSE_AND_SHAPE: OF_SHAPE,
    Freedom.SEGMENTS: OF_SEGMENTS,
    Freedom.BUILD: OF_BUILD,
}


class ArticulatedFit:
    """Holds the current `articulation`. With `Freedom.POSE`, its shape stays the one expected of the patient."""

    sampled: SampledModel

    def __init__(self, model: BodyModel, targets: Targets, patient: Patient, shifts: Floats | None = None) -> None:
        """The (J, 3) shifts, in mm, are where an unusual spine is expected to have its joints."""
        self.model, self.skeleton = model.without_local_modes(), model.template.skeleton
        lying = posture(self.skeleton)
        shifts = np.zeros_like(lying.rotations) if shifts is None else shifts
        self.prior = Prior(self.skeleton, lying, shifts, *model.space.given(patient))
        self.articulation = Articulation(lying, self.prior.shape, shifts, np.zeros_like(shifts))
        self.aim_at(targets)

    def fork(self, articulation: Articulation, prior: Prior) -> ArticulatedFit:
        """A rival fit from another start, which may run in another thread."""
        fork = copy(self)
        fork.articulation, fork.prior, fork.matcher = articulation, prior, self.matcher.fork()
        return fork

    def add_local_modes(self, model: BodyModel) -> None:
        """Go on with the same model, but with its local modes, which follow the scan more closely."""
        shape = np.pad(self.articulation.shape, (0, model.space.size - len(self.articulation.shape)))
        self.model, self.articulation = model, replace(self.articulation, shape=shape)
        self.sampled = SampledModel(model, self.sampled.vertices)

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
        self._stands_for = stride * self.thinning  # vertices, for each match
        self.joint_weights, self.sought = template.skin_weights[vertices], sought[vertices]

    def run(self, freedom: Freedom, progress: Progress = silent) -> None:
        progress(0.0, "Placing the body")
        self._start_at_best_placement()
        if (scan := without_misplaced(self.targets, self.cloud(self.articulation)[1])) is not self.targets.scan:
            self.aim_at(Targets(self.model.template, scan))
        progress(0.2, "Fitting the pose")
        coarse = Freedom.POSE if freedom is Freedom.POSE else Freedom.POSE_AND_SHAPE
        self.refine(coarse, (30, 20, 15, 10), limbs=False)
        choose_limbs(self)
        progress(0.5, "Fitting the pose")
        self.refine(coarse, (15, 10, 10))
        self.refine(freedom, (10, 8, 6, 5, 4))

    def cloud(self, articulation: Articulation) -> tuple[Placed, Cloud]:
        placed = self.sampled.place(articulation)
        return placed, self.targets.model_cloud(self.sampled.vertices, placed.points, self.sampled.normals(placed))

    def _start_at_best_placement(self) -> None:
        """Rival placements are judged after a few steps, since the patient's own shape decides between them."""
        lying, (placed, cloud), starts = self.articulation, self.cloud(self.articulation), []
        root, view = placed.motion.joints[0], self.targets.scan.view
        for rotation, offset in place_rigidly(self.targets, cloud):
            rotations = np.vstack([Rotation.from_matrix(rotation).as_rotvec(), lying.pose.rotations[1:]])
            axes = np.concatenate([self.targets.frame.T, -self.targets.frame.T])  # one of a grid's runs along the table
            prior = replace(self.prior, table=axes[(axes @ rotation[:, 2]).argmax()] if view.has_grid else None)
            starts.append(
                (replace(lying, pose=Pose(rotations, rotation @ root + offset - root)), prior, handicap(rotation))
            )
        if len(starts) > 1:
            costs = thread_map(lambda start: self.fork(*start[:2])._cost_of_start() * start[2], starts)
            starts = [starts[np.argmin(costs)]]
        self.articulation, self.prior, _ = starts[0]

    def _cost_of_start(self) -> float:
        self.refine(Freedom.POSE_AND_SHAPE, (30, 20, 15, 10), limbs=False)
        matches = self.matcher.match(self.cloud(self.articulation)[1], 10.0, self.thinning)
        on_trunk = ~(matches.from_model & self.on("humerus_left", "humerus_right")[matches.rows])  # arms may be up
        oddness = np.square(self.articulation.shape - self.prior.shape).sum()
        return float(np.minimum(length(matches.gaps[on_trunk]), 25).mean() + ODD_SHAPE_MM * oddness)

    def on(self, *joints: str) -> Bools:
        """(n,) the samples that mostly move with these joints."""
        return self.joint_weights @ self.skeleton.below(*joints) > 0.5

    def refine(self, freedom: Freedom, scales_mm: tuple[float, ...], limbs: bool = True) -> None:
        """One step for each robust scale. Without `limbs`, the arms wait for their posture to be chosen."""
        free = free_parameters(self.model, freedom, self.targets.region_of_structure >= 0)
        has_local_modes = len(self.articulation.shape) > len(self.prior.shape)
        trust = OF_LOCAL_MODES if has_local_modes and freedom is not Freedom.BUILD else TRUST[freedom]
        counted = ~self.on(*(() if limbs else ("scapula_left", "scapula_right")))
        for scale_mm in scales_mm:
            placed, cloud = self.cloud(self.articulation)
            terms = [self._data_terms(cloud, scale_mm, counted, trust), self._landmark_terms(placed)]
            if freedom is Freedom.BUILD:  # earlier, or with joints to turn, the body would dodge out of view
                terms.append(self._absence_terms(cloud))
            self.articulation, self.precision = step(self.sampled, self.prior, self.articulation, placed, terms, free)

    def _data_terms(self, cloud: Cloud, scale_mm: float, counted: Bools, trust: Trust) -> Terms:
        """Rows, weighted directions and weighted gaps: one for each match."""
        matches = self.matcher.match(cloud, scale_mm, self.thinning)
        used = (matches.weights > 0) & counted[matches.rows]
        rows, directions, regions = matches.rows[used], matches.directions[used], cloud.regions[matches.rows[used]]
        least_noise, alike = trust.by_structure(self.model.template)[
            self.model.template.owners[self.sampled.vertices[rows]]
        ].T
        # A structure that fits badly counts for less, but never for nothing.
        noise = (trust.misfit_share * matches.scales[used]).clip(least_noise, 5 * least_noise)
        shares = np.maximum(self._stands_for / alike / 2, trust.fewest_measurements / np.bincount(regions)[regions])
        roots = np.sqrt(matches.weights[used] * shares) / noise
        return rows, directions * roots[:, None], dot(matches.gaps[used], directions) * roots

    def _absence_terms(self, cloud: Cloud) -> Terms:
        """What the segmenter looked for in vain, and lies mostly beyond the scan, lies wholly beyond it.

        Not so a vertebra: many data sets label only those that are whole.
        """
        template, view = self.model.template, self.targets.scan.view
        owners, due = template.owners[self.sampled.vertices], ~template.within(*VERTEBRAE)[self.sampled.vertices]
        due, depths = due & self.sought & (cloud.regions < 0) & ~cloud.loose, view.depth(cloud.points)
        beyond = np.bincount(owners, due * np.where(depths > 0, -1, 1)) > 0
        rows = np.flatnonzero(due & (depths > 0) & beyond[owners])
        roots = np.sqrt(geman_mcclure(depths[rows] / ABSENCE_SCALE_MM)) / ABSENCE_NOISE_MM
        outwards = ways_out(view.depth, cloud.points[rows])
        return rows, outwards * roots[:, None], depths[rows] * roots

    def _landmark_terms(self, placed: Placed) -> Terms:
        """Rows, weighted directions and weighted gaps: three for each landmark vertex, which are the first samples."""
        landmarks, count = self.targets.landmarks, len(self.targets.landmarks.vertices)
        gaps = landmarks.gaps(placed.points[:count])
        roots = np.sqrt(landmarks.shares / np.maximum(1, length(gaps) / 10)) / LANDMARK_NOISE_MM  # L1 when far off
        return np.arange(count).repeat(3), np.kron(roots[:, None], np.eye(3)), (gaps * roots[:, None]).ravel()
