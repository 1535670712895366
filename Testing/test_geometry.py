from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from bosslib.geometry.contacts import encloses, heights_above
from bosslib.geometry.fairing import CREASE_COSINE, face_pairs, uncreased
from bosslib.geometry.mesh import Mesh, joined
from bosslib.geometry.rasters import contour, voxelised
from bosslib.geometry.runs import filled
from bosslib.geometry.transforms import affine, rigid_fit, transformed
from bosslib.geometry.volume import Grid, Volume, union
from synthetic_bodies import ball

seeds = st.integers(0, 10_000)


def any_grid(seed, shape):
    random = np.random.default_rng(seed)
    linear = Rotation.random(random_state=seed).as_matrix() * random.uniform(0.5, 3, 3) * random.choice([-1, 1], 3)
    return Grid(shape, affine(linear, random.uniform(-200, 200, 3)))


@given(seeds, st.sampled_from(list(permutations(range(3)))))
def test_the_axial_view_is_the_same_for_every_storage_order(seed, order):
    grid = any_grid(seed, (4, 5, 6))
    volume = Volume(np.arange(120).reshape(grid.shape), grid)
    voxels = volume.voxels.transpose(order)
    turned = Volume(voxels, Grid(voxels.shape, grid.index_to_ras[:, [*order, 3]]))
    flipped = Volume(
        voxels[::-1], turned.grid.part(np.array([len(voxels) - 1, 0, 0]), voxels.shape, np.array([-1, 1, 1]))
    )
    assert np.array_equal(flipped.axial().voxels, volume.axial().voxels)
    assert flipped.axial().grid.same_as(volume.axial().grid)
    assert volume.axial().at(transformed(np.array([[1, 2, 3]]), grid.index_to_ras), -1) == volume.voxels[1, 2, 3]


@given(seeds)
def test_a_mask_survives_becoming_an_outward_facing_mesh_on_any_grid(seed):
    grid = any_grid(seed, (12, 14, 16))
    inside = np.linalg.norm(np.moveaxis(np.indices(grid.shape), 0, -1) - [5.3, 6.1, 8.2], axis=-1) < 5
    mesh = contour(Volume(inside, grid))
    assert mesh.volume_ml == pytest.approx(inside.sum() * grid.voxel_ml, rel=0.05)
    assert not mesh.rim.any()
    assert np.array_equal(voxelised(mesh, grid).voxels, inside)
    assert np.array_equal(filled(mesh, grid).voxels, inside)


@given(seeds)
def test_cropped_masks_unite_where_they_lay(seed):
    grid, labels = any_grid(seed, (9, 9, 9)), np.zeros((9, 9, 9), int)
    labels[1:3, 2:4, 5:9], labels[4:8, 0:3, 1:2] = 1, 2
    both, whole = union([Volume(labels == value, grid).cropped() for value in (2, 1)]), Volume(labels, grid).cropped()
    assert np.array_equal(both.voxels, whole.voxels)
    assert both.grid.same_as(whole.grid)


@given(seeds)
def test_a_rigid_motion_is_recovered(seed):
    points, rotation = np.random.default_rng(seed).normal(0, 50, (8, 3)), Rotation.random(random_state=seed).as_matrix()
    found, offset = rigid_fit(points, points @ rotation.T + [1, 2, 3], np.ones(8))
    assert np.allclose(found, rotation)
    assert np.allclose(offset, [1, 2, 3])


def test_points_in_the_overlap_of_a_surface_with_itself_are_inside():
    two = joined([ball((0, 0, 0), 20), ball((0, 15, 0), 20)])
    points = np.array([[0.1, 7, 0.2], [0.1, -15, 0.2], [0.1, 30, 0.2], [0.1, -25, 0.2], [30, 7, 0.2]])
    assert encloses(two, points).tolist() == [True, True, True, False, False]


def test_heights_are_signed_and_end_at_their_reach():
    heights = heights_above(ball((0, 0, 0), 20), np.array([[17.0, 0, 0], [0, 24, 0], [0, 0, 60]]), reach_mm=10)[0]
    assert heights == pytest.approx([-3, 4, np.nan], abs=0.4, nan_ok=True)


def test_a_crease_is_relaxed_and_the_rest_is_left():
    def sharpest(mesh):
        normals = mesh.face_vectors / np.linalg.norm(mesh.face_vectors, axis=1)[:, None]
        return np.prod(normals[face_pairs(mesh)], axis=1).sum(axis=1).min()

    mesh = ball((0, 0, 0), 20)
    points = mesh.points.copy()
    points[mesh.faces[500, 0]] += 3 * (points[mesh.faces[500, 1]] - points[mesh.faces[500, 0]])
    relaxed = uncreased(Mesh(points, mesh.faces))
    assert sharpest(Mesh(points, mesh.faces)) < CREASE_COSINE <= sharpest(Mesh(relaxed, mesh.faces))
    assert (relaxed != points).any(axis=1).sum() < 30


@given(seeds, st.tuples(*[st.integers(1, 3)] * 3))
def test_each_voxel_of_a_mask_is_counted_in_the_block_that_it_lies_in(seed, steps):
    grid, steps = any_grid(seed, (7, 8, 9)), np.array(steps)
    mask = Volume(np.random.default_rng(seed).random(grid.shape) < 0.4, grid).axial()
    blocks = mask.summed(steps)
    nearest = np.rint(blocks.grid.index(transformed(np.argwhere(mask.voxels), mask.grid.index_to_ras))).astype(int)
    counts = np.zeros(blocks.grid.shape, int)
    np.add.at(counts, tuple(nearest.T), 1)
    assert np.array_equal(blocks.voxels, counts)


@given(seeds)
def test_a_mask_keeps_its_place_on_another_grid(seed):
    grid = any_grid(seed, (21, 21, 21))
    inside = np.linalg.norm(np.moveaxis(np.indices(grid.shape), 0, -1) - 10, axis=-1) < 10
    moved = Volume(inside, grid).resampled(any_grid(seed + 1, (1, 1, 1)))
    assert moved.voxels.sum() * moved.grid.voxel_ml == pytest.approx(inside.sum() * grid.voxel_ml, rel=0.05)
    centre = transformed(np.argwhere(moved.voxels), moved.grid.index_to_ras).mean(axis=0)
    assert centre == pytest.approx(grid.corners.mean(axis=0), abs=0.5)
