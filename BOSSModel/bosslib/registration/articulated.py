"""The articulated fit (Eq. 6 and 9), by Gauss-Newton on a few thousand points."""

from dataclasses import replace
from enum import Enum, auto

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.transform import Rotation

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import SIDES
from bosslib.geometry.arrays import Bools, Floats, length
from bosslib.model.body_model import BodyModel
from bosslib.model.postures import ARMS, LEGS, posture, with_angles
from bosslib.model.skeleton import Pose
from bosslib.progress import Progress, silent
from bosslib.registration.articulation import Articulation, Placed, SampledModel
from bosslib.registration.matching import Matcher
from bosslib.registration.placement import place_rigidly
from bosslib.registration.priors import Prior
from bosslib.registration.targets import Cloud, Targets
from bosslib.surfaces.scan import Scan

SAMPLES = 12000  # model points that the scan's points may match
MATCHES = 4000  # in each direction
LAYER_NOISE_MM = {"bone": 2.0, "organ": 7.0, "skin": 5.0}  # what the model cannot be expected to follow


class Freedom(Enum):
    POSE = auto()
    POSE_AND_SHAPE = auto()
    SEGMENTS = auto()  # each segment's shift and scale as well, and the turn of ribs and sternum


def fit_articulated(
    model: BodyModel, scan: Scan, targets: Targets, patient: Patient, freedom: Freedom, progress: Progress = silent
) -> Articulation:
    """With `Freedom.POSE`, the shape is the one expected of the patient."""
    fit = _Fit(model, scan, targets, patient)
    progress(0.0, "Placing the body")
    fit.place()
    progress(0.2, "Fitting the pose")
    coarse = Freedom.POSE if freedom is Freedom.POSE else Freedom.POSE_AND_SHAPE
    fit.refine(coarse, (30, 20, 15, 10), limbs=False)
    fit.choose_limbs()
    progress(0.5, "Fitting the pose")
    fit.refine(coarse, (15, 10, 10))
    fit.refine(freedom, (10, 8, 6, 5, 4, 3, 3, 3))
    return fit.articulation


class _Fit:
    def __init__(self, model: BodyModel, scan: Scan, targets: Targets, patient: Patient) -> None:
        template = model.template
        self.skeleton, self.targets, self.scan = template.skeleton, targets, scan
        self.prior = Prior(self.skeleton, posture(self.skeleton), *model.space.given(patient))
        self.articulation = Articulation.of(self.prior.posture, self.prior.shape)

        wanted = np.flatnonzero((targets.regions >= 0) | template.within(*scan.sought))
        stride = max(2, int(np.ceil(np.count_nonzero(targets.regions >= 0) / SAMPLES)))
        self.sampled = SampledModel(model, wanted[::stride])
        self.thinning = int(np.clip(len(targets.cloud.points) / 2 / stride / MATCHES, 1, None).round())
        self.matcher = Matcher(targets, stride, facing_mm=8.0, scan_stride=stride * self.thinning)
        vertices = self.sampled.vertices
        self.noise = sum(mm * template.layer(layer)[vertices] for layer, mm in LAYER_NOISE_MM.items())
        self.share = stride * self.thinning / 24  # every 24th vertex counts as an independent measurement
        self.joint_weights = template.skin_weights[vertices]
        self.sought = template.within(*scan.sought)[vertices]

    def cloud(self, articulation: Articulation) -> tuple[Placed, Cloud]:
        placed = self.sampled.place(articulation)
        return placed, self.targets.model_cloud(self.sampled.vertices, placed.points, self.sampled.normals(placed))

    def place(self) -> None:
        placed, cloud = self.cloud(self.articulation)
        rotation, offset = place_rigidly(self.targets, cloud)
        rotations, root = self.articulation.pose.rotations.copy(), placed.motion.joints[0]
        rotations[0] = Rotation.from_matrix(rotation).as_rotvec()
        self.articulation = replace(self.articulation, pose=Pose(rotations, rotation @ root + offset - root))

    def on(self, *joints: str) -> Bools:
        """(n,) the samples that mostly move with these joints."""
        return self.joint_weights @ self.skeleton.below(*joints) > 0.5

    def refine(self, freedom: Freedom, scales_mm: tuple[float, ...], limbs: bool = True) -> None:
        """One step for each robust scale. Without `limbs`, the arms wait for their posture to be chosen."""
        free = self._free(freedom)
        counted = np.ones(len(self.noise), bool) if limbs else ~self.on("scapula_left", "scapula_right")
        for scale_mm in scales_mm:
            placed, cloud = self.cloud(self.articulation)
            matches = self.matcher.match(cloud, scale_mm, self.thinning)
            used = (matches.weights > 0) & counted[matches.rows]
            rows, directions = matches.rows[used], matches.directions[used]
            noise = np.maximum(self.noise[rows], matches.scales[used] / 3)
            roots = np.sqrt(matches.weights[used] * self.share / 2) / noise
            gaps = np.einsum("nd,nd->n", matches.gaps[used], directions)
            products, pull = self.sampled.normal_equations(placed, rows, directions * roots[:, None], gaps * roots)
            precision, prior_pull = self.prior.normal_equations(self.articulation)
            system = (products + precision + np.diag(self._damping(len(free))))[np.ix_(free, free)]
            step = np.zeros(len(free))
            step[free] = cho_solve(cho_factor(system, check_finite=False), (pull + prior_pull)[free])
            self.articulation = self.articulation.stepped(step)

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
        """Give each limb the posture that explains the scan best; the first listed wins when nothing tells."""
        for postures, root in ((ARMS, "clavicula"), (LEGS, "femur")):
            joints = {name: (0.0, 0.0, 0.0) for angles in postures.values() for name in angles}
            options = [joints | angles for angles in postures.values()]
            poses = [with_angles(self.skeleton, self.articulation.pose, angles) for angles in options]
            costs = np.array([self._limb_costs(replace(self.articulation, pose=pose), root) for pose in poses])
            costs[0] -= 3 * 10.0
            for side, best in zip(SIDES, costs.argmin(axis=0), strict=True):
                pose = with_angles(self.skeleton, self.articulation.pose, options[best], (side,))
                self.articulation = replace(self.articulation, pose=pose)
                self.prior = replace(
                    self.prior, posture=with_angles(self.skeleton, self.prior.posture, options[best], (side,))
                )

    def _limb_costs(self, articulation: Articulation, root: str) -> list[float]:
        """For each side: summed mm of mismatch, counting bones that are in view but were not found."""
        placed, cloud = self.cloud(articulation)
        matches = self.matcher.match(cloud, 10.0)
        misses = np.minimum(length(matches.gaps), 30.0) * np.where(matches.from_model, 1, self.thinning)
        costs = np.bincount(matches.rows, misses, len(cloud.points))
        unseen = self.sought & (cloud.regions < 0) & (self.scan.view.depth(cloud.points) > 10)
        costs += 30.0 * unseen * self.on(f"{root}_left", f"{root}_right")
        left = placed.rest_points[:, 0] < 0
        return [costs[left].sum(), costs[~left].sum()]
