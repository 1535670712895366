"""Each export format, read back by other code than wrote it."""

import csv
import gzip
import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import highdicom
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOGeometry import vtkGLTFReader
from vtkmodules.vtkIOPLY import vtkPLYReader

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import STRUCTURES
from bosslib.cli.main import main
from bosslib.estimation.default_patient import default_patient
from bosslib.files.body_file import write_body
from bosslib.geometry.polydata import from_triangles
from bosslib.phantoms.voxels import VALUES
from bosslib.workflows.export import ExportOptions, export

SPACING = 7.5
LPS = np.array([-1, -1, 1])


@pytest.fixture(scope="module")
def result(model, tmp_path_factory):
    """The folder of a body without its left kidney, away from the origin, from a scan of someone with a name."""
    body = default_patient(model, Patient("F", 160, 70, sources={"sex": "Jane Roe/patient.json"}))
    moved = body.vertices + np.array([31.3, -170.2, 845.7])
    folder = tmp_path_factory.mktemp("Jane Roe")
    write_body(folder / "body.boss", replace(body, vertices=moved, status=body.status | {"kidney_left": "absent"}))
    return folder


@pytest.fixture(scope="module")
def phantom(result):
    return export(ExportOptions(result, spacing_mm=SPACING)).phantom


@pytest.fixture(scope="module")
def densities(phantom):
    """Of each voxel, g/cm³."""
    table = np.full(256, 0.001205)
    table[list(phantom.names)] = [phantom.tissues[name].density for name in phantom.names.values()]
    return table[phantom.labels.voxels]


@pytest.fixture(scope="module")
def dicom(result, tmp_path_factory):
    return exported(result, "dicom", tmp_path_factory.mktemp("dicom"))


def exported(result, name, path, spacing=SPACING):
    assert (
        main(["export", str(result), "--format", name, "-o", str(path), *["--spacing", str(spacing)] * bool(spacing)])
        == 0
    )
    return path


def centroid(mesh):
    """Of the solid, RAS mm."""
    corners = mesh.points[mesh.faces]
    return np.average(corners.sum(axis=1) / 4, axis=0, weights=np.linalg.det(corners))


def assert_in_place(image, phantom):
    """An ITK image shows the right lung where the mesh is."""
    voxels = SimpleITK.GetArrayFromImage(image)
    middle = np.argwhere(phantom.labels.voxels == VALUES["lung_right"]).mean(axis=0)
    place = image.TransformContinuousIndexToPhysicalPoint(middle[::-1].tolist())
    assert place * LPS == pytest.approx(centroid(phantom.meshes["lung_right"]), abs=2)
    return voxels


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_nifti(result, phantom, tmp_path):
    image = nibabel.load(exported(result, "nifti", tmp_path) / "labels.nii.gz")
    values = {name: int(value) for value, name in json.loads((tmp_path / "labels.json").read_text()).items()}
    voxels = np.asarray(image.dataobj)
    assert set(np.unique(voxels)) == {0, *values.values()}
    assert values.keys() == STRUCTURES.keys() - {"kidney_left"}
    for name in ("liver", "femur_left", "skull"):
        place = nibabel.affines.apply_affine(image.affine, np.argwhere(voxels == values[name]).mean(axis=0))
        assert place == pytest.approx(centroid(phantom.meshes[name]), abs=3)
    assert np.array_equal(assert_in_place(SimpleITK.ReadImage(tmp_path / "labels.nii.gz"), phantom), voxels.T)
    masses = rows_of(tmp_path / "labels_masses.csv")
    assert sum(float(row["mass_g"]) for row in masses) == pytest.approx(70_000, rel=0.03)
    for row in masses:
        assert float(row["volume_ml"]) == pytest.approx(np.sum(voxels == int(row["label"])) * SPACING**3 / 1000)


@pytest.mark.parametrize("name", ["ct.nii.gz", "ct.nii", "ct.nrrd", "ct.mha"])
def test_hu(result, phantom, tmp_path, name):
    voxels = assert_in_place(SimpleITK.ReadImage(exported(result, "hu", tmp_path / name)), phantom)
    assert voxels.dtype == np.int16
    ranges = {0: (-1000, -1000), "skin": (-80, 50), "lung_left": (-850, -700), "liver": (40, 70), "skull": (800, 1200)}
    for structure, (low, high) in ranges.items():
        (number,) = np.unique(voxels[phantom.labels.voxels == VALUES.get(structure, 0)])
        assert low <= number <= high


def test_dicom_ct(dicom, phantom):
    image = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(dicom / "ct")))
    assert np.array_equal(assert_in_place(image, phantom), phantom.hounsfield.voxels)


def test_dicom_seg(dicom, phantom):
    seg = highdicom.seg.segread(dicom / "seg.dcm")
    slices = [pydicom.dcmread(path, stop_before_pixels=True) for path in sorted((dicom / "ct").iterdir())]
    numbers = seg.get_pixels_by_source_instance(
        [each.SOPInstanceUID for each in slices], combine_segments=True, assert_missing_frames_are_empty=True
    )
    values = np.array([0, *(VALUES[each.SegmentLabel] for each in seg.SegmentSequence)])
    assert np.array_equal(values[numbers], phantom.labels.voxels)
    positions = {each.SOPInstanceUID: each.ImagePositionPatient for each in slices}
    for frame in seg.PerFrameFunctionalGroupsSequence[::50]:
        source = frame.DerivationImageSequence[0].SourceImageSequence[0].ReferencedSOPInstanceUID
        assert frame.PlanePositionSequence[0].ImagePositionPatient == positions[source]
    kidney = next(each for each in seg.SegmentSequence if each.SegmentLabel == "kidney_right")
    (kind,) = kidney.SegmentedPropertyTypeCodeSequence
    assert (kind.CodeValue, kind.SegmentedPropertyTypeModifierCodeSequence[0].CodeValue) == ("64033007", "24028007")
    colour = highdicom.color.CIELabColor.from_dicom_value(kidney.RecommendedDisplayCIELabValue).to_rgb()
    assert colour == pytest.approx(STRUCTURES["kidney_right"].colour, abs=1)


def test_dicom_rtstruct(dicom, phantom):
    structures = pydicom.dcmread(dicom / "rtstruct.dcm")
    slices = [pydicom.dcmread(path, stop_before_pixels=True) for path in sorted((dicom / "ct").iterdir())]
    levels, origin = {each.SOPInstanceUID: k for k, each in enumerate(slices)}, slices[0].ImagePositionPatient
    names = {each.ROINumber: each.ROIName for each in structures.StructureSetROISequence}
    assert list(names.values()) == list(phantom.names.values())
    for roi in structures.ROIContourSequence:
        name, inside = names[roi.ReferencedROINumber], np.zeros(phantom.grid.shape, bool)
        for contour in roi.ContourSequence:
            points = (np.reshape(contour.ContourData, (contour.NumberOfContourPoints, 3)) - origin) / SPACING
            k = levels[contour.ContourImageSequence[0].ReferencedSOPInstanceUID]
            assert abs(points[:, 2] - k).max() < 1e-4
            corners = np.ceil(points[:, :2]).astype(int)
            for (i, j), (_, next_j) in zip(corners, np.roll(corners, -1, axis=0), strict=True):
                inside[k, min(j, next_j) : max(j, next_j), i:] ^= True
        labels = phantom.labels.voxels
        assert np.array_equal(inside, labels > 0 if name == "skin" else labels == VALUES[name]), name


def test_dicom_is_one_synthetic_study_of_no_one(dicom):
    paths = list(dicom.rglob("*.dcm"))
    files = [pydicom.dcmread(path, stop_before_pixels=True) for path in paths]
    assert len({(each.PatientID, each.StudyInstanceUID, each.FrameOfReferenceUID) for each in files}) == 1
    assert len({each.SOPInstanceUID for each in files}) == len(files)
    assert all(each.SyntheticData == "YES" and each.PatientName == "Synthetic^Phantom" for each in files)
    assert all(each.ImageType[0] == "DERIVED" for each in files if each.Modality != "RTSTRUCT")
    assert not any(b"Jane" in path.read_bytes() for path in paths)


def test_gate(result, phantom, densities, tmp_path):
    image = SimpleITK.ReadImage(exported(result, "gate", tmp_path) / "phantom.mhd")
    voxels = SimpleITK.GetArrayFromImage(image)
    assert np.array_equal(voxels, phantom.labels.voxels)
    assert image.GetSpacing() == (SPACING,) * 3
    assert np.array_equal(image.GetDirection(), np.eye(3).ravel())
    assert image.GetOrigin() == pytest.approx((1 - np.array(image.GetSize())) * SPACING / 2)

    elements, materials = (tmp_path / "materials.db").read_text().split("[Materials]\n")
    density = {}
    for block in materials.strip().split("\n\n"):
        name, grams, count = re.match(r"(\w+): d=([\d.]+) g/cm3 ; n=(\d+) ; state=(?:gas|solid)\n", block).groups()
        shares = dict(re.findall(r"\+el: name=(\w+) ; f=([\d.]+)", block))
        assert len(shares) == int(count)
        assert sum(map(float, shares.values())) == pytest.approx(1, abs=1e-5)
        assert all(f"\n{element}: S=" in elements for element in shares)
        density[name] = float(grams)
    count, *ranges = (line.split() for line in (tmp_path / "ranges.txt").read_text().splitlines())
    assert count == [str(len(ranges))]
    closed = [(int(low), int(high) + 1, name) for low, high, name in ranges]
    for table in (closed, json.loads((tmp_path / "voxel_materials.json").read_text())):
        lookup = {value: density[name] for low, high, name in table for value in range(low, high)}
        assert np.array_equal(np.vectorize(lookup.get)(voxels), densities)


def test_topas(result, phantom, densities, tmp_path):
    parameters = {}
    for line in (exported(result, "topas", tmp_path) / "phantom.txt").read_text().splitlines():
        if words := shlex.split(line, comments=True):
            (kind, name), values = words[0].split(":"), words[2:]
            assert name not in parameters
            assert not kind.endswith("v") or int(values.pop(0)) == len(values)
            parameters[name.removeprefix("Ge/Patient/")] = values
    assert parameters["ImagingToMaterialConverter"] == ["MaterialTagNumber"]
    assert [parameters[f"VoxelSize{axis}"] for axis in "XYZ"] == [[str(SPACING), "mm"]] * 3
    shape = [int(parameters[f"NumberOfVoxels{axis}"][0]) for axis in "ZYX"]
    tags = np.fromfile(tmp_path / parameters["InputFile"][0], "<i2").reshape(shape)
    assert np.array_equal(tags, phantom.labels.voxels)
    lookup = {}
    for tag, name in zip(parameters["MaterialTagNumbers"], parameters["MaterialNames"], strict=True):
        shares = dict(zip(parameters[f"Ma/{name}/Components"], parameters[f"Ma/{name}/Fractions"], strict=True))
        assert sum(map(float, shares.values())) == pytest.approx(1, abs=1e-4)  # TOPAS stops otherwise
        lookup[int(tag)] = float(parameters[f"Ma/{name}/Density"][0])
    assert np.array_equal(np.vectorize(lookup.get)(tags), densities)


def test_mcgpu(result, phantom, densities, tmp_path):
    text = gzip.decompress((exported(result, "mcgpu", tmp_path) / "phantom.vox.gz").read_bytes()).decode()
    header, voxels = text.split("[SECTION VOXELS HEADER v.2008-04-13]\n")[1].split("[END OF VXH SECTION]\n")
    counts, sizes, *columns = (line.split() for line in header.splitlines())
    assert [float(size) for size in sizes[:3]] == [SPACING / 10] * 3
    assert [words[0] for words in columns] == ["1", "2", "0"]
    numbers, grams = np.loadtxt(voxels.splitlines()).T.reshape(2, *map(int, counts[2::-1]))
    assert np.array_equal(grams, densities)
    materials = {row["name"]: row for row in rows_of(tmp_path / "materials.csv")}
    assert [int(row["material"]) for row in materials.values()] == list(range(1, 16))
    expected = {0: "air", "skin": "flesh", "liver": "liver", "sacrum": "light_bone", "skull": "dense_bone"}
    for name, material in expected.items():
        assert set(numbers[phantom.labels.voxels == VALUES.get(name, 0)]) == {int(materials[material]["material"])}
    assert float(materials["light_bone"]["Ca"]) < float(materials["bone"]["Ca"]) < float(materials["dense_bone"]["Ca"])


def test_glb_stands_upright_in_metres_and_is_no_mirror_image(result, phantom, tmp_path):
    reader = vtkGLTFReader()
    reader.SetFileName(str(exported(result, "glb", tmp_path / "her.glb", spacing=None)))
    reader.Update()
    blocks, meshes = reader.GetOutput().NewIterator(), []
    while not blocks.IsDoneWithTraversal():
        meshes.append(from_triangles(blocks.GetCurrentDataObject()))
        blocks.GoToNextItem()
    data = (tmp_path / "her.glb").read_bytes()
    nodes = json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")])["nodes"]
    assert [node["name"] for node in nodes] == list(phantom.meshes)
    for found, mesh in zip(meshes, phantom.meshes.values(), strict=True):
        right, front, up = mesh.points.T / 1000
        assert np.allclose(found.points, np.column_stack([-right, up, front]), atol=1e-6)
        assert found.volume_ml * 1e9 == pytest.approx(mesh.volume_ml, rel=1e-3)


def test_meshes(result, phantom, tmp_path):
    folder, reader = exported(result, "meshes", tmp_path, spacing=None) / "meshes", vtkPLYReader()
    assert {path.stem for path in folder.iterdir()} == STRUCTURES.keys() - {"kidney_left"}
    reader.SetFileName(str(folder / "liver.ply"))
    reader.Update()
    assert np.allclose(vtk_to_numpy(reader.GetOutput().GetPoints().GetData()) * LPS, phantom.meshes["liver"].points)


def test_single_files_gather_in_a_folder_and_a_second_series_leaves_none_of_the_first(result, tmp_path):
    for name in ("nifti", "hu", "seg.nrrd", "nifti"):
        exported(result, name, tmp_path, 20)
    exported(result, "dicom", tmp_path, 20)
    exported(result, "dicom", tmp_path, 30)
    assert {"labels.nii.gz", "ct.nii.gz", "phantom.seg.nrrd"} <= {path.name for path in tmp_path.iterdir()}
    assert {pydicom.dcmread(path).SliceThickness for path in (tmp_path / "ct").iterdir()} == {30}


@pytest.mark.parametrize("name", ["ct.nii.gz", "ct.nii", "ct.nrrd", "ct.mha"])
def test_a_disk_that_fills_at_the_last_bytes_leaves_the_earlier_file(result, tmp_path, name):
    resource = pytest.importorskip("resource")
    whole, limits = exported(result, "hu", tmp_path / name, 20).read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) - 5, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large|could not be written"):
            export(ExportOptions(result, "hu", tmp_path / name, 20))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (tmp_path / name).read_bytes() == whole


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("OUT --format nifti --spacing 0.2 -o new", "limit is 1,000 million"),
        ("OUT --format mcgpu --spacing 0.72 -o new", "limit is 537 million"),
        ("OUT --format nifti --spacing 0 -o new", "0.1 to 50 mm"),
        ("OUT --format nifti --spacing nan -o new", "0.1 to 50 mm"),
        ("OUT --format glb --spacing 2 -o new", "has no voxels"),
        ("OUT --format glb -o new.stl", "ends in .glb"),
        ("OUT --format gate -o new.mhd", "Give a folder"),
        ("OUT --format hu --ct mine.nii.gz -o new", "Leave out --ct"),
        ("OUT --format hu --spacing 20 -o mine.nii.gz", "BOSS did not write it"),
        ("OUT --format gate -o OUT", "holds a body"),
        ("missing --format nifti -o new", "does not exist"),
        ("OUT --format completed -o new", "scan"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(result, tmp_path, monkeypatch, capfd, arguments, words):
    monkeypatch.chdir(tmp_path)
    Path("mine.nii.gz").write_text("the user's")
    assert main(["export", *(str(result) if word == "OUT" else word for word in arguments.split())]) == 2
    (message,) = [line for line in capfd.readouterr().err.splitlines() if not line.startswith("[")]
    assert words in message
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"mine.nii.gz": "the user's"}
    assert [path.name for path in result.iterdir()] == ["body.boss"]
