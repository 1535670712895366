"""The first free-form stage: an affine map for each patch, kept smooth (Eq. 7) and near a rotation (Eq. 8).

The paper has an affine map for each vertex and minimises by L-BFGS. With matches fixed this is sparse
least squares, so one factorisation serves all the rounds of a stiffness level.
"""

import numpy as np
from scipy import sparse

from bosslib.geometry.arrays import Floats, Ints, cross, dot, sum_by, unit
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.transforms import nearest_rotations
from bosslib.model.basis import PatchBasis, factorised
from bosslib.progress import Progress, silent
from bosslib.registration.links import link
from bosslib.registration.matching import Matcher
from bosslib.registration.targets import Cloud, Targets

STRIDE = 5
LEVELS = ((400, 0.06, 10, 5), (60, 0.03, 8, 4), (10, 0.015, 5, 4), (2, 0.008, 4, 3), (0.4, 0.004, 3, 3))
"""Smoothness, rigidity, the least robust scale in mm, and rounds."""
FULL_WEIGHT = 2.0  # of a vertex that is matched in both directions
ANCHOR = 0.002  # holds what nothing else moves where the articulated fit put it
GLIMPSE = 0.05  # a bone of which the scan shows less moves as a whole
LANDMARK_WEIGHT = 10.0
MOMENTUM = 0.4
SLACK_MM = 1.2


def fit_patches(targets: Targets, start: Floats, progress: Progress = silent) -> Floats:
    """From the (V, 3) vertices of the articulated fit to (V, 3) vertices within a millimetre or so of the scan."""
    template = targets.template
    whole = PatchBasis.on(template.patch_weights, start)
    samples = np.arange(0, len(start), STRIDE)
    basis, links = whole.subset(samples), link(template, STRIDE)
    matcher = Matcher(targets, STRIDE, facing_mm=5.0, slack_mm=SLACK_MM)
    start_normals = Mesh(start, template.mesh.faces).normals[samples]
    landmarks = targets.landmarks
    marked, trust = whole.subset(landmarks.vertices), LANDMARK_WEIGHT * landmarks.shares
    owners = template.owners[samples]
    mass = basis.weights.sum(axis=0)
    is_gradient = np.tile([0.0, 1, 1, 1], len(mass))
    is_bone = basis.weights.T @ template.layer("bone")[samples] > mass / 2

    def cloud_at(coefficients: Floats) -> tuple[Cloud, Floats]:
        """The samples, and the (P, 3, 3) linear part of each patch's map."""
        linear = np.eye(3) + coefficients.reshape(-1, 4, 3)[:, 1:].swapaxes(1, 2) / basis.radii[:, None, None]
        cofactors = _cofactors(linear)
        normals = np.einsum("nab,nb->na", (basis.weights @ cofactors.reshape(-1, 9)).reshape(-1, 3, 3), start_normals)
        return targets.model_cloud(samples, basis.points + basis.matrix @ coefficients, unit(normals)), linear

    coefficients, step = np.zeros((4 * len(mass), 3)), 0.0
    coefficients[::4] = basis.weights.T @ _organ_shifts(targets, samples, start[samples]) / mass[:, None]
    for level, (smoothness, rigidity, scale_mm, rounds) in enumerate(LEVELS):
        progress(level / len(LEVELS), "Bending the structures")
        solver = None
        for _ in range(rounds):
            cloud, linear = cloud_at(coefficients)
            weights, pulls = matcher.match(cloud, scale_mm).pulls(len(samples))
            if solver is None:
                seen = weights > 0.05
                data, following = FULL_WEIGHT * seen, links.weights(seen | (targets.in_view(cloud) & ~cloud.loose))
                anchors = ANCHOR * ~seen
                held = following.sum(axis=1) + anchors
                # Bone that the scan does not show keeps its shape while it follows.
                unseen = is_bone * (1 - basis.weights.T @ seen / mass).clip(0) ** 2
                glimpsed = (np.bincount(owners, seen) < GLIMPSE * np.bincount(owners))[owners]
                unseen = np.maximum(unseen, 4 * is_bone * (basis.weights.T @ glimpsed / mass))
                stiffness = np.maximum(smoothness, 30 * (basis.weights @ unseen))
                own = basis.own_gram(stiffness)  # the bending is this less the `gram`, which joins that of the data
                rigid = (np.maximum(rigidity, 0.1 * unseen) * mass).repeat(4) * is_gradient
                gram = basis.gram(data + held - stiffness) + marked.gram(trust)
                solver = factorised(gram + own + sparse.diags_array(rigid))
            moved = cloud.points - basis.points
            forces = np.minimum(weights, np.where(seen, 2 * FULL_WEIGHT, 0.0))[:, None] * pulls
            forces += following @ moved + (stiffness - held)[:, None] * moved
            unstrained = np.zeros((len(mass), 4, 3))
            unstrained[:, 1:] = (_rotations(linear) - linear).swapaxes(1, 2) * basis.radii[:, None, None]
            pull = basis.matrix.T @ forces - own @ coefficients + rigid[:, None] * unstrained.reshape(-1, 3)
            pull += marked.matrix.T @ (trust[:, None] * landmarks.gaps(marked.points + marked.matrix @ coefficients))
            step = solver.solve(pull) + MOMENTUM * step
            coefficients = coefficients + step
    return start + whole.displacements(coefficients)


def _cofactors(matrices: Floats) -> Floats:
    return cross(matrices[:, [1, 2, 0]], matrices[:, [2, 0, 1]])


def _rotations(linear: Floats) -> Floats:
    """`nearest_rotations` of (P, 3, 3) maps. Most are nearly rotations, which Newton's iteration reaches far sooner."""
    rotations, usual = linear.copy(), dot(_cofactors(linear)[:, 0], linear[:, 0]) > 0.4
    near = linear[usual]
    for _ in range(3):
        cofactors = _cofactors(near)
        near = (near + cofactors / dot(cofactors[:, 0], near[:, 0])[:, None, None]) / 2
    rotations[usual], rotations[~usual] = near, nearest_rotations(linear[~usual])
    return rotations


def _organ_shifts(targets: Targets, samples: Ints, points: Floats) -> Floats:
    """(n, 3) mm that put each whole organ's centre on its label's: organs lie farther off than a match reaches."""
    template, count = targets.template, len(targets.names)
    own = (targets.regions[samples] >= 0) & template.layer("organ")[samples]
    regions, areas = targets.regions[samples[own]], template.mesh.point_areas[samples[own]]
    ours = sum_by(regions, points[own] * areas[:, None], count) / (np.bincount(regions, areas, count)[:, None] + 1e-9)
    shown = np.bincount(targets.cloud.regions, minlength=count)
    theirs = sum_by(targets.cloud.regions, targets.cloud.points, count) / np.maximum(shown, 1)[:, None]
    comparable = targets.whole & (
        np.abs(np.log((shown + 1) / (2 * STRIDE * np.bincount(regions, minlength=count) + 1))) < 0.7
    )
    shifts = np.zeros_like(points)
    shifts[own] = ((theirs - ours) * comparable[:, None])[regions]
    return shifts
