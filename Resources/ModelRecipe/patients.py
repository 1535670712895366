"""Moving the template to the mean of registered patients, who lie on a table."""

from collections.abc import Sequence

import igl
import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from bosslib.anatomy.structures import BONES, STRUCTURES, VERTEBRAE
from bosslib.geometry.arrays import Bools, Floats, length
from bosslib.geometry.mesh import joined
from bosslib.geometry.transforms import MIRROR
from bosslib.learning.unposing import unposed
from bosslib.model.basis import factorised
from bosslib.model.body import Body
from bosslib.model.skeleton import Pose
from bosslib.model.template import Template
from skin import interpolation
from variations import blurred

CARRIED = {  # bones that no scan shows whole go along with their socket
    "skull": ("skull",),
    "humerus_left": ("humerus_left", "radius_left", "ulna_left", "hand_left"),
    "femur_left": ("femur_left", "patella_left", "tibia_left", "fibula_left", "foot_left"),
}
SOCKETS = {"skull": "vertebrae_C1", "humerus_left": "scapula_left", "femur_left": "hip_left"}
SMOOTHING_MM = {"bone": 2.5, "organ": 7.0}  # a mean of few patients keeps their bumps otherwise
FLESH_OVER_SACRUM_MM = 20.0
DIAPHRAGM_MM = 3.0
ON_DIAPHRAGM, UNDER_DIAPHRAGM = ("lung_left", "lung_right", "heart"), ("liver", "spleen", "stomach")


def mirror_map(template: Template) -> sparse.csr_array:
    """(V, V): from each vertex to its mirror image. Organs have none, and get empty rows."""
    parts, blocks = template.parts(template.mesh.points), {}
    for row, (name, mesh) in enumerate(parts.items()):
        structure, size = STRUCTURES[name], len(mesh.points)
        if structure.layer == "organ":
            blocks[row, row] = sparse.csr_array((size, size))
        elif structure.side:
            blocks[row, template.names.index(structure.twin)] = sparse.eye_array(size)
        else:
            blocks[row, row] = interpolation(mesh.points * MIRROR, mesh)
    return sparse.block_array(
        [[blocks.get((r, c)) for c in range(len(parts))] for r in range(len(parts))], format="csr"
    )


def mean_vertices(template: Template, bodies: Sequence[Body]) -> Floats:
    """(V, 3): the robust mean of what was observed, at the template's size, with all else following."""
    shapes, seen = [unposed(template, body) for body in bodies], [_trusted(template, body) for body in bodies]
    rest, mirror, is_bone = template.mesh.points, mirror_map(template), template.layer("bone")
    mean, trust = rest, np.array(seen, float)
    for _ in range(8):  # a neck finds its place only through the torsos that overlap it
        aligned = np.array([_aligned(shape, mean, own & is_bone) for shape, own in zip(shapes, seen, strict=True)])
        sums, weights = np.einsum("nv,nvd->vd", trust, aligned - rest), trust.sum(axis=0)
        sums, weights = sums + mirror @ sums * MIRROR, weights + mirror @ weights
        mean = rest + sums / (weights[:, None] + 1e-6)
        for name in template.names:  # one huge spleen must not make the mean
            span = template.span(name)
            counts = np.array([own[span].sum() for own in seen])
            misses = (length(aligned[:, span] - mean[span]) * np.array(seen)[:, span]).sum(axis=1) / np.maximum(
                counts, 1
            )
            typical = np.median(misses[counts > 0]) + 1 if counts.any() else 1
            trust[:, span] = np.array(seen)[:, span] / (1 + (misses[:, None] / (1.5 * typical)) ** 4)
    return _with_chest_seated(template, rest + _extended(template, mean - rest, weights, mirror))


def _trusted(template: Template, body: Body) -> Bools:
    """(V,) observed, and in a structure that shows enough of itself for its vertices to find their places."""
    shares = (np.bincount(template.owners, body.observed) / np.diff(template.vertex_starts))[template.owners]
    return body.observed & (shares > np.where(template.layer("organ"), 0.6, 0.4))


def _with_chest_seated(template: Template, vertices: Floats) -> Floats:
    """The chest's mean and the abdomen's come from different patients, so lungs and heart are drawn down to meet it."""
    parts = template.parts(vertices)
    below, above = (joined([parts[name] for name in names]) for names in (UNDER_DIAPHRAGM, ON_DIAPHRAGM))
    dome, base = below.points[below.normals[:, 2] > 0.3], above.points[above.normals[:, 2] < -0.5]
    sideways, nearest = cKDTree(dome[:, :2]).query(base[:, :2], 6)
    gaps = base[:, 2] - dome[nearest, 2].max(axis=1) - DIAPHRAGM_MM
    over = (sideways[:, 0] < 5) & (gaps < 50)
    chest, apex = template.within(*ON_DIAPHRAGM), above.points[:, 2].max()
    closeness = np.exp(-cdist(vertices[chest, :2], base[over, :2], "sqeuclidean") / (2 * 22**2)) + 1e-9
    drop, floor = (closeness @ values[over] / closeness.sum(axis=1) for values in (gaps, base[:, 2]))
    vertices[chest, 2] -= drop * np.clip((apex - vertices[chest, 2]) / (apex - floor), 0, 1)
    return vertices


def _aligned(shape: Floats, target: Floats, used: np.ndarray) -> Floats:
    """Scaled and shifted only: the pose has taken the rotation."""
    ours, theirs = (points[used] - points[used].mean(axis=0) for points in (shape, target))
    return (shape - shape[used].mean(axis=0)) * np.sqrt((theirs**2).sum() / (ours**2).sum()) + target[used].mean(axis=0)


def _extended(template: Template, moved: Floats, weights: Floats, mirror: sparse.csr_array) -> Floats:
    """(V, 3) displacements, smoothed where their (V,) weights are high and filled in where they are low."""
    parts, result = template.parts(template.mesh.points), np.zeros_like(moved)
    carried = {twin for names in CARRIED.values() for name in names for twin in (name, STRUCTURES[name].twin)}
    for name in parts.keys() - carried - {"skin"}:
        mesh, span = parts[name], template.span(name)
        trust = mesh.point_areas * (np.minimum(weights[span], 2) / 2 + 1e-7)
        laplacian, radius = (
            igl.cotmatrix(mesh.points, mesh.faces.astype(np.int64)),
            SMOOTHING_MM[STRUCTURES[name].layer],
        )
        bending = radius**4 * laplacian @ sparse.diags_array(1 / mesh.point_areas) @ laplacian - radius * laplacian
        result[span] = factorised(sparse.diags_array(trust) + bending).solve(trust[:, None] * moved[span])
    for joint, names in CARRIED.items():
        socket = template.span(SOCKETS[joint])
        place = (template.joint_regressor @ template.mesh.points)[template.skeleton.index(joint)]
        shift = result[socket][np.argsort(length(template.mesh.points[socket] - place))[:150]].mean(axis=0)
        for name in names:
            result[template.span(STRUCTURES[name].twin)], result[template.span(name)] = shift * MIRROR, shift

    inner = np.flatnonzero(~template.layer("skin"))[::3]
    nearest = inner[cKDTree(template.mesh.points[inner]).query(parts["skin"].points, 10)[1]]
    skin = template.span("skin")
    result[skin] = blurred(parts["skin"], result[nearest].mean(axis=1), 35)
    return np.where(template.layer("organ")[:, None], result, (result + mirror @ result * MIRROR) / 2)


def laid_down(template: Template, vertices: Floats, bodies: Sequence[Body]) -> Floats:
    """(V, 3): the pelvis and spine bent as in the patients, the heels on the table, and the back flat against it."""
    skeleton = template.skeleton
    angles = np.zeros(len(skeleton.names))
    for name in ("sacrum", *VERTEBRAE):
        joint = skeleton.index(STRUCTURES[name].joint)
        below = next(
            bone for bone in BONES if STRUCTURES[bone].joint == skeleton.names[max(skeleton.parents[joint], 0)]
        )
        shown = [body for body in bodies if {body.status[name], body.status[below]} <= {"observed", "partial"}]
        angles[joint] = sum(body.pose.rotations[joint, 0] for body in shown) / (len(shown) + 0.3)

    def posed(leg_angle: float) -> Floats:
        world = skeleton.lineage @ angles
        world[skeleton.below("skull", "humerus_left", "humerus_right", "femur_left", "femur_right")] = 0
        world[skeleton.below("femur_left", "femur_right") & ~skeleton.below("foot_left", "foot_right")] = leg_angle
        return template.posed(vertices, Pose(np.outer(skeleton.arms(world), [1, 0, 0]), np.zeros(3)))

    level, skin = posed(0.0), template.span("skin")
    table = level[template.span("sacrum"), 1].min() - FLESH_OVER_SACRUM_MM
    heel = level[template.span("foot_left")][level[template.span("foot_left"), 1].argmin()]
    hip = (template.joint_regressor @ level)[skeleton.index("femur_left")]
    lying = posed((table + 12 - heel[1]) / (hip[2] - heel[2]))
    pressed = np.logaddexp(0, (table - lying[skin, 1]) / 6) * 6
    flesh = cKDTree(lying[~template.layer("skin")]).query(lying[skin])[0]
    pressed = np.minimum(pressed, blurred(template.part(lying, "skin"), 0.55 * flesh, 25))
    lying[skin, 1] += pressed
    lying[skin, 0] += np.tanh(lying[skin, 0] / 90) * 0.4 * blurred(template.part(lying, "skin"), pressed, 60)
    return lying - hip * [0, 1, 1]
