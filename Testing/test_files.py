import json
import shutil

import numpy as np
import pytest

from bosslib.anatomy.patient import Patient
from bosslib.errors import InputError
from bosslib.files.atomic import replacing_results
from bosslib.files.label_tables import chosen_table, find_label_names
from bosslib.files.markups import read_landmarks
from bosslib.files.meshes import read_mesh, write_mesh
from bosslib.files.model_file import read_model, write_model
from synthetic_bodies import ball


def test_meshes_are_lps_on_disk_unless_they_say_otherwise(tmp_path):
    path = tmp_path / "ball.ply"
    write_mesh(path, ball((30, 40, 50), 10))
    assert read_mesh(path).points.mean(axis=0) == pytest.approx([30, 40, 50], abs=0.1)
    path.write_bytes(path.read_bytes().replace(b"SPACE=LPS", b"SPACE=RAS"))
    assert read_mesh(path).points.mean(axis=0) == pytest.approx([-30, -40, 50], abs=0.1)


def test_totalsegmentators_header_names_the_labels(data, tmp_path):
    lone = shutil.copyfile(data / "test/abdomen-ct-3mm/labels.nii.gz", tmp_path / "seg.nii.gz")
    assert find_label_names(lone, None) == chosen_table("total")


def markups(**changes):
    points = [{"label": "xiphoid", "position": [1, 2, 3.5]} | changes, {"label": "chin", "positionStatus": "undefined"}]
    return json.dumps({"markups": [{"coordinateSystem": "LPS", "controlPoints": points}]})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.mrk.json", markups(positionStatus="Defined")),
        ("a.fcsv", "# CoordinateSystem = LPS\n1,1,2,3.5,0,0,0,1,1,1,0,xiphoid,,,2,0\n2,7,8,9,0,0,0,1,1,1,0,chin,,,0,0"),
        ("a.fcsv", "# CoordinateSystem = 0;;\r\n1;-1;-2;3,5;0;0;0;1;1;1;0;xiphoid;;\r\n;;\r\n"),
        ("a.csv", '"label","l","p","s","defined"\n"xiphoid",1,2,3.5,1\n"chin",7,8,9,0\n'),
        ("a.tsv", "Label\tR\tA\tS\nxiphoid\t-1\t-2\t3.5"),
    ],
)
def test_every_landmark_format_gives_the_placed_points_in_ras(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    assert {name: place.tolist() for name, place in read_landmarks(tmp_path / name).items()} == {
        "xiphoid": [-1, -2, 3.5]
    }


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", markups(label=None), "no list of landmarks"),
        ("a.json", markups(position=[1, float("nan"), 3]), "xiphoid lies at"),
        ("a.csv", "label,x,y,z\nxiphoid,1,2,3", "lists no placed points"),  # in no known frame
        ("a.csv", "label,r,a,s\nchin,1,2,3\nchin,4,5,6", "line 3: 'chin' is no name of one point"),
    ],
)
def test_doubtful_landmarks_are_refused(name, text, cause, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        read_landmarks(tmp_path / name)


def test_a_model_is_unchanged_by_saving(model, tmp_path):
    write_model(tmp_path / "model.boss", model)
    again, shape = read_model(tmp_path / "model.boss"), model.space.given(Patient("F", 160, 80))[0]
    assert again.template.fingerprint == model.template.fingerprint
    assert np.allclose(again.rest_vertices(shape), model.rest_vertices(shape), atol=1e-3)
    assert abs(again.template.skin_weights - model.template.skin_weights).max() < 1e-9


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
