"""On synthetic scans of a warped template, whose true vertices are known."""

from dataclasses import replace
from fnmatch import fnmatch

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from bosslib.anatomy.structures import BONES, ORGANS, RIBS, STRUCTURES, VERTEBRAE
from bosslib.errors import InputError
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.transforms import affine, transformed
from bosslib.geometry.volume import Volume, union
from bosslib.model.postures import posture
from bosslib.model.skeleton import Pose
from bosslib.phantoms.voxels import LABELS
from bosslib.registration.articulation import Articulation, SampledModel
from bosslib.registration.landmarks import landmarks_on
from bosslib.workflows.register import RegisterOptions, register
from synthetic_bodies import ball, moved, scanned, stored_otherwise, vertex_errors, warped

LOWER_SPINE = VERTEBRAE[14:]


@pytest.fixture(scope="module")
def truth(template):
    return warped(template.posed(template.mesh.points, posture(template.skeleton, "up")), seed=1)


def case_of(template, truth, *patterns, rename=None, extra=None, spacing_mm=1.5, **bounds):
    """A scan of the matching structures, whose segmenter looked for just those."""
    names = [name for name in STRUCTURES if any(fnmatch(name, pattern) for pattern in patterns)]
    meshes = {name: template.part(truth, name) for name in names} | (extra or {})
    table = {value: (rename or {}).get(name, name) for value, name in LABELS.items() if name in meshes}
    return scanned({name: mesh for name, mesh in meshes.items() if mesh}, spacing_mm, names=table, **bounds)


def registered(case):
    return register(RegisterOptions(case)).body


def codes(body):
    return {(finding.code, finding.structures[0]) for finding in body.findings}


@pytest.mark.parametrize(("components", "bend"), [(96, 1), (10_000, 0)])
def test_the_derivatives_are_those_of_the_model(model, components, bend):
    model = model.truncated(components)  # local modes move the joints too, which is left out: it vanishes at rest
    random, skeleton = np.random.default_rng(0), model.template.skeleton
    sampled = SampledModel(model, np.arange(0, len(model.template.mesh.points), 97))
    start = Articulation.of(
        Pose(bend * posture(skeleton, "up", "bent").rotations, np.zeros(3)), np.zeros(model.space.size)
    )
    placed, count = sampled.place(start), 9 * len(skeleton.names) + len(start.shape)
    rows, step = np.arange(len(placed.points)), 1e-5 * random.standard_normal(count)
    step[-len(start.shape) :] *= 100  # the modes are single precision
    directions = random.standard_normal((len(rows), 3))
    gaps = ((sampled.place(start.stepped(step)).points - placed.points) * directions).sum(axis=1)
    products, pull = sampled.normal_equations(placed, rows, directions, gaps, np.ones(count, bool))
    assert step @ products @ step == pytest.approx(gaps @ gaps, rel=0.005)
    assert np.linalg.norm(products @ step - pull) < 0.005 * np.linalg.norm(pull)


def test_a_prone_feet_first_torso_gets_each_vertex_on_its_own_anatomy(template, truth):
    top, bottom = truth[template.span("vertebrae_C7"), 2].mean(), truth[template.span("hip_left"), 2].min() - 40
    motion = affine(Rotation.from_rotvec([np.pi, 0, 0]).as_matrix(), [30, -50, 400])
    case = case_of(template, truth, "*", extra={"kidney_left": None}, top=top, bottom=bottom)
    body, truth = registered(moved(case, motion)), transformed(truth, motion)
    assert vertex_errors(template, body, truth, BONES) < 1.5
    assert vertex_errors(template, body, truth, ORGANS) < 4
    expected = {"liver": "observed", "femur_left": "partial", "foot_left": "inferred", "kidney_left": "absent"}
    assert {name: body.status[name] for name in expected} == expected
    assert ("absent", "kidney_left") in codes(body)
    assert not body.observed[template.within("foot_left", "kidney_left")].any()
    assert np.nanmean(body.residuals[body.observed]) < 0.3


def test_an_unsided_bone_in_another_axis_order_gives_the_same_body(template, truth):
    case = case_of(template, truth, "hip_*", "femur_*", rename={"femur_left": "femur", "femur_right": "femur"})
    first, second = registered(case), registered(stored_otherwise(case))
    assert vertex_errors(template, first, truth, ["femur_left", "femur_right"]) < 3  # a shaft has few marks to go by
    assert np.linalg.norm(first.vertices - second.vertices, axis=1)[first.observed].mean() < 0.3


def test_limb_bones_are_placed_from_the_skin_alone(template):
    truth = warped(template.posed(template.mesh.points, posture(template.skeleton, "down", "bent")), seed=2)
    body = registered(case_of(template, truth, "skin", spacing_mm=3))
    limbs = template.within("humerus_left", "ulna_right", "femur_left", "tibia_right")
    assert np.linalg.norm(body.vertices - truth, axis=1)[limbs].mean() < 12
    assert body.status["femur_left"] == "inferred"


def test_one_unnumbered_vertebra_is_said_to_be_ambiguous(template, truth):
    level = truth[template.span("vertebrae_T9"), 2].mean()
    case = case_of(
        template, truth, *VERTEBRAE, rename=dict.fromkeys(VERTEBRAE, "vertebrae"), top=level + 12, bottom=level - 12
    )
    assert "ambiguous_placement" in {finding.code for finding in registered(case).findings}


def test_all_bone_in_one_label_keeps_the_numbering(template, truth):
    top, bottom = truth[template.span("vertebrae_T2"), 2].mean(), truth[template.span("hip_left"), 2].min() - 40
    body = registered(case_of(template, truth, *BONES, rename=dict.fromkeys(BONES, "bone"), top=top, bottom=bottom))
    assert vertex_errors(template, body, truth, (*VERTEBRAE[10:], *RIBS, "sacrum")) < 2.5


def test_one_kidney_in_a_label_for_both_leaves_the_other_absent(template, truth):
    rename = {"kidney_left": "kidneys", "kidney_right": "kidneys"}
    body = registered(
        case_of(
            template, truth, "kidney_*", "vertebrae_L*", "spleen", "liver", rename=rename, extra={"kidney_right": None}
        )
    )
    assert (body.status["kidney_left"], body.status["kidney_right"]) == ("observed", "absent")
    assert vertex_errors(template, body, truth, ["kidney_left"]) < 4


def test_what_a_segmenter_leaves_out_is_kept(template, truth):
    case = case_of(template, truth, *LOWER_SPINE, "sacrum", "hip_*", "rib_left_9", "rib_left_10")
    joints, masks = template.joint_regressor @ truth, dict(case.segmentation.masks)
    for name, joint, is_kept in (
        ("rib_left_9", "rib_left_9", lambda mm: mm > 35),
        ("sacrum", "vertebrae_L5", lambda mm: mm < 75),
    ):
        places = transformed(np.argwhere(masks[name].voxels), masks[name].grid.index_to_ras)
        voxels = masks[name].voxels.copy()
        voxels[masks[name].voxels] = is_kept(np.linalg.norm(places - joints[template.skeleton.index(joint)], axis=1))
        masks[name] = Volume(voxels, masks[name].grid).cropped()
    body = registered(replace(case, segmentation=replace(case.segmentation, masks=masks)))
    misses = np.linalg.norm(body.vertices - truth, axis=1)
    for name in ("rib_left_9", "sacrum"):
        assert misses[template.within(name) & ~body.observed].mean() < 4, name


def test_a_sixth_lumbar_vertebra_is_fitted_around(template, truth):
    joints = template.joint_regressor @ truth
    step = joints[template.skeleton.index("vertebrae_L4")] - joints[template.skeleton.index("vertebrae_L5")]
    raised = truth + np.outer(template.within(*LOWER_SPINE), step)
    extra, rename = {"skull": template.part(truth, "vertebrae_L5")}, {"skull": "vertebrae_L6"}
    body = registered(case_of(template, raised, *LOWER_SPINE, "sacrum", "hip_*", extra=extra, rename=rename))
    assert codes(body) == {("extra_vertebra", "vertebrae_L5")}
    assert vertex_errors(template, body, raised, (*LOWER_SPINE, "sacrum")) < 1.5


def test_four_lumbar_vertebrae_leave_the_fifth_absent(template, truth):
    joints = template.joint_regressor @ truth
    step = joints[template.skeleton.index("vertebrae_L4")] - joints[template.skeleton.index("vertebrae_L5")]
    lowered = truth - np.outer(template.within(*LOWER_SPINE), step)
    body = registered(case_of(template, lowered, *LOWER_SPINE, "sacrum", extra={"vertebrae_L5": None}))
    assert codes(body) == {("missing_vertebra", "vertebrae_L5")}
    assert body.status["vertebrae_L5"] == "absent"
    assert vertex_errors(template, body, lowered, (*LOWER_SPINE[:-1], "sacrum")) < 1.5


def test_faulty_labels_are_found_and_do_not_bend_the_fit(template, truth):
    far_from_spleen = truth[template.span("spleen")].mean(axis=0) + np.array([0, 60, -170])
    twelfth = template.part(truth, "rib_left_12")
    extra = {
        "stomach": ball(far_from_spleen, 18),
        "pancreas": Mesh(twelfth.points - [0, -8, 32], twelfth.faces),
        "rib_right_12": None,
    }
    rename = {"stomach": "spleen", "pancreas": "rib_left_12", "vertebrae_L3": "vertebrae_L2"}
    case = case_of(template, truth, *LOWER_SPINE, "spleen", "rib_*_9", "rib_*_1?", extra=extra, rename=rename)
    masks = dict(case.segmentation.masks)
    ninth = masks["rib_left_9"]
    front = transformed(np.argwhere(np.ones(ninth.grid.shape)), ninth.grid.index_to_ras)[:, 1].reshape(ninth.grid.shape)
    front = front > np.percentile(truth[template.span("rib_left_9"), 1], 75)
    masks["rib_left_9"] = Volume(ninth.voxels & ~front, ninth.grid).cropped()
    masks["rib_left_10"] = union([masks["rib_left_10"], Volume(ninth.voxels & front, ninth.grid)])
    body = registered(replace(case, segmentation=replace(case.segmentation, masks=masks)))
    assert codes(body) == {
        ("stray_islands", "spleen"),
        ("extra_rib", "rib_left_12"),
        ("absent", "rib_right_12"),
        ("label_spans_bones", "vertebrae_L2"),
        ("swapped_rib_piece", "rib_left_10"),
    }
    for name in ("vertebrae_L2", "vertebrae_L3", "rib_left_9", "rib_left_10", "rib_left_12", "spleen"):
        assert vertex_errors(template, body, truth, [name]) < 3, name


@pytest.mark.parametrize(("name", "radius_mm"), [("femur_left", 5), ("urinary_bladder", 25)])
def test_a_false_label_does_not_drag_the_body(template, truth, name, radius_mm):
    above_spleen = truth[template.span("spleen")].mean(axis=0) + np.array([0, 0, 80])
    body = registered(
        case_of(template, truth, "liver", "spleen", "kidney_*", extra={name: ball(above_spleen, radius_mm)})
    )
    assert ("false_label", name) in codes(body)
    assert np.linalg.norm(body.vertices - truth, axis=1)[template.within(*LOWER_SPINE)].mean() < 20


def test_landmarks_place_what_the_scan_does_not_show(template):
    truth = template.posed(template.mesh.points, posture(template.skeleton, "down", "spread"))
    marks = landmarks_on(template, dict.fromkeys(("Heel L", "patella_right", "crown"), np.zeros(3)))
    given = dict(zip(("Heel L", "patella_right", "crown"), marks.on(truth[marks.vertices]), strict=True))
    body = registered(replace(case_of(template, truth, "hip_*", "sacrum"), landmarks=given))
    assert np.linalg.norm(marks.on(body.vertices[marks.vertices]) - list(given.values()), axis=1).max() < 3
    with pytest.raises(InputError, match="xiphoid"):
        landmarks_on(template, {"F-1": np.zeros(3)})
