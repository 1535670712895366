"""Adding and removing cases, on synthetic bodies."""

import csv
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.patient import Patient
from bosslib.cli.main import main
from bosslib.files.body_file import write_body
from bosslib.files.model_file import read_model, write_model
from bosslib.files.study import Study
from bosslib.model.body import Body
from bosslib.model.postures import posture
from bosslib.workflows import study_model
from bosslib.workflows.add import AddOptions, add
from bosslib.workflows.remove import RemoveOptions, remove
from synthetic_bodies import warped

BOSS = [sys.executable, "-c", "import sys; from bosslib.cli.main import main; sys.exit(main())"]
T13 = Finding("extra_vertebra", ("vertebrae_T12",), "There is a T13.")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and signals")


def synthetic_body(seed, **changes):
    """With its liver observed."""
    model = read_model()
    template, pose = model.template, posture(model.template.skeleton, arms="up")
    vertices = warped(model.vertices(np.zeros(len(model.space.modes)), pose), seed)
    observed, residuals = template.within("liver"), np.zeros(len(vertices))
    status = dict.fromkeys(template.names, "inferred") | {"liver": "observed"}
    body = Body(template.fingerprint, vertices, pose, observed, residuals, status, {}, Patient())
    return replace(body, **{"scan": f"scan{seed}", **changes})


def write_small_model(path):
    """Few modes, which makes learning quick."""
    model = read_model()
    space = replace(model.space, modes=model.space.modes[:4], trait_modes=model.space.trait_modes[:4])
    write_model(path, replace(model, space=space))
    return path


def contents(path):
    with np.load(path) as arrays:
        return {name: arrays[name].tobytes() for name in arrays}


def listing(study):
    with (study / "cases.csv").open(encoding="utf-8", newline="") as file:
        return {row["case"]: (row["status"], row["reason"]) for row in csv.DictReader(file)}


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return write_small_model(tmp_path_factory.mktemp("base") / "small.boss")


@pytest.fixture(scope="module")
def bodies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bodies")
    made = {
        "anna": synthetic_body(1),
        "berta": synthetic_body(2),
        "clara": synthetic_body(3),
        "odd": synthetic_body(4, findings=(T13,)),
        "estimate": synthetic_body(5, scan=""),
        "foreign": synthetic_body(6, template="another"),
    }
    for name, body in made.items():
        write_body(folder / f"{name}.boss", body)
    return {name: folder / f"{name}.boss" for name in made}


@pytest.fixture(scope="module")
def pair(tmp_path_factory, bodies, base):
    """A study of anna and berta, not to be changed."""
    return add(AddOptions([bodies["anna"], bodies["berta"]], tmp_path_factory.mktemp("pair"), base)).model_path.parent


@pytest.fixture
def study(pair, tmp_path):
    return shutil.copytree(pair, tmp_path / "study")


def test_the_model_depends_on_neither_order_nor_names_nor_repeats(pair, bodies, base, tmp_path):
    renamed = shutil.copy(bodies["anna"], tmp_path / "zoe.boss")
    add(AddOptions([bodies["berta"]], tmp_path / "study", base))
    add(AddOptions([renamed], tmp_path / "study"))
    result = add(AddOptions([bodies["anna"]], tmp_path / "study"))
    assert (result.added, result.cases, result.learned_from) == (("zoe",), 2, 2)
    assert contents(result.model_path) == contents(pair / "model.boss") != contents(base)


def test_a_held_back_case_is_listed_and_not_learned(study, pair, bodies, capsys):
    assert main(["add", str(bodies["odd"]), "--study", str(study)]) == 0
    assert f"odd is held back. {T13.message}" in capsys.readouterr().out
    assert listing(study) == {"anna": ("admitted", ""), "berta": ("admitted", ""), "odd": ("held back", T13.message)}
    assert contents(study / "model.boss") == contents(pair / "model.boss")


def test_removing_undoes_adding_down_to_the_base(study, pair, bodies, base):
    assert contents(add(AddOptions([bodies["clara"]], study)).model_path) != contents(pair / "model.boss")
    assert contents(remove(RemoveOptions(["clara"], study)).model_path) == contents(pair / "model.boss")
    assert main(["remove", "anna", "berta", "--study", str(study)]) == 0
    assert (study / "model.boss").read_bytes() == base.read_bytes()
    assert not listing(study)
    assert not list(study.glob("*/*.boss"))


def test_a_from_scratch_study_stays_so(bodies, base, tmp_path):
    first = add(AddOptions([bodies["anna"]], tmp_path, base, from_scratch=True))
    assert (first.from_scratch, first.learned_from) == (True, 0)
    assert add(AddOptions([bodies["berta"], bodies["clara"]], tmp_path)).model.space.evidence == 3
    assert remove(RemoveOptions(["clara"], tmp_path)).model.space.evidence == 2
    updated = add(AddOptions([], tmp_path, from_scratch=False))
    liver = updated.model.template.names.index("liver")
    assert updated.model.space.local[liver].patients == read_model(base).space.local[liver].patients + 2


def test_a_shared_model_names_no_case_or_path(pair):
    everything = b"".join(contents(pair / "model.boss").values())
    assert not [text for text in ("berta", "scan1", pair.parent.name) if text.encode() in everything]


def test_only_new_cases_and_those_with_a_bad_cache_are_unposed(study, bodies, monkeypatch):
    unposed, sample_of = [], study_model.sample_of
    monkeypatch.setattr(study_model, "sample_of", lambda t, body: unposed.append(body.scan) or sample_of(t, body))
    (study / "samples" / "berta.boss").write_bytes(b"damaged")
    add(AddOptions([bodies["clara"]], study))
    assert unposed == ["scan2", "scan3"]
    monkeypatch.setattr(study_model, "METHOD", "a later release")
    remove(RemoveOptions(["berta", "clara"], study))
    assert unposed[2:] == ["scan1"]


def test_names_stay_unique_and_inside_the_study(study):
    body = synthetic_body(7)
    with Study(study).editing(None) as cases:
        names = [cases.put(name, replace(body, scan=name)) for name in ("ANNA", "../../up", "=1+1", "..")]
        assert names == ["ANNA-2", "up", "1_1", "case"]
        assert cases.names() == sorted([*names, "anna", "berta"])


def test_a_damaged_case_is_named_and_can_be_removed(study, bodies, capsys):
    (study / "cases" / "berta.boss").write_bytes(b"damaged")
    assert main(["add", str(bodies["clara"]), "--study", str(study)]) == 2
    assert "berta.boss is damaged" in capsys.readouterr().err
    assert remove(RemoveOptions(["berta"], study)).cases == 1


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("add {clara} {estimate} --study {study}", "is an estimate"),
        ("add {clara} {foreign} --study {study}/new", "another template"),
        ("add {clara} --study {study} --model {anna}", "started from another model"),
        ("add {clara} --study {study}/mine", "holds files that one would replace"),
        ("remove anna ../base --study {study}", "no case named ../base"),
        ("remove anna --study {study}/new", "is no BOSS study"),
    ],
)
def test_bad_input_changes_nothing(command, cause, study, bodies, capsys):
    (study / "mine").mkdir()
    (study / "mine" / "cases.csv").write_text("the user's own")
    before = files_in(study)
    assert main([word.format(study=study, **bodies) for word in command.split()]) == 2
    assert cause in capsys.readouterr().err
    assert files_in(study) == before
    assert not (study / "new").exists()


def test_two_commands_at_once_lose_no_case(pair, bodies, base, tmp_path):
    command = [*BOSS, "add", "--study", tmp_path / "study", "--model", base]
    runs = [subprocess.Popen([*command, bodies[name]]) for name in ("anna", "berta")]
    assert [run.wait() for run in runs] == [0, 0]
    assert contents(tmp_path / "study" / "model.boss") == contents(pair / "model.boss")


def test_a_killed_add_leaves_a_study_that_opens(pair, bodies, base, tmp_path):
    command = [*BOSS, "add", bodies["anna"], bodies["berta"], "--study", tmp_path, "--model", base]
    for delay in (0.003, 0.02, 0.2, 0.6):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
            next(line for line in run.stderr if "Waiting for the study" in line)
            time.sleep(delay)
            run.kill()
        if Study(tmp_path).exists:
            read_model(tmp_path / "model.boss")
    assert contents(add(AddOptions(command[4:6], tmp_path, base)).model_path) == contents(pair / "model.boss")
    assert not list(tmp_path.rglob("*.part"))


@posix_only
def test_a_write_that_runs_out_of_space_changes_nothing(study, bodies):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)); "
    before = files_in(study)
    command = [*BOSS[:2], limit + BOSS[2], "add", bodies["clara"], "--study", study]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 2
    assert "free space" in run.stderr
    assert files_in(study) == before
