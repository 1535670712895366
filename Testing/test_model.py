"""The shipped model."""

import igl
import numpy as np
import pytest

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import BONES, STRUCTURES, VERTEBRAE
from bosslib.files.model_file import SHIPPED_MODEL
from bosslib.geometry.transforms import MIRROR
from bosslib.model.collisions import pushed_out, within_skin
from bosslib.model.measures import height_cm, weight_kg
from bosslib.model.postures import posture, with_angles
from bosslib.model.tape import Tape


def outside_skin(template, vertices):
    skin = template.part(vertices, "skin")
    return igl.fast_winding_number(skin.points, skin.faces.astype(np.int64), vertices[~template.layer("skin")]) < 0.5


def test_it_is_small_and_carries_its_credits(model):
    assert SHIPPED_MODEL.stat().st_size < 8e6
    assert model.credits == SHIPPED_MODEL.with_name("CREDITS.md").read_text(encoding="utf-8")


def test_every_structure_is_closed_manifold_and_well_shaped(template):
    assert template.names == tuple(STRUCTURES)
    for name, mesh in template.parts(template.mesh.points).items():
        assert not mesh.rim.any(), name
        assert len(np.unique(mesh.half_edges, axis=0)) == len(mesh.half_edges), name
        assert mesh.volume_ml > 0, name
        smallest_angles = igl.internal_angles(mesh.points, mesh.faces.astype(np.int64)).min(axis=1)
        assert np.degrees(np.percentile(smallest_angles, 5)) > 20, name


def test_right_bones_mirror_the_left_ones(template):
    for name in (name for name in BONES if STRUCTURES[name].side == "left"):
        left, right = (template.mesh.points[template.span(each)] for each in (name, STRUCTURES[name].twin))
        assert np.allclose(left * MIRROR, right, atol=0.02)


def test_one_tree_moves_every_vertex_and_each_bone_rigidly(template):
    skeleton = template.skeleton
    assert len(skeleton.names) >= 63
    assert skeleton.lineage[:, 0].all()
    assert np.allclose(template.skin_weights.sum(axis=1), 1)
    assert np.allclose(template.joint_regressor.sum(axis=1), 1)
    posed = template.posed(template.mesh.points, posture(skeleton, "up", "spread"))
    for name in BONES:
        before, after = (template.part(vertices, name).point_areas for vertices in (template.mesh.points, posed))
        assert np.allclose(before, after), name


@pytest.mark.parametrize(
    ("arms", "angles"),
    [
        ("down", {}),
        ("up", {}),
        ("down", {"femur": (80, 0, 0), "tibia": (-90, 0, 0)}),
        ("down", {name: (-3.5 if "L" in name else -1.2, 1.5, 0.7) for name in VERTEBRAE}),
    ],
    ids=["at rest", "arms overhead", "hips and knees bent", "spine bent"],
)
def test_nothing_comes_through_the_skin_and_no_joint_collapses(template, arms, angles):
    vertices = template.posed(
        template.mesh.points, with_angles(template.skeleton, posture(template.skeleton, arms), angles)
    )
    assert not outside_skin(template, vertices).any()
    before, after = (template.part(each, "skin").volume_ml for each in (template.mesh.points, vertices))
    assert after == pytest.approx(before, rel=0.06)


@pytest.mark.parametrize(
    "patient", [Patient("F", 152, 48), Patient("F", 165, 90), Patient("M", 175, 75), Patient("M", 195, 120)], ids=str
)
def test_the_expected_body_has_the_height_and_weight_asked_for(model, patient):
    rest = model.rest_vertices(model.space.given(patient)[0])
    assert height_cm(model.template, rest) == pytest.approx(patient.height_cm, abs=0.5)
    assert weight_kg(model.template, rest, patient.sex) == pytest.approx(patient.weight_kg, rel=0.04)


def test_a_woman_has_wider_hips_and_narrower_shoulders_than_a_man_of_her_size(model):
    tape = Tape(model.template)
    woman, man = (
        tape.read(tape.sites @ model.rest_vertices(model.space.given(Patient(sex, 170, 70))[0])) for sex in "FM"
    )
    assert woman["hip"] > man["hip"] + 30
    assert woman["biacromial_breadth"] < man["biacromial_breadth"] - 10


def test_a_skin_that_is_too_tight_swells_unless_it_was_measured(template):
    vertices, skin = template.mesh.points.copy(), template.span("skin")
    vertices[skin, 1] -= (
        36
        * np.exp(-(((vertices[skin, 2] - vertices[template.span("sternum"), 2].mean()) / 150) ** 2))
        * (vertices[skin, 1] > vertices[template.span("heart"), 1].mean())
    )
    assert outside_skin(template, vertices).sum() > 300
    swollen = within_skin(template, vertices, np.zeros(len(vertices), bool))
    assert not outside_skin(template, swollen).any()
    assert np.array_equal(swollen[skin.stop :], vertices[skin.stop :])
    yielded = within_skin(template, vertices, template.layer("skin"))
    assert np.array_equal(yielded[skin], vertices[skin])
    assert outside_skin(template, yielded).sum() < outside_skin(template, vertices).sum() / 10


def test_a_bone_that_is_not_held_leaves_the_one_that_is(template):
    def overlap(vertices):
        lower = template.part(vertices, "vertebrae_L3")
        distances = igl.signed_distance(
            vertices[template.span("vertebrae_L2")], lower.points, lower.faces.astype(np.int64)
        )[0]
        return np.count_nonzero(distances < -1)

    names = ["vertebrae_L2", "vertebrae_L3"]
    vertices = template.mesh.points - np.outer(template.within(names[0]), [0, 0, 9])
    apart = pushed_out(template, vertices, names, names, template.within(names[1]))
    assert overlap(vertices) > 50
    assert overlap(apart) < 5
    assert np.array_equal(apart[template.span(names[1])], vertices[template.span(names[1])])
