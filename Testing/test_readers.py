"""Properties of the readers, on random files; and their limits, under a cap on memory."""

import gzip
import io
import json
import subprocess
import sys
import zlib
from itertools import permutations

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st

import input_files as forms
import other_writers as writers
import small_scan as scan
from bosslib.errors import InputError
from bosslib.files.cases import CaseFiles, read_case
from bosslib.files.dicom.stacks import Stack
from bosslib.files.images import read_volume, write_nifti
from bosslib.files.meshes import read_mesh, write_mesh
from bosslib.files.sparse_gzip import SparseGzip
from bosslib.geometry.rasters import contour
from bosslib.geometry.volume import Grid, Volume
from bosslib.surfaces.segmentation import Segmentation
from test_geometry import any_grid, seeds
from test_input_forms import nifti, patched, replaced, text_file

orders = st.sampled_from(list(permutations(range(3))))
signs = st.tuples(*[st.sampled_from([-1, 1])] * 3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A new one for each example."""
    return lambda: tmp_path_factory.mktemp("example")


def any_volume(seed, dtype=np.int16, shape=(4, 5, 6)):
    return Volume(np.random.default_rng(seed).integers(0, 100, shape).astype(dtype), any_grid(seed, shape))


def assert_same(found, volume):
    assert np.array_equal(found.at(scan.places(volume.grid).reshape(-1, 3), -1), volume.voxels.ravel())
    assert found.voxels.size == volume.voxels.size


def with_qform_only(path, volume):
    return writers.write_nifti(path, volume, change=lambda x: (x.set_qform(x.affine, 1), x.set_sform(None, 0)))


WRITERS = {
    "a.nii": writers.write_nifti,
    "qform.nii.gz": with_qform_only,
    "ours.nii.gz": write_nifti,
    "a.nrrd": writers.write_with_itk,
    "a.mha": writers.write_with_itk,
    "dicom": writers.write_dicom_ct,
}


@pytest.mark.parametrize("name", WRITERS)
@given(seed=seeds, order=orders, signs=signs, dtype=st.sampled_from(["u2", "i2", "i4", "f4", "f8"]))
def test_every_voxel_keeps_its_place_in_the_world(folder, name, seed, order, signs, dtype):
    volume, path = any_volume(seed, dtype), folder() / name
    WRITERS[name](path, scan.restored(volume, order, signs))
    assert_same(read_volume(path), volume)


@given(seed=seeds, order=orders, signs=signs)
def test_a_qform_along_the_axes_is_exact_even_for_a_half_turn(folder, seed, order, signs):
    volume = scan.restored(Volume(any_volume(seed).voxels, Grid((4, 5, 6), scan.GRID.index_to_ras)), order, signs)
    found = read_volume(with_qform_only(folder() / "a.nii", volume))
    assert np.allclose(found.grid.index_to_ras, volume.grid.index_to_ras, atol=1e-5)


@given(seeds, st.lists(st.integers(0, 70_000), min_size=2, max_size=6), st.integers(0, 9), st.booleans())
def test_runs_of_zeros_in_a_gzip_file_are_read_and_foreseen(seed, runs, level, in_two_members):
    random = np.random.default_rng(seed)
    body = b"".join(bytes(count) + random.bytes(count % 50) + b"\1" for count in runs[1:])
    content, split, stream = body + bytes(runs[0]), len(body) // 2 * in_two_members, io.BytesIO()
    for part in filter(None, (content[:split], content[split:])):
        with gzip.GzipFile("a name", "wb", level, stream) as member:
            member.write(part)
    file = SparseGzip(stream)
    assert file.read(len(body) - 1) == body[:-1]
    assert not file.ends_with_zeros(runs[0] + 1)
    assert file.read(1) == b"\1"
    assert file.ends_with_zeros(runs[0]) or in_two_members
    assert file.read(runs[0]) == bytes(runs[0])
    file.check()
    with pytest.raises((EOFError, zlib.error)):
        file.read(1)


@given(seeds, st.integers(1, 9))
def test_a_label_map_read_in_slabs_gives_each_value_its_voxels(seed, step):
    labels = any_volume(seed, np.uint8, (9, 5, 6))
    slabs = [(first, labels.voxels[first : first + step] // 20) for first in range(0, 9, step)]
    found = Segmentation.from_slabs(labels.grid, slabs, {1: "a", 2: "a", 3: "b", 9: "c"})
    assert (found.empty, found.values) == (("c",), {"a": 1, "b": 3, "label 4": 4, "c": 9})
    for label, values in {"a": [1, 2], "b": [3], "label 4": [4]}.items():
        inside = found.masks[label].at(scan.places(labels.grid).reshape(-1, 3), 0)
        assert np.array_equal(inside, np.isin(labels.voxels.ravel() // 20, values))


@given(seeds, st.floats(-0.5, 0.5))
def test_shuffled_slices_of_a_tilted_gantry_give_back_their_grid(seed, shear):
    grid, order = any_grid(seed, (30, 4, 5)), np.random.default_rng(seed).permutation(30)
    grid.index_to_ras[:, 0] += shear * grid.index_to_ras[:, 1]
    positions = scan.places(grid)[order[order % 7 != 3], 0, 0].round(3)
    stack = Stack.of("a series", positions, grid.index_to_ras[:3, 1:3].T, (4, 5))[0]
    assert stack.grid.axial().same_as(grid.axial())


@pytest.mark.parametrize("suffix", [".ply", ".stl", ".vtk", ".vtp"])
@given(seed=seeds, binary=st.booleans(), frame=st.sampled_from(["LPS", "RAS"]), kept=st.floats(0, 1))
def test_a_mesh_is_read_whole_or_refused_wherever_it_is_cut(folder, suffix, seed, binary, frame, kept):
    mesh = contour(Volume(np.ones((2, 3, 4), bool), any_grid(seed, (2, 3, 4))))
    path = writers.write_mesh(folder() / f"a{suffix}", mesh, frame, binary=binary)
    assert read_mesh(path).points.mean(axis=0) == pytest.approx(mesh.points.mean(axis=0), abs=0.01)
    assert read_mesh(path).volume_ml == pytest.approx(mesh.volume_ml, rel=0.01)
    path.write_bytes(path.read_bytes()[: int(kept**0.3 * (path.stat().st_size - 20))])
    with pytest.raises(InputError):
        read_mesh(path)


@pytest.mark.parametrize("form", ["clean", "dicom_seg", "rtstruct", "seg_nrrd_without_layers_or_values"])
def test_a_damaged_header_is_read_or_refused_and_never_a_crash(form, tmp_path):
    case, random, refused = forms.FORMS[form](tmp_path), np.random.default_rng(0), 0
    whole = case.segmentation.read_bytes()
    whole = gzip.decompress(whole) if form == "clean" else whole
    for _ in range(25):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[random.integers(0, 2500 if case.segmentation.suffix == ".dcm" else 350, 4)] = random.integers(0, 256, 4)
        case.segmentation.write_bytes(damaged.tobytes())
        try:
            read_case(case)
        except InputError:
            refused += 1
    assert refused


def with_dicom(path, **attributes):
    changed = pydicom.dcmread(path)
    changed.update(attributes)
    changed.save_as(path)
    return path


def ball_as(path):
    mesh = contour(Volume(np.ones((2, 2, 2), bool), scan.GRID))
    write_mesh(path, mesh) if path.suffix == ".ply" else writers.write_mesh(path, mesh)
    return path


def dicom_ct_claiming(folder, **attributes):
    writers.write_dicom_ct(folder / "ct", scan.ct(), **attributes)
    return CaseFiles(forms.clean(folder).segmentation, folder / "ct", "total")


def as_ct(folder, path):
    return CaseFiles(forms.clean(folder).segmentation, path, "total")


SIZES = b" 73 55 57"
CLAIMS = {
    "NIfTI": (lambda f: patched(nifti(f), 42, "3h", 2048, 2048, 3000), "claims 2048 x 2048 x 3000"),
    "NIfTI, in the limits": (lambda f: as_ct(f, patched(nifti(f), 42, "3h", 1024, 1024, 3000)), "cut short"),
    "NRRD": (lambda f: replaced(writers.write_with_itk(f / "a.nrrd", scan.ct()), SIZES, b" 9000 9000 9000"), "claims"),
    "NRRD, in the limits": (
        lambda f: as_ct(f, replaced(writers.write_with_itk(f / "a.nrrd", scan.ct()), SIZES, b" 1024 1024 3000")),
        "cut short",
    ),
    "MetaImage": (
        lambda f: replaced(writers.write_with_itk(f / "a.mha", scan.ct()), SIZES, b" 4000 4000 4000"),
        "claims",
    ),
    "CT series": (lambda f: dicom_ct_claiming(f, Rows=8000, Columns=8000), "claims 8000 x 8000 x 57"),
    "CT series, in the limits": (lambda f: dicom_ct_claiming(f, Rows=7000, Columns=7000), "cut short"),
    "CT frames": (lambda f: dicom_ct_claiming(f, NumberOfFrames=2_000_000_000), "claims"),
    "SEG": (lambda f: with_dicom(forms.dicom_seg(f).segmentation, Rows=60000, Columns=60000), "claims"),
    "RTSTRUCT": (
        lambda f: writers.write_rtstruct(f / "a.dcm", {"liver": [x * [5e3, 5e3, 1] for x in scan.ellipses()["liver"]]}),
        "claims",
    ),
    "PLY": (lambda f: replaced(ball_as(f / "liver.ply"), b"vertex 24", b"vertex 2000000000"), "too large"),
    "PLY, in the limits": (lambda f: replaced(ball_as(f / "liver.ply"), b"vertex 24", b"vertex 49000000"), "cut short"),
    "STL": (lambda f: patched(ball_as(f / "liver.stl"), 80, "I", 4_000_000_000), "too large"),
    "VTK": (lambda f: replaced(ball_as(f / "liver.vtk"), b"POINTS 24", b"POINTS 2000000000"), "too large"),
    "VTP": (lambda f: replaced(ball_as(f / "liver.vtp"), b'Points="24"', b'Points="2000000000"'), "too large"),
    "OBJ": (lambda f: text_file(f / "liver.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 2000000000\n"), "cut short"),
}
CAPPED = """
import json, resource, sys
import SimpleITK, bosslib.files.dicom.segments, bosslib.workflows.surfaces
from vtkmodules import vtkIOGeometry, vtkIOLegacy, vtkIOPLY, vtkIOXML
from bosslib.cli.main import main
with open("/proc/self/statm") as sizes:
    cap = int(sizes.read().split()[0]) * resource.getpagesize() + 400_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
print([main(["surfaces", *arguments, "-o", "out"]) for arguments in json.loads(sys.argv[1])])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_a_header_that_claims_too_much_is_refused_within_400_mb(tmp_path):
    commands = []
    for number, (write, _) in enumerate(CLAIMS.values()):
        (tmp_path / str(number)).mkdir()
        case = write(tmp_path / str(number))
        commands.append([case.segmentation, "--ct", case.ct] if isinstance(case, CaseFiles) else [case])
    arguments = json.dumps([[*map(str, command), "--labels", "total"] for command in commands])
    ended = subprocess.run([sys.executable, "-c", CAPPED, arguments], cwd=tmp_path, capture_output=True, text=True)
    assert ended.stdout.strip() == str([2] * len(CLAIMS)), ended.stderr
    messages = [line for line in ended.stderr.splitlines() if line.startswith("boss:")]
    for message, (_, cause) in zip(messages, CLAIMS.values(), strict=True):
        assert cause in message


def test_meshes_are_read_side_by_side_without_a_crash(template, tmp_path):
    mesh = template.part(template.mesh.points, "vertebrae_C3")
    write_mesh(tmp_path / "mesh.ply", mesh)
    script = """
import pathlib, sys
from bosslib import parallel
from bosslib.files.meshes import read_mesh
parallel.THREADS = 8
print(*{len(mesh.faces) for mesh in parallel.thread_map(read_mesh, [pathlib.Path(sys.argv[1])] * 1500)})
"""
    printed = subprocess.run([sys.executable, "-c", script, tmp_path / "mesh.ply"], capture_output=True, check=True)
    assert int(printed.stdout) == len(mesh.faces)
