import json
from dataclasses import replace

import nibabel
import numpy as np
import pytest
import SimpleITK
from scipy.spatial.transform import Rotation

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.patient import Patient
from bosslib.errors import InputError
from bosslib.estimation.default_patient import default_patient
from bosslib.files.atomic import replacing_results
from bosslib.files.body_file import read_body, write_body
from bosslib.files.images import read_volume, write_nifti
from bosslib.files.label_tables import label_names
from bosslib.files.markups import read_landmarks
from bosslib.files.meshes import read_mesh, write_mesh
from bosslib.files.model_file import SHIPPED_MODEL, read_model, write_model
from bosslib.geometry.transforms import affine, transformed
from synthetic_bodies import ball


@pytest.mark.parametrize("signs", [(1, 1, 1), (-1, 1, 1), (1, -1, -1)])
@pytest.mark.parametrize("form", ["sform", "qform", "nrrd", "rewritten"])
def test_a_tilted_image_lies_where_its_header_says(tmp_path, signs, form):
    voxels, path = np.arange(60, dtype=np.int16).reshape(3, 4, 5), tmp_path / "image.nii.gz"
    matrix = affine(Rotation.from_rotvec([0.2, 0.1, -0.3]).as_matrix() * [0.7, 0.9, 2.5] * signs, [10, -20, 30])
    image = nibabel.Nifti1Image(voxels, None)
    image.set_qform(matrix, code=int(form != "sform"))
    image.set_sform(matrix, code=int(form != "qform"))
    image.to_filename(path)
    if form == "nrrd":
        SimpleITK.WriteImage(SimpleITK.ReadImage(str(path)), str(path := tmp_path / "image.nrrd"))
    if form == "rewritten":
        write_nifti(path, read_volume(path))
        assert np.array_equal(
            nibabel.as_closest_canonical(nibabel.load(path)).dataobj, nibabel.as_closest_canonical(image).dataobj
        )
    places = transformed(np.argwhere(voxels >= 0), matrix)
    assert np.array_equal(read_volume(path).at(places, outside=-1), voxels.ravel())


def test_a_truncated_image_is_refused(tmp_path):
    path = tmp_path / "image.nii.gz"
    nibabel.Nifti1Image(np.random.default_rng(0).integers(0, 9, (40, 40, 40), np.uint8), np.eye(4)).to_filename(path)
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(InputError, match="cut short"):
        read_volume(path)


def test_meshes_are_lps_on_disk_unless_they_say_otherwise(tmp_path):
    path = tmp_path / "ball.ply"
    write_mesh(path, ball((30, 40, 50), 10))
    assert read_mesh(path).points.mean(axis=0) == pytest.approx([30, 40, 50], abs=0.1)
    path.write_bytes(path.read_bytes().replace(b"SPACE=LPS", b"SPACE=RAS"))
    assert read_mesh(path).points.mean(axis=0) == pytest.approx([-30, -40, 50], abs=0.1)


def test_label_names_are_read_from_the_header_and_never_guessed(data, tmp_path):
    lone = tmp_path / "seg.nii.gz"
    lone.write_bytes((data / "test/abdomen-ct-3mm/labels.nii.gz").read_bytes())
    assert label_names(lone, None) == label_names(lone, "total")
    nibabel.Nifti1Image(np.ones((2, 2, 2), np.uint8), np.eye(4)).to_filename(lone)
    with pytest.raises(InputError, match="total_v1"):
        label_names(lone, None)


def test_both_landmark_formats_give_ras_points(tmp_path):
    points = [{"label": "xiphoid", "position": [1, 2, 3]}, {"label": "chin", "positionStatus": "undefined"}]
    (tmp_path / "a.mrk.json").write_text(
        json.dumps({"markups": [{"coordinateSystem": "LPS", "controlPoints": points}]})
    )
    (tmp_path / "b.fcsv").write_text("# CoordinateSystem = LPS\r\n1,1,2,3,0,0,0,1,1,1,0,xiphoid,,\r\n\r\n")
    (tmp_path / "c.fcsv").write_text("# CoordinateSystem = 0\n1,-1,-2,3,0,0,0,1,1,1,0,xiphoid,,\n")
    for path in tmp_path.iterdir():
        assert {name: place.tolist() for name, place in read_landmarks(path).items()} == {"xiphoid": [-1, -2, 3]}


def test_a_model_is_unchanged_by_saving(model, tmp_path):
    write_model(tmp_path / "model.boss", model)
    again, shape = read_model(tmp_path / "model.boss"), model.space.given(Patient("F", 160, 80))[0]
    assert again.template.fingerprint == model.template.fingerprint
    assert np.allclose(again.rest_vertices(shape), model.rest_vertices(shape), atol=1e-3)
    assert abs(again.template.skin_weights - model.template.skin_weights).max() < 1e-9


def test_a_body_is_unchanged_by_saving_and_knows_its_template(model, tmp_path):
    body = replace(default_patient(model, Patient("M", 180, 80)), findings=(Finding("absent", ("spleen",), "Gone."),))
    write_body(tmp_path / "body.boss", body)
    again = read_body(tmp_path, model.template)
    assert (again.findings, again.patient, again.status) == (body.findings, body.patient, body.status)
    assert np.allclose(again.vertices, body.vertices, atol=1e-3)
    write_body(tmp_path / "body.boss", replace(body, template="another"))
    with pytest.raises(InputError, match="another template"):
        read_body(tmp_path, model.template)
    with pytest.raises(InputError, match="not a model"):
        read_model(tmp_path / "body.boss")


@pytest.mark.parametrize("kept", [0, 1000, 1_000_000])
def test_a_truncated_model_is_refused(tmp_path, kept):
    (tmp_path / "model.boss").write_bytes(SHIPPED_MODEL.read_bytes()[:kept])
    with pytest.raises(InputError, match="damaged"):
        read_model(tmp_path / "model.boss")


def write_results(folder, fail=False, **texts):
    with replacing_results(folder) as draft:
        for name, text in texts.items():
            (draft / name).write_text(text)
        if fail:
            raise OSError("the disk is full")


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir() if not file.name.startswith(".boss")}


def test_results_replace_earlier_results_and_nothing_of_the_users(tmp_path):
    write_results(tmp_path, old="1", kept="1")
    (tmp_path / "notes").write_text("mine")
    write_results(tmp_path, kept="2")
    assert contents(tmp_path) == {"kept": "2", "notes": "mine"}
    with pytest.raises(InputError, match="did not write"):
        write_results(tmp_path, kept="3", notes="theirs")
    with pytest.raises(OSError, match="full"):
        write_results(tmp_path, fail=True, kept="4")
    with pytest.raises(OSError, match="full"):
        write_results(tmp_path / "new" / "folder", fail=True, kept="5")
    assert contents(tmp_path) == {"kept": "2", "notes": "mine"}
