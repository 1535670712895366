"""The manual's links lead somewhere, the code that it names exists, and its examples run."""

import json
import pkgutil
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import bosslib
from bosslib.anatomy.patient import Patient
from bosslib.cli.main import main
from bosslib.estimation.default_patient import default_patient
from bosslib.files.images import write_nifti
from bosslib.files.meshes import write_mesh
from bosslib.geometry.volume import Grid
from bosslib.phantoms.voxels import LABELS, hounsfield, label_map

REPOSITORY = Path(__file__).parents[1]
PAGES = {page.name: page for page in (REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md")))}
PACKAGES = "|".join(module.name for module in pkgutil.iter_modules(bosslib.__path__) if module.ispkg)
SCANS = ("SEG", "SEG_OR_CASES", "segmentations", "scan-17", "demo/synthetic-scan")
COHORTS = ("CASES", "my-cases", "test-cases", "Totalsegmentator_dataset_v201")
SHORTER = {"sample": ["--count", "8", "--jobs", "1"], "evaluate": ["--random-bodies", "1"]}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(encoding="utf-8"), re.S)


def commands(page):
    """But those that need a cluster, which test_cohort.py starts."""
    lines = "".join(blocks(page, "sh")).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if re.match("boss (?!.*--scheduler)", line)]


@pytest.fixture(scope="module")
def slab(model, tmp_path_factory):
    """A case folder with a synthetic upper abdomen, which is quick to register."""
    folder, meshes = tmp_path_factory.mktemp("slab"), model.template.parts(default_patient(model, Patient()).vertices)
    low, high = np.add(meshes["vertebrae_T12"].points.mean(axis=0), [[-190, -110, -70], [190, 220, 70]])
    labels = label_map(meshes, Grid.covering(low, high, 3.0))
    write_nifti(folder / "labels.nii.gz", labels)
    write_nifti(folder / "ct.nii.gz", hounsfield(labels))
    (folder / "labels.json").write_text(json.dumps(LABELS))
    return folder


@pytest.fixture
def users_files(model, slab, tmp_path, monkeypatch):
    """The slab stands for each scan that the examples name, and a lone liver for each cohort."""
    monkeypatch.chdir(tmp_path)
    for name in SCANS:
        shutil.copytree(slab, name)
    for name in COHORTS:
        Path(name, "first").mkdir(parents=True)
        write_mesh(Path(name, "first", "liver.ply"), model.template.part(model.template.mesh.points, "liver"))
    shutil.copy(slab / "ct.nii.gz", ".")


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text(encoding="utf-8")):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", ["papers.md", "development.md"])
def test_the_code_that_a_page_names_exists(page):
    names = re.findall(rf"`((?:{PACKAGES})\.[\w.]+)`", PAGES[page].read_text(encoding="utf-8"))
    assert names
    for name in names:
        assert pkgutil.resolve_name(f"bosslib.{name}")


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_the_commands_run_in_their_order(users_files, capsys, page):
    for arguments in commands(page):
        if "my-study" in arguments and arguments[0] == "evaluate":
            assert main(["cohort", "my-cases", "--study", "my-study"]) == 0
        given = ["ct.nii.gz" if word == "CT" else word for word in arguments]
        assert main([*given, *SHORTER.get(arguments[0], ())]) == 0, (arguments, capsys.readouterr().err)


@pytest.mark.parametrize(
    ("page", "printed"), [("inputs.md", "observed|partial"), ("model.md", "torch.Size"), ("estimation.md", r"\d+ ml")]
)
def test_the_python_example_runs(users_files, capsys, page, printed):
    (example,) = blocks(page, "python")
    exec(example, {})
    assert re.search(printed, capsys.readouterr().out)
