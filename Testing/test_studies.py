"""Adding and removing cases, on tiny synthetic bodies."""

import csv
import io
import shutil
import unicodedata
from dataclasses import replace
from pathlib import PureWindowsPath

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bosslib.anatomy.findings import Finding
from bosslib.cli.main import main
from bosslib.errors import InputError
from bosslib.files import model_file, study_cases
from bosslib.files.body_file import read_body, write_body
from bosslib.files.case_names import FreeNames
from bosslib.files.model_file import read_model, write_model
from bosslib.geometry.mesh import Mesh
from bosslib.workflows import study_model
from bosslib.workflows.add import AddOptions, add
from bosslib.workflows.remove import RemoveOptions, remove
from tiny_model import tiny_body, tiny_model

T13 = Finding("extra_vertebra", ("vertebrae_T12",), "There is a T13.")


def contents(path):
    with np.load(path) as arrays:
        return {name: arrays[name].tobytes() for name in arrays}


def listing(study):
    with (study / "cases.csv").open(encoding="utf-8", newline="") as file:
        return {row["case"]: (row["status"], row["reason"]) for row in csv.DictReader(file)}


def files_in(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def next_release():
    """A model with the same triangles, and other points."""
    model = tiny_model()
    mesh = Mesh(1.01 * model.template.mesh.points, model.template.mesh.faces)
    return replace(model, template=replace(model.template, mesh=mesh))


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    path = tmp_path_factory.mktemp("base") / "tiny.boss"
    write_model(path, tiny_model())
    return path


@pytest.fixture(scope="module")
def bodies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bodies")
    made = {
        "anna": tiny_body(1),
        "berta": tiny_body(2),
        "clara": tiny_body(3),
        "odd": tiny_body(4, findings=(T13,)),
        "estimate": tiny_body(5, scan=""),
        "foreign": tiny_body(6, next_release()),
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


def test_a_study_stands_for_its_model(study, bodies, tmp_path, capsys):
    assert read_model(study) is read_model(study / "model.boss")
    for command in (f"add {bodies['clara']} --study {tmp_path / 'next'}", f"remove anna --study {study}"):
        learned = (study / "model.boss").read_bytes()
        assert main([*command.split(), "--model", str(study)]) == 0
    assert (tmp_path / "next" / "base.boss").read_bytes() == learned
    assert main(["export", str(bodies["anna"]), "--format", "glb", "-o", "a.glb", "--model", str(tmp_path)]) == 2
    assert f"{tmp_path / 'model.boss'} does not exist" in capsys.readouterr().err


def test_a_shared_model_names_no_case_or_path(pair):
    everything = b"".join(contents(pair / "model.boss").values())
    assert not [text for text in ("berta", "scan1", pair.parent.name) if text.encode() in everything]


def test_only_new_cases_and_those_with_a_bad_cache_are_unposed(study, bodies, monkeypatch):
    unposed, sample_of = [], study_model.sample_of
    monkeypatch.setattr(study_model, "sample_of", lambda t, body: unposed.append(body.scan) or sample_of(t, body))
    (study / "samples" / "berta.boss").write_bytes(b"damaged")
    add(AddOptions([bodies["clara"]], study))
    assert unposed == ["scan2", "scan3"]
    write_body(study / "cases" / "clara.boss", tiny_body(7, scan="scan3"))  # registered again, and copied in
    remove(RemoveOptions(["berta"], study))
    monkeypatch.setattr(study_cases, "__version__", "a later release")
    remove(RemoveOptions(["clara"], study))
    assert unposed[2:] == ["scan3", "scan1"]


def test_a_study_outlives_the_release_that_shipped_its_base(bodies, base, pair, tmp_path, monkeypatch):
    def ship(path):
        for module in ("model_file", "study"):
            monkeypatch.setattr(f"bosslib.files.{module}.SHIPPED_MODEL", path)
        monkeypatch.setattr(model_file, "_shipped_model", lambda: read_model(path))

    ship(base)
    add(AddOptions([bodies["anna"], bodies["clara"]], tmp_path / "study"))
    write_model(tmp_path / "new.boss", next_release())
    ship(tmp_path / "new.boss")
    shutil.rmtree(tmp_path / "study" / "samples")
    with pytest.raises(InputError, match=r"another template.*study that it is for as --model"):
        add(AddOptions([bodies["foreign"]], tmp_path / "study"))
    add(AddOptions([bodies["berta"]], tmp_path / "study"))
    assert contents(remove(RemoveOptions(["clara"], tmp_path / "study")).model_path) == contents(pair / "model.boss")
    assert read_body(bodies["anna"], next_release().template, meshes_only=True).scan == "scan1"


@given(st.lists(st.text(st.characters(), max_size=300), max_size=4))
@example(["../../up", "..", "C:\\x", "=1+1", "a.", "a ", "A", "\udcff"])
@example(["CON", "nul.txt", "com¹", "Lpt1.a.b"])
@example(["Jos\u00e9", "jose\u0301", "\U00020000" * 300, "\U00020000" * 301, "\u0131", "i"])
def test_any_name_gives_a_file_name_of_its_own_on_every_system(wanted):
    free = FreeNames(["a"])
    names = [free.take(name) for name in wanted * 2]
    assert len({unicodedata.normalize("NFD", name).upper() for name in ["a", *names]}) == len(names) + 1
    for name in names:
        path = PureWindowsPath(f"{name}.boss")
        assert (path.stem, path.is_reserved()) == (name, False)
        assert not set(name) & set('<>:"/\\|?*= \0')
        assert name[0] not in ".-"
        assert len(name.encode()) < 128


def test_names_keep_their_letters_and_are_found_however_accents_are_spelled(study, bodies, tmp_path):
    names = {"clara": "Jose\u0301 \u0939\u093f\u0902\u0926\u0940", "odd": "ANNA"}
    copies = [shutil.copy(bodies[key], tmp_path / f"{name}.boss") for key, name in names.items()]
    added = add(AddOptions(copies, study)).added
    assert added == ("Jos\u00e9_\u0939\u093f\u0902\u0926\u0940", "ANNA-2")
    assert remove(RemoveOptions([unicodedata.normalize("NFD", added[0])], study)).removed == added[:1]


def test_a_name_that_the_console_cannot_show_is_no_error(study, bodies, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(shown := io.BytesIO(), "cp1252", write_through=True))
    assert main(["add", str(shutil.copy(bodies["clara"], tmp_path / "\u674e.boss")), "--study", str(study)]) == 0
    assert b"Added \\u674e" in shown.getvalue()


def test_a_copy_of_a_case_is_not_overwritten(study, bodies):
    shutil.copy(bodies["anna"], study / "cases" / "a.boss")
    assert add(AddOptions([shutil.copy(bodies["clara"], study.parent / "a.boss")], study)).added == ("a-2",)


def test_a_damaged_case_is_named_and_can_be_removed(study, bodies, capsys):
    (study / "cases" / "berta.boss").write_bytes(b"damaged")
    assert main(["add", str(bodies["clara"]), "--study", str(study)]) == 2
    assert "boss remove berta" in capsys.readouterr().err
    assert remove(RemoveOptions(["berta"], study)).cases == 1


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("add {clara} {estimate} --study {study}", "is an estimate"),
        ("add {foreign} --study {study}", "another template"),
        ("add {clara} {foreign} --study {study}/new --model {study}/base.boss", "another template"),
        ("add {clara} --study {study} --model {anna}", "started from another model"),
        ("add {clara} --study {study}/mine", "holds files that one would replace"),
        ("add {clara} {odd} --study {study}", "would have 4 cases"),
        ("remove anna ../base --study {study}", "no case named ../base"),
        ("remove anna --study {study}/new", "is no BOSS study"),
    ],
)
def test_bad_input_changes_nothing(command, cause, study, bodies, capsys, monkeypatch):
    monkeypatch.setattr(study_cases, "MOST_CASES", 3)
    (study / "mine").mkdir()
    (study / "mine" / "cases.csv").write_text("the user's own")
    before = files_in(study)
    assert main([word.format(study=study, **bodies) for word in command.split()]) == 2
    assert cause in capsys.readouterr().err
    assert files_in(study) == before


@pytest.mark.parametrize("name", ["cases.csv", "model.boss", "base.boss", "study.boss"])
def test_a_file_that_the_user_has_replaced_is_kept(name, study, bodies):
    write_model(study / name, tiny_model(1))
    before = files_in(study)
    with pytest.raises(InputError, match=name):
        add(AddOptions([bodies["clara"]], study))
    assert files_in(study) == before


def test_the_model_and_the_listing_are_made_again_when_moved_away(study, pair):
    for name in ("cases.csv", "model.boss", ".boss-outputs.json"):
        (study / name).unlink()
    add(AddOptions([], study))
    assert (listing(study), contents(study / "model.boss")) == (listing(pair), contents(pair / "model.boss"))
