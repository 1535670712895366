"""Writing outputs without touching what is the user's, and tables in which text stays text."""

import csv
import json
import re
import shutil
import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bosslib.errors import InputError
from bosslib.files.atomic import RESULTS, replacing_output, replacing_results
from bosslib.files.tables import write_table
from test_studies import files_in

needs_links = pytest.mark.skipif(sys.platform == "win32", reason="making links takes a privilege")


def write_results(folder, *names, text="BOSS's", inputs=()):
    with replacing_results(folder, inputs) as draft:
        for name in names:
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text)


def write_output(path, text, inputs=()):
    with replacing_output(path, inputs) as draft:
        draft.write_text(text)


def test_an_edited_result_is_the_users(tmp_path):
    write_results(tmp_path, "a", "b")
    (tmp_path / "a").write_text("mine!!")
    before = files_in(tmp_path)
    with pytest.raises(InputError, match="a has changed since"):
        write_results(tmp_path, "a", "b", text="new")
    assert files_in(tmp_path) == before
    write_results(tmp_path, "c")
    assert sorted(path.name for path in tmp_path.iterdir()) == [RESULTS, "a", "c"]


def test_a_copied_result_is_still_replaced(tmp_path):
    write_results(tmp_path / "first", "meshes/a")
    write_results(shutil.copytree(tmp_path / "first", tmp_path / "copy", copy_function=shutil.copyfile), "b")
    assert sorted(path.name for path in (tmp_path / "copy").iterdir()) == [RESULTS, "b"]


@needs_links
@pytest.mark.parametrize("name", ["meshes", "meshes/a"])
def test_nothing_is_written_or_removed_through_a_link(name, tmp_path):
    out = tmp_path / "out"
    write_results(out, "meshes/a")
    (out / name).symlink_to((out / name).rename(tmp_path / "moved"))
    before = files_in(tmp_path)
    with pytest.raises(InputError, match="link"):
        write_results(out, "meshes/a", text="new")
    write_results(out, "b")
    assert (out / name).is_symlink()
    assert {path: text for path, text in before.items() if path.name != RESULTS}.items() <= files_in(tmp_path).items()


@needs_links
def test_an_output_folder_may_be_a_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "scratch")
    for text in ("first", "second"):
        write_results(tmp_path / "link", "a", text=text)
    assert (tmp_path / "scratch" / "a").read_text() == "second"


def test_a_manifest_claims_nothing_outside_its_folder_or_when_damaged(tmp_path):
    write_results(tmp_path / "other", "a")
    write_results(tmp_path / "out", "a")
    sums = json.loads((tmp_path / "out" / RESULTS).read_text())["a"]
    (tmp_path / "out" / RESULTS).write_text(json.dumps({"../other/a": sums, str(tmp_path / "other" / "a"): sums}))
    write_results(tmp_path / "out", "b")
    assert (tmp_path / "other" / "a").exists()
    (tmp_path / "out" / RESULTS).write_text("[")
    with pytest.raises(InputError, match="did not write"):
        write_results(tmp_path / "out", "b")


@pytest.mark.parametrize("read", [".", "meshes", "meshes/a"])
def test_an_input_is_never_replaced(read, tmp_path):
    write_results(tmp_path, "meshes/a")
    before = files_in(tmp_path)
    with pytest.raises(InputError, match="is an input"):
        write_results(tmp_path, "b", inputs=[None, tmp_path / read])
    assert files_in(tmp_path) == before


def test_results_may_lie_beside_an_input_or_within_it(tmp_path):
    (tmp_path / "labels.nii").write_text("mine")
    for text in ("first", "second"):
        write_results(tmp_path, "a", text=text, inputs=[tmp_path / "labels.nii"])
        write_results(tmp_path / "out", "a", text=text, inputs=[tmp_path])
    assert (tmp_path / "a").read_text() == (tmp_path / "out" / "a").read_text() == "second"


def test_a_single_file_replaces_only_its_own_earlier_version(tmp_path):
    folder = tmp_path / "new" / "folder"
    for name, text in (("a", "1"), ("b", "2"), ("a", "3")):
        write_output(folder / name, text)
    write_results(folder, "c")
    (folder / "mine").write_text("4")
    with pytest.raises(InputError, match="did not write"):
        write_output(folder / "mine", "5")
    with pytest.raises(InputError, match="is an input"):
        write_output(folder / "a", "6", [folder / "a"])
    with pytest.raises(InputError, match="is a file"):
        write_output(folder / "mine" / "a", "7")
    assert [(folder / name).read_text() for name in ("a", "b", "mine")] == ["3", "2", "4"]


def test_the_draft_of_a_running_command_is_left_alone(tmp_path):
    with replacing_output(tmp_path / "slow") as draft:
        draft.write_text("1")
        write_output(tmp_path / "quick", "2")
    assert (tmp_path / "slow").read_text() == "1"


@given(text=st.text(st.sampled_from('=+-@;,\t\r\n" a\u00e9'), max_size=8))
@example(text='=HYPERLINK("x")')
@example(text="a;=1+1")
def test_text_in_a_table_starts_no_formula_whatever_separates_cells(text, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    write_table(path, ["text", "number", "none"], [[text, -1.23456, None]])
    with path.open(encoding="utf-8", newline="") as file:
        _, (cell, *others) = csv.reader(file)
    assert (cell.replace("'", ""), others) == (text, ["-1.235", ""])
    assert not [part for part in re.split("[;\t\r\n]", cell) if part.lstrip(' "').startswith(("=", "+", "-", "@"))]
