"""Bodies as voxels: what lies where, and what it weighs."""

from dataclasses import replace

import igl
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import BONES, STRUCTURES
from bosslib.estimation.default_patient import default_patient
from bosslib.geometry.mesh import Mesh, joined
from bosslib.geometry.outlines import outlines
from bosslib.geometry.runs import pockets
from bosslib.geometry.transforms import affine, transformed
from bosslib.geometry.volume import Grid
from bosslib.phantoms.tissues import TISSUES, tissues_with
from bosslib.phantoms.voxels import PAINTING_ORDER, VALUES, label_map
from bosslib.workflows.export import ExportOptions, export
from bosslib.workflows.sample import SampleOptions, sample
from synthetic_bodies import ball

GRID = Grid.covering(np.full(3, -30.0), np.full(3, 30.0), 2.0)
MASKS = arrays(bool, (4, 6, 7), elements=st.booleans(), fill=st.nothing())


def phantom_of(body, spacing_mm=2.0):
    return export(ExportOptions(body, spacing_mm=spacing_mm)).phantom


@pytest.fixture(scope="module")
def woman(model):
    return default_patient(model, Patient("F", 165, 62))


@pytest.fixture(scope="module", params=["default", "sampled"])
def phantom(request, woman):
    return phantom_of(woman if request.param == "default" else sample(SampleOptions(seed=4)).bodies["body_0001"])


@pytest.mark.parametrize("handedness", [1, -1])
def test_voxels_are_those_that_winding_numbers_put_inside_on_a_tilted_grid_that_cuts_the_mesh(template, handedness):
    mesh = template.part(template.mesh.points, "vertebrae_L3")
    axes = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix() * [1.5, 2.0, 2.5 * handedness]
    grid = Grid((22, 24, 20), affine(axes, mesh.points.mean(axis=0) - axes @ [11, 12, 10]))
    centres = transformed(np.argwhere(np.ones(grid.shape)), grid.index_to_ras)
    expected = igl.winding_number(mesh.points, mesh.faces.astype(np.int64), centres).reshape(grid.shape) > 0.5
    assert expected[0].any()
    assert np.array_equal(label_map({"liver": mesh}, grid).voxels > 0, expected)


def test_corners_and_edges_exactly_on_voxel_centres_leave_no_streaks():
    tips = np.concatenate([np.eye(3), -np.eye(3)]) * 20
    faces = np.array([[0, 1, 2], [1, 3, 2], [3, 4, 2], [4, 0, 2], [1, 0, 5], [3, 1, 5], [4, 3, 5], [0, 4, 5]])
    inside = label_map({"liver": Mesh(tips, faces)}, GRID).voxels > 0
    reach = np.abs(np.indices(GRID.shape) - 15).sum(axis=0)
    assert inside[reach < 10].all()
    assert not inside[reach > 10].any()


def test_a_surface_that_passes_through_itself_has_no_hole():
    halves = [ball((-6, 0, 0), 15), ball((6, 0, 0), 15)]
    first, second = (label_map({"skin": half}, GRID).voxels > 0 for half in halves)
    assert (first & second).any()
    assert np.array_equal(label_map({"skin": joined(halves)}, GRID).voxels > 0, first | second)


def test_bone_wins_over_organs_and_those_over_flesh_in_whatever_order_they_are_given():
    meshes = {"sternum": ball((9, 0, 0), 8), "heart": ball((0, 0, 0), 8), "skin": ball((0, 0, 0), 25)}
    for given_order in (meshes, dict(reversed(meshes.items()))):
        found = label_map(given_order, GRID).at(np.array([[4.0, 0, 0], [-4, 0, 0], [-16, 0, 0], [-28, 0, 0]]), 0)
        assert found.tolist() == [VALUES["sternum"], VALUES["heart"], VALUES["skin"], 0]
    assert sorted(PAINTING_ORDER) == sorted(STRUCTURES)


@given(MASKS)
def test_pockets_are_what_a_flood_from_outside_does_not_reach(mask):
    for voxels in (np.pad(mask, 1), np.pad(~mask | np.roll(mask, 1), 1)):
        assert np.array_equal(pockets(voxels), np.flatnonzero(ndimage.binary_fill_holes(voxels) & ~voxels))


@given(MASKS)
def test_outlines_surround_each_voxel_of_the_mask_an_odd_number_of_times(mask):
    inside = np.zeros_like(mask)
    for corners in outlines(mask):
        for (k, j, i), (_, next_j, next_i) in zip(corners, np.roll(corners, -1, axis=0), strict=True):
            assert (j == next_j) != (i == next_i)
            inside[k, min(j, next_j) : max(j, next_j), i:] ^= True
    assert np.array_equal(inside, mask)


def test_each_structure_has_its_mesh_s_volume_in_the_final_label_map(phantom):
    counts = sum(np.bincount(plane.ravel(), minlength=len(VALUES) + 1) for plane in phantom.labels.voxels)
    counts[VALUES["skin"]] = counts[1:].sum()
    for name, mesh in phantom.meshes.items():
        assert counts[VALUES[name]] * 0.008 == pytest.approx(mesh.volume_ml, rel=0.02), name


def test_restoring_volumes_takes_only_what_a_structure_has_too_much_and_stays_at_the_surfaces(phantom):
    plain, final = label_map(phantom.meshes, phantom.grid).voxels, phantom.labels.voxels
    changed = np.argwhere(plain != final)
    before, after = plain[tuple(changed.T)], final[tuple(changed.T)]
    assert after.all()
    assert len(changed) < 0.02 * np.count_nonzero(final)
    for name, mesh in phantom.meshes.items():
        if name != "skin" and VALUES[name] in before:
            assert np.count_nonzero(plain == VALUES[name]) * 0.008 > mesh.volume_ml
        if name != "skin" and len(own := changed[after == VALUES[name]]):
            centres = transformed(own, phantom.grid.index_to_ras)
            assert igl.signed_distance(centres, mesh.points, mesh.faces.astype(np.int64))[0].max() < 6.1


def test_no_air_is_shut_in_and_the_body_is_clear_of_the_border(phantom):
    air, count = ndimage.label(phantom.labels.voxels == 0)
    assert count == 1
    assert all(np.take(air, [0, -1], axis).all() for axis in range(3))


def test_an_absent_organ_stays_absent_and_flesh_takes_its_place(woman, template):
    result = export(ExportOptions(replace(woman, status=woman.status | {"spleen": "absent"}), spacing_mm=5))
    labels, inside = result.phantom.labels, phantom_of(woman, 5).labels.voxels == VALUES["spleen"]
    assert VALUES["spleen"] not in labels.voxels
    assert np.mean(labels.voxels[inside] == VALUES["skin"]) > 0.9
    assert "spleen" not in result.phantom.names.values()
    assert "Absent: spleen." in result.summary


def test_a_spacing_too_coarse_for_a_structure_is_reported(woman):
    assert "-100%" in export(ExportOptions(woman, spacing_mm=40)).summary


@pytest.mark.parametrize(
    ("sex", "height", "weight"), [("F", 150, 42), ("F", 165, 130), ("M", 178, 76), ("M", 198, 170), (None, 170, 70)]
)
def test_a_default_patient_s_phantom_weighs_what_was_asked_for(model, sex, height, weight):
    phantom = phantom_of(default_patient(model, Patient(sex, height, weight)), 4)
    assert phantom.mass_kg == pytest.approx(weight, rel=0.03)


def test_the_flesh_follows_the_body_and_not_what_is_stated_of_it(model, woman):
    heavy = replace(default_patient(model, Patient("F", 165, 110)), patient=Patient("F"))
    unstated = replace(woman, patient=Patient("F"))
    densities = [phantom_of(body).tissues["skin"].density for body in (heavy, woman, unstated)]
    assert 0.95 <= densities[0] < densities[1] == densities[2] <= 1.05


def test_every_structure_has_a_whole_tissue_with_a_usual_ct_number():
    tissues = tissues_with()
    assert tissues.keys() == STRUCTURES.keys()
    assert all(tissue.shares.sum() == pytest.approx(1, abs=1e-5) for tissue in TISSUES.values())
    assert [TISSUES[name].hounsfield for name in ("air", "water")] == [-1000, 0]
    assert -100 < TISSUES["adipose"].hounsfield < -60
    assert 40 < tissues["liver"].hounsfield < 70
    assert all(300 < tissues[name].hounsfield < 1200 for name in BONES)
