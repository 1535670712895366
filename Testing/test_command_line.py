import json
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest

from bosslib.cli.main import main
from bosslib.files.meshes import read_mesh
from bosslib.files.model_file import read_model

BOSS = Path(sys.executable).with_name("boss")


def test_the_demo_runs_the_whole_chain_outside_the_checkout(tmp_path, model):
    done = subprocess.run([BOSS, "demo", "-o", "demo"], cwd=tmp_path, capture_output=True, text=True, check=True)
    folder = tmp_path / "demo"
    assert "synthetic" in done.stdout
    assert "100%" in done.stderr
    structures = json.loads((folder / "registered/report.json").read_text())["structures"]
    assert structures["liver"]["status"] == "observed"
    assert max(structures[name]["error_mm"] for name in ("liver", "vertebrae_L1", "skin")) < 1
    assert not np.allclose(read_model(folder / "study/model.boss").space.mean, model.space.mean, atol=0.1)
    livers = [
        read_mesh(folder / name / "meshes/liver.ply").points.mean(axis=0) for name in ("surfaces", "default-patient")
    ]
    assert np.linalg.norm(livers[0] - livers[1]) < 30
    assert all((folder / name / "overlay.png").exists() for name in ("surfaces", "registered", "default-patient"))


def test_an_estimate_without_a_scan_lies_along_z(tmp_path):
    assert main(["estimate", "--sex", "f", "--height", "165", "--weight", "62", "-o", str(tmp_path)]) == 0
    assert np.ptp(read_mesh(tmp_path / "meshes/skin.ply").points[:, 2]) == pytest.approx(1650, abs=5)
    assert b"SPACE=LPS" in (tmp_path / "meshes/skin.ply").read_bytes()[:100]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("register missing.nii.gz", "missing.nii.gz does not exist"),
        ("register ct.nii.gz", "--ct"),
        ("register numbers.nii.gz", "--labels"),
        ("register numbers.nii.gz --labels total --ct far.nii.gz", "does not overlap"),
        ("surfaces empty.nii.gz", "empty.nii.gz is empty"),
        ("surfaces nothing", "holds no label map"),
        ("register numbers.nii.gz --labels total --model ct.nii.gz", "no BOSS model"),
        ("estimate --height 17.5", "140 to 205 cm"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(tmp_path, monkeypatch, capfd, arguments, words):
    monkeypatch.chdir(tmp_path)
    nibabel.Nifti1Image(np.full((9, 9, 9), -1000, np.int16), np.eye(4)).to_filename("ct.nii.gz")
    nibabel.Nifti1Image(np.ones((9, 9, 9), np.uint8), np.eye(4)).to_filename("numbers.nii.gz")
    nibabel.Nifti1Image(np.full((9, 9, 9), -1000, np.int16), np.eye(4) + 500 * np.eye(4, k=3)).to_filename("far.nii.gz")
    Path("empty.nii.gz").touch()
    Path("nothing").mkdir()
    assert main([*arguments.split(), "-o", "out"]) == 2
    (message,) = [line for line in capfd.readouterr().err.splitlines() if not line.startswith("[")]
    assert words in message
    assert not Path("out").exists()
