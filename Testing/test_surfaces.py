import json

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from bosslib.errors import InputError
from bosslib.files.cases import CaseFiles
from bosslib.files.images import read_volume, write_nifti
from bosslib.files.meshes import write_mesh
from bosslib.geometry.rasters import voxelised
from bosslib.geometry.transforms import affine, transformed
from bosslib.geometry.volume import Grid, Volume
from bosslib.surfaces.extraction import extract_surfaces
from bosslib.surfaces.segmentation import Case, Segmentation
from bosslib.surfaces.skin import body_in_ct
from bosslib.workflows.surfaces import SurfacesOptions, make_surfaces
from synthetic_bodies import ball

GRID = Grid.covering(np.full(3, -80.0), np.full(3, 80.0), 1.5)
PLACES = transformed(np.argwhere(np.ones(GRID.shape)), GRID.index_to_ras).reshape(*GRID.shape, 3)


def scan_of(grid=GRID, **masks):
    cropped = {name: Volume(mask, grid).cropped() for name, mask in masks.items()}
    return extract_surfaces(Case("a synthetic scan", Segmentation(cropped, grid)))


def within(centre, radius_mm):
    return np.linalg.norm(PLACES - centre, axis=-1) < radius_mm


@pytest.mark.parametrize("form", ["label map", "masks", "meshes"])
def test_every_form_of_segmentation_gives_the_same_surfaces(tmp_path, form):
    balls = {"liver": ball((30, 10, 0), 30), "Left Kidney": ball((-40, -20, 20), 20)}
    masks = {name: voxelised(mesh, GRID).voxels.astype(np.uint8) for name, mesh in balls.items()}
    if form == "label map":
        write_nifti(tmp_path / "labels.nii.gz", Volume(masks["liver"] + 7 * masks["Left Kidney"], GRID))
        (tmp_path / "labels.json").write_text(json.dumps({1: "liver", 7: "Left Kidney"}))
    for name in balls:
        if form == "masks":
            write_nifti(tmp_path / f"{name}.nii.gz", Volume(255 * masks[name], GRID))
        if form == "meshes":
            write_mesh(tmp_path / f"{name}.ply", balls[name])
    surfaces = make_surfaces(SurfacesOptions(CaseFiles(tmp_path))).scan.surfaces
    for (name, surface), truth in zip(sorted(surfaces.items(), reverse=True), balls.values(), strict=True):
        assert name in ("liver", "kidney_left")
        assert surface.mesh.volume_ml == pytest.approx(truth.volume_ml, rel=0.02)
        assert surface.mesh.points.mean(axis=0) == pytest.approx(truth.points.mean(axis=0), abs=0.3)
        assert not surface.cut.any()


def test_parts_merge_and_cavities_and_islands_go():
    lung, upper = within((0, 0, 0), 40) & ~within((0, 0, 10), 8), PLACES[..., 2] > 0
    scan = scan_of(lung_upper_lobe_left=(lung & upper) | within((45, 45, 0), 7), lung_lower_lobe_left=lung & ~upper)
    assert scan.surfaces["lung_left"].mesh.volume_ml == pytest.approx(4 / 3 * np.pi * 4**3, rel=0.01)
    assert not scan.surfaces["lung_left"].mesh.pieces.any()
    assert [finding.code for finding in scan.findings] == ["stray_islands"]


def test_a_face_at_the_grids_edge_is_cut():
    liver = scan_of(liver=within((0, 0, 60), 40)).surfaces["liver"]
    assert liver.cut[liver.mesh.points[:, 2] > 80.5].all()
    assert not liver.cut[liver.mesh.points[:, 2] < 76].any()


def test_a_scan_that_ends_aslant_within_its_grid_is_cut_there():
    grid = Grid(GRID.shape, affine(Rotation.from_rotvec([0.02, 0.07, 0]).as_matrix(), np.zeros(3)) @ GRID.index_to_ras)
    scanned = PLACES @ [0.05, 0.04, 1] < 30
    scan = scan_of(
        grid,
        femur_left=within((-45, 0, 25), 20) & scanned,
        femur_right=within((45, 0, 25), 20) & scanned,
        sacrum=within((0, 0, -30), 20),
    )
    assert [surface.cut.mean() > 0.03 for surface in scan.surfaces.values()] == [True, True, False]


def test_the_reconstruction_circle_cuts():
    scan = scan_of(
        humerus_left=within((-52, 52, 0), 22) & (np.hypot(PLACES[..., 0], PLACES[..., 1]) < 80),
        liver=within((0, 0, 0), 30),
    )
    assert 0.1 < scan.surfaces["humerus_left"].cut.mean() < 0.5
    assert not scan.surfaces["liver"].cut.any()


def test_a_hollow_skin_is_filled():
    body = np.hypot(PLACES[..., 0], 1.4 * PLACES[..., 1]) < 60
    shell, solid = (
        scan_of(skin=mask).surfaces["skin"].mesh
        for mask in (body & ~ndimage.binary_erosion(body, iterations=3, border_value=1), body)
    )
    assert shell.volume_ml == pytest.approx(solid.volume_ml)


def test_an_open_mesh_is_cut_at_its_rim():
    whole = ball((0, 0, 0), 30)
    meshes = {"sacrum": whole.keeping(whole.points @ [0.5, 0.5, 0.7] > -10)}
    sacrum = extract_surfaces(Case("a synthetic scan", Segmentation(meshes=meshes))).surfaces["sacrum"]
    assert sacrum.partial
    assert 0 < sacrum.cut.mean() < 0.2


def test_a_segmentation_of_unknown_structures_is_refused_with_its_labels():
    with pytest.raises(InputError, match="tumour"):
        scan_of(tumour=within((0, 0, 0), 20))


@pytest.mark.parametrize("case", ["table-flat", "table-curved", "chest-ct"])
def test_the_skin_leaves_out_the_table(data, case):
    ours = body_in_ct(read_volume(data / "test" / case / "ct.nii.gz").axial()).voxels
    truth = read_volume(data / "test" / case / "skin-truth/segmentations/skin.nii.gz").axial().voxels > 0
    assert (ours & truth).sum() / (ours | truth).sum() > 0.98
