"""Every form of one scan gives the same surfaces through the command line, or one message that says why not."""

import gzip
import json
import os
import re
import struct
import sys
from dataclasses import replace

import nibabel
import numpy as np
import pydicom
import pytest

import input_files as forms
import other_writers as writers
import small_scan as scan
from bosslib.anatomy.structures import VERTEBRAE
from bosslib.cli.main import main
from bosslib.errors import InputError
from bosslib.files.cases import CaseFiles, read_bare_ct, read_case
from bosslib.files.label_tables import built_in_tables
from bosslib.files.meshes import read_mesh
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.rasters import contour
from bosslib.geometry.transforms import affine
from bosslib.geometry.volume import Grid, Volume
from input_files import FORMS
from small_scan import GRID, ORGANS

PROGRESS = re.compile(r"\W*\d+%")
STRUCTURES = dict(zip(("kidney_left", "liver", "lung_left", "vertebrae_L1"), ORGANS.values(), strict=True))


def run(case, output, *more):
    options = [word for option in (("--ct", case.ct), ("--labels", case.labels)) if option[1] for word in option]
    return main(list(map(str, ["surfaces", case.segmentation, *options, *more, "-o", output])))


def surfaces(case, output, *more):
    """The report, once each surface has been found to lie on its ellipsoid."""
    assert run(case, output, *more) == 0
    report = json.loads((output / "report.json").read_text())
    assert report["structures"].keys() - {"skin"} == STRUCTURES.keys()
    for name, (_, centre, radii, *_) in STRUCTURES.items():
        mesh = read_mesh(output / "meshes" / f"{name}.ply")
        assert np.average(mesh.points, 0, mesh.point_areas) == pytest.approx(centre, abs=1)
        assert mesh.volume_ml == pytest.approx(4 / 3 * np.pi * np.prod(radii) / 1000, rel=0.07)
        assert np.abs(np.linalg.norm((mesh.points - centre) / radii, axis=1) - 1).mean() * min(radii) < 1
        assert report["structures"][name]["status"] == "observed" or name == "lung_left"  # of one lobe
    if "skin" in report["structures"]:
        skin = read_mesh(output / "meshes" / "skin.ply").points
        sides = skin[np.abs(skin[:, 2]) < 100]
        assert np.abs(np.linalg.norm(sides[:, :2] / (140, 94), axis=1) - 1).max() < 0.03
    return report


def codes(report):
    return [finding["code"] for finding in report["findings"]]


def refusal(case, folder, capfd, *more):
    capfd.readouterr()
    assert run(case, folder / "out", *more) == 2
    assert not (folder / "out").exists()
    # One line apart from the progress, and so nothing from VTK, ITK or pydicom.
    (message,) = [line for line in capfd.readouterr().err.splitlines() if not PROGRESS.match(line)]
    assert not any(text in message for text in writers.IDENTITY.values())
    return message


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_surfaces(form, folder, tmp_path):
    report = surfaces(FORMS[form](folder), tmp_path / "out")
    assert not codes(report)
    assert report["unused_labels"] == ["tumour"] * (
        form in ("masks_of_every_kind", "seg_nrrd_with_layers_that_reuse_a_value")
    )


def test_a_lone_mask_goes_by_its_name_and_an_unnamed_value_is_listed(folder, tmp_path):
    assert read_case(
        CaseFiles(writers.write_nifti(folder / "liver.nii", scan.masks()["liver"]))
    ).segmentation.labels == ("liver",)
    labels = scan.label_map()
    labels.voxels[2:4, 2:4, 2:4] = 200
    case = CaseFiles(writers.write_nifti(folder / "a.nii", labels), labels="total")
    assert surfaces(case, tmp_path / "out")["unused_labels"] == ["label 200"]
    assert read_case(case).segmentation.values["label 200"] == 200


def test_each_built_in_table_names_a_value_in_its_own_way():
    fives = {table: built_in_tables()[table][5] for table in ("total", "verse", "amos", "flare22", "ct_org")}
    assert list(fives.values()) == ["liver", "vertebrae_C5", "esophagus", "aorta", "bone"]
    assert (built_in_tables()["total"][26], built_in_tables()["total_v3"][26]) == ("vertebrae_S1", "vertebrae_L6")


def ct_on_another_grid(folder):
    coarse = GRID.part(np.array([1, -2, -1]), (45, 46, 58), np.array([1.2, 1.3, 1.3]))
    return writers.write_with_itk(folder / "ct.mha", scan.restored(scan.ct(coarse)))


def ct_with_gantry_tilt(folder):
    writers.write_dicom_ct(folder, scan.ct(scan.tilted()))
    return folder


def ct_with_uneven_slices(folder):
    writers.write_dicom_ct(folder, scan.ct(scan.UNEVEN_GRID), slices=scan.UNEVEN_SLICES)
    return folder


def ct_among_what_an_archive_exports(folder):
    """Nested, with a copy, a scout, a reformation, another patient's scan and files that are no DICOM."""
    for one in writers.write_dicom_ct(folder / "a" / "b", scan.ct())[:9]:
        one.save_as(folder / f"copy {one.InstanceNumber}.dcm", enforce_file_format=True)
    other = scan.restored(scan.ct(GRID.part(np.zeros(3), (9, 9, 9))))
    writers.write_dicom_ct(folder / "a" / "b", other, 1, [0, 1], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    writers.write_dicom_ct(folder / "a", other, 4, ImageType=["DERIVED", "SECONDARY"])
    writers.write_dicom_ct(folder / "0", other, 5, PatientSex="M", FrameOfReferenceUID="2.25.9")
    for stray in ("DICOMDIR", "a/b/Thumbs.db", "a/b/zz.txt", "a/._copy.dcm"):
        (folder / stray).write_text("no image")
    return folder


def ct_by_one_of_its_files(folder):
    writers.write_dicom_ct(folder, scan.ct(), 7, PatientSex="M")
    return folder / f"IM2_{writers.write_dicom_ct(folder, scan.ct())[5].InstanceNumber}"


def ct_compressed_or_without_preamble(folder):
    for index, one in enumerate(writers.write_dicom_ct(folder, scan.ct())):
        if index % 2:
            one.compress(pydicom.uid.RLELossless)
            one.preamble = bytes(128) if index % 4 == 1 else None
        else:
            one.file_meta, one.preamble = pydicom.dataset.FileMetaDataset(), None
        one.save_as(folder / f"IM2_{one.InstanceNumber}", implicit_vr=not index % 2)
    return folder


def ct_in_one_enhanced_file(folder):
    slices = writers.write_dicom_ct(folder / "old", scan.ct())
    whole, frames = slices[0], np.stack([one.pixel_array for one in slices])
    whole.PerFrameFunctionalGroupsSequence = [
        writers.dataset(PlanePositionSequence=[writers.dataset(ImagePositionPatient=one.ImagePositionPatient)])
        for one in slices
    ]
    rescale = writers.dataset(RescaleSlope=0.5, RescaleIntercept=-1024)
    whole.SharedFunctionalGroupsSequence = [writers.dataset(PixelValueTransformationSequence=[rescale])]
    del whole.ImagePositionPatient, whole.RescaleSlope, whole.RescaleIntercept
    whole.set_pixel_data(2 * frames, "MONOCHROME2", 16)
    whole.save_as(folder / "ct.dcm", enforce_file_format=True)
    return folder / "ct.dcm"


@pytest.mark.parametrize("write", [value for name, value in list(globals().items()) if name.startswith("ct_")])
def test_every_form_of_ct_gives_the_same_skin_and_tells_only_of_its_own_patients_build(write, folder, tmp_path, capfd):
    case = replace(forms.clean(tmp_path), ct=write(folder))
    report = surfaces(case, tmp_path / "out")
    assert "skin" in report["structures"]
    assert not codes(report)
    read = read_case(case)
    truth = scan.ct_at(scan.places(read.ct.grid))
    assert (np.abs(read.ct.voxels - truth) > 20).mean() < 0.01
    if write is not ct_on_another_grid:
        assert {fact: x.text for fact, x in read.stated.items()} == {
            "sex": "F",
            "height_cm": "1.68",
            "weight_kg": "61.0",
        }
    written = [file.read_bytes() for file in (tmp_path / "out").rglob("*.*")] + ["".join(capfd.readouterr()).encode()]
    assert not any(text.encode() in content for text in writers.IDENTITY.values() for content in written)


def test_a_dicom_segmentation_and_a_bare_ct_tell_of_their_patient(folder):
    assert read_case(forms.dicom_seg(folder)).stated["height_cm"].text == "1.68"
    assert read_bare_ct(folder / "ct").stated["height_cm"].text == "1.68"


def test_contours_on_every_other_slice_are_joined_and_holes_are_kept(folder):
    writers.write_dicom_ct(folder, scan.ct())
    liver, centre = scan.ellipses(step=2)["liver"], np.array(ORGANS["liver"][1])
    holes = [outline - (outline - centre) * [0.5, 0.5, 0] for outline in liver]
    writers.write_rtstruct(folder / "RS", {"liver": liver, "ring": liver + holes})
    whole, ring = (mask.voxels.sum() for mask in read_case(CaseFiles(folder)).segmentation.masks.values())
    assert whole == pytest.approx(scan.masks()["liver"].voxels.sum(), rel=0.02)
    assert ring == pytest.approx(0.75 * whole, rel=0.02)


@pytest.mark.parametrize("with_ct", [True, False])
def test_contours_through_the_centres_of_pixels_include_those_pixels(with_ct, folder):
    writers.write_dicom_ct(folder, scan.ct(), slices=None if with_ct else [])
    corners = scan.places(GRID)[10:20, [10, 10, 11, 19, 19], [10, 18, 19, 19, 10]]  # a square, less one pixel
    writers.write_rtstruct(folder / "RS", {"liver": list(corners)})
    mask = read_case(CaseFiles(folder)).segmentation.masks["liver"]
    assert (mask.voxels.sum(), mask.grid.voxel_ml) == (990, pytest.approx(GRID.voxel_ml))


def test_a_header_with_the_table_of_vertebral_bodies_names_no_whole_vertebrae(folder):
    names = enumerate(VERTEBRAE, 1)
    table = "".join(f'<Label Key="{value}"><![CDATA[{name}]]></Label>' for value, name in names).encode()
    path = nifti(folder, change=lambda image: image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, table)))
    assert read_case(CaseFiles(path)).segmentation.labels[0] == "vertebral_body_C3"


def test_a_mask_on_a_smaller_grid_is_cut_where_that_ends(folder, tmp_path):
    for name, mask in scan.masks().items():
        writers.write_nifti(
            folder / f"{name}.nii", mask.part([slice(0, 28 if name == "liver" else None), slice(None), slice(None)])
        )
    assert run(CaseFiles(folder), tmp_path / "out") == 0
    structures = json.loads((tmp_path / "out" / "report.json").read_text())["structures"]
    assert [structures[name]["status"] for name in ("liver", "kidney_left")] == ["partial", "observed"]


def test_a_cropped_seg_nrrd_has_the_grid_of_its_scan(folder):
    labels = scan.label_map(scan.label_map().cropped().grid)
    path = writers.write_seg_nrrd(folder / "a.seg.nrrd", [labels], [{"ID": "liver", "LabelValue": 5}], GRID)
    assert read_case(CaseFiles(path)).segmentation.grid.same_as(GRID)


def test_a_choice_made_in_slicer_holds_in_the_saved_file(folder):
    choices = {3: "left out", 5: "stomach"}
    segments = [{"Name": scan.NAMES[n], "LabelValue": n, "Tags": f"BOSS.TakenFor:{x}|"} for n, x in choices.items()]
    path = writers.write_seg_nrrd(folder / "a.seg.nrrd", [scan.label_map()], segments)
    assert read_case(CaseFiles(path)).segmentation.labels[:2] == ("kidney_left (left out)", "stomach")


def test_untagged_meshes_are_never_silently_turned(folder, tmp_path, capfd):
    case = CaseFiles(writers.write_meshes(folder, "{}.stl", frame="RAS", tagged=False))
    assert not codes(surfaces(case, tmp_path / "declared", "--mesh-frame", "ras"))
    assert run(case, tmp_path / "assumed") == 0
    assert "--mesh-frame RAS" in capfd.readouterr().out
    case = replace(case, ct=writers.write_nifti(tmp_path / "ct.nii", scan.ct()))
    assert "Give --mesh-frame RAS" in refusal(case, tmp_path, capfd)
    assert not codes(surfaces(case, tmp_path / "matching", "--mesh-frame", "RAS"))
    writers.write_meshes(folder, "{}.stl", tagged=False)
    assert not codes(surfaces(case, tmp_path / "confirmed"))


def test_a_ct_that_is_not_the_segmented_one_is_a_finding(folder, tmp_path):
    turned = Volume(scan.ct().voxels[::-1, ::-1].copy(), GRID)
    assert run(replace(forms.clean(folder), ct=writers.write_nifti(folder / "ct.nii", turned)), tmp_path / "out") == 0
    assert codes(json.loads((tmp_path / "out" / "report.json").read_text())) == ["ct_mismatch"]


def test_a_mesh_whose_faces_are_wound_both_ways_is_closed(folder):
    mesh = contour(scan.masks()["liver"])
    mixed = Mesh(mesh.points, np.concatenate([mesh.faces[::2], mesh.faces[1::2, ::-1]]))
    assert abs(read_mesh(writers.write_mesh(folder / "a.stl", mixed)).volume_ml) == pytest.approx(
        mesh.volume_ml, rel=1e-4
    )


WRITTEN = {
    "a.nii.gz": forms.clean,
    "Jürgen's scan.NII": forms.axes_in_another_order,
    "a.nrrd": forms.nrrd,
    "a.mha": forms.metaimage,
    "a.raw": forms.metaimage_with_raw_file,
    "a.seg.nrrd": forms.seg_nrrd_with_layers_that_reuse_a_value,
    "LIVER.nii": forms.masks_of_every_kind,
    "seg.dcm": forms.dicom_seg,
    "rs.dcm": forms.rtstruct,
    "IM2_37": forms.rtstruct_in_the_folder_of_its_ct,
    **{f"{x} Segmentation_liver.{x[:3]}": FORMS[x] for x in FORMS if x.endswith(("LPS", "RAS"))},
}


@pytest.mark.parametrize("name", WRITTEN)
def test_a_file_that_is_cut_short_or_empty_is_refused_by_name(name, folder, capfd):
    case = WRITTEN[name](folder)
    path = folder / name.split("S ")[-1]
    whole = path.read_bytes()
    for share in (0.1, 0) if path.suffix == ".obj" else (0.9, 0.5, 0.1, 0):  # an OBJ does not say where it ends
        if path.name != "IM2_37" or share:  # nor does an empty file without a suffix say what it was
            path.write_bytes(whole[: int(share * len(whole))])
            assert path.stem in refusal(case, folder, capfd)


def test_a_compression_without_its_codec_is_named(folder, capfd, monkeypatch):
    case = forms.dicom_seg_of_fractions(folder)
    monkeypatch.setattr(pydicom.pixels.get_decoder(pydicom.uid.RLELossless), "_available", {})
    assert "compressed as RLE Lossless" in refusal(case, folder, capfd)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such paths")
@pytest.mark.parametrize("form", ["nrrd", "stl_in_LPS"])
def test_a_path_that_is_not_utf8_is_refused_and_aborts_nothing(form, folder):
    FORMS[form](folder)
    with pytest.raises(InputError, match="not UTF-8"):
        read_case(CaseFiles(folder.rename(folder.with_name(os.fsdecode(b"Zo\xeb"))), labels="total"))


def moved(volume, offset):
    return Volume(volume.voxels, Grid(GRID.shape, affine(np.eye(3), offset) @ GRID.index_to_ras))


def patched(path, offset, layout, *values):
    content = bytearray(path.read_bytes())
    struct.pack_into(layout, content, offset, *values)
    path.write_bytes(content)
    return path


def text_file(path, text):
    path.write_text(text)
    return path


def replaced(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))
    return path


def nifti(folder, voxels=None, name="a.nii", **options):
    return writers.write_nifti(folder / name, scan.label_map() if voxels is None else Volume(voxels, GRID), **options)


def with_ct(folder, ct):
    return replace(forms.clean(folder), ct=ct)


def with_series(folder, *series):
    for options in series:
        writers.write_dicom_ct(folder / "ct", **{"volume": scan.ct(), **options})
    return with_ct(folder, folder / "ct")


def with_table(folder, name, text):
    return CaseFiles(nifti(folder), labels=str(text_file(folder / name, text)))


def in_folder(folder, *_):
    return CaseFiles(folder)


def damaged_checksum(folder):
    path = folder / "a.nii.gz"
    path.write_bytes(gzip.compress(nifti(folder).read_bytes(), 0))
    return CaseFiles(patched(path, 50_000, "B", 5), labels="total")


def noise(high):
    return np.random.default_rng(0).integers(0, high, GRID.shape, np.int16)


BAD = {
    "a CT": (lambda f: CaseFiles(nifti(f, scan.ct().voxels)), "give it with --ct"),
    "a CT, with a table": (
        lambda f: CaseFiles(writers.write_with_itk(f / "a.nrrd", scan.ct()), labels="total"),
        "--ct",
    ),
    "a CT without negative values": (lambda f: CaseFiles(nifti(f, noise(2000))), "noisy values"),
    "a CT alone in a folder": (lambda f: in_folder(f, nifti(f, scan.ct().voxels, "ct.nii")), "holds no label map"),
    "a CT named as a mask": (lambda f: in_folder(f, nifti(f, scan.ct().voxels, "liver.nii")), "no label map"),
    "a DICOM CT": (lambda f: CaseFiles(with_series(f, {}).ct), "no SEG or RTSTRUCT"),
    "labels as the CT": (lambda f: with_ct(f, nifti(f)), "no CT in Hounsfield units"),
    "a CT elsewhere": (
        lambda f: with_ct(f, writers.write_nifti(f / "b.nii", moved(scan.ct(), [0, 0, 900]))),
        "overlap",
    ),
    "two phases": (lambda f: with_series(f, {}, {"series": 3}), "series 2 of 57 slices"),
    "two phases in one series": (
        lambda f: with_series(f, {}, {"SeriesInstanceUID": "2.25.3.2", "series": 3}),
        "one place",
    ),
    "missing slices": (lambda f: with_series(f, {"slices": [*range(20), *range(30, 57)]}), "gap of 55 mm"),
    "an MRI series": (lambda f: with_series(f, {"Modality": "MR"}), "no DICOM CT series"),
    "bare numbers": (lambda f: CaseFiles(nifti(f)), ", ".join(built_in_tables())),
    "a table that is not there": (lambda f: CaseFiles(nifti(f), labels="totl"), "neither a file nor a built-in"),
    "a value named twice": (
        lambda f: with_table(f, "t.json", '{"3": "liver", "3": "spleen"}'),
        "both liver and spleen",
    ),
    "a value that is no number": (lambda f: with_table(f, "t.csv", "value,name\n3.5,liver"), "line 2"),
    "a name without a value": (lambda f: with_table(f, "t.csv", "value,name\n3,spleen\n,liver"), "line 3"),
    "no table": (lambda f: with_table(f, "t.json", '["liver"]'), "is no label table"),
    "interpolated labels": (lambda f: CaseFiles(nifti(f, scan.label_map().voxels / 2), labels="total"), "nearest"),
    "several volumes": (lambda f: CaseFiles(nifti(f, np.stack([noise(2)] * 2)), labels="total"), "several volumes"),
    "NaN in the sform": (lambda f: CaseFiles(patched(nifti(f), 280, "f", np.nan)), "no valid position"),
    "no spacing": (lambda f: CaseFiles(patched(nifti(f), 280, "f", 0)), "no valid position"),
    "no orientation": (lambda f: CaseFiles(patched(nifti(f), 252, "2h", 0, 0)), "no sform or qform"),
    "NaN in an NRRD": (
        lambda f: CaseFiles(replaced(forms.nrrd(f).segmentation, b"origin: (", b"origin: (nan,0,0)\n#")),
        "position",
    ),
    "NaN in a DICOM": (
        lambda f: CaseFiles(replaced(forms.dicom_seg(f).segmentation, b"-151.000000", b"NaN".ljust(11))),
        "position",
    ),
    "NaN in a mesh": (
        lambda f: CaseFiles(text_file(f / "liver.obj", "v 0 0 nan\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")),
        "liver.obj",
    ),
    "an NRRD without a space": (
        lambda f: CaseFiles(replaced(forms.nrrd(f).segmentation, b": left-posterior-superior", b" dimension: 3")),
        "no space",
    ),
    "a damaged voxel": (damaged_checksum, "cut short"),
    "nothing in it": (lambda f: CaseFiles(nifti(f, noise(1)), labels="total"), "it is empty"),
    "nothing known in it": (lambda f: with_table(f, "t.csv", "5,tumour"), "tumour"),
    "masks of nothing known": (lambda f: in_folder(f, nifti(f, name="b.nii"), nifti(f)), "Its images are a, b"),
    "another format": (lambda f: CaseFiles(text_file(f / "a.txt", "liver")), "Give NIfTI"),
    "an empty folder": (in_folder, "holds no label map"),
    "masks of two scans": (
        lambda f: in_folder(
            f, nifti(f, name="liver.nii"), writers.write_nifti(f / "spleen.nii", moved(scan.label_map(), [0, 0, 901]))
        ),
        "does not overlap",
    ),
    "label maps of two scans": (
        lambda f: in_folder(f, nifti(f), nifti(f, name="b.nii"), text_file(f / "labels.csv", "5,liver")),
        "both hold liver",
    ),
    "segments that share a value": (
        lambda f: CaseFiles(writers.write_seg_nrrd(f / "a.seg.nrrd", [scan.label_map()], [{"ID": x} for x in ORGANS])),
        "LabelValue is missing",
    ),
}


@pytest.mark.parametrize("kind", BAD)
def test_bad_input_ends_in_one_message_with_the_file_and_the_cause(kind, folder, capfd):
    write, cause = BAD[kind]
    message = refusal(write(folder), folder, capfd)
    assert cause in message
    assert str(folder) in message or "totl" in message
