"""Model, body and study files: round trips, damage, limits, and the files of each version."""

import io
import json
import pickle
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.patient import Patient
from bosslib.errors import InputError
from bosslib.files.archive import FORMAT_VERSION, MOST_BYTES
from bosslib.files.body_file import as_stored, read_body, write_body
from bosslib.files.model_file import read_model, write_model
from bosslib.workflows.add import AddOptions, add
from tiny_model import tiny_body, tiny_model

SEEDS = st.integers(0, 2**32)
PATIENTS = st.builds(
    Patient,
    sex=st.sampled_from([None, "F", "M"]),
    height_cm=st.none() | st.floats(160, 190),
    weight_kg=st.none() | st.floats(60, 120),
    age_years=st.none() | st.integers(18, 100),
    sources=st.dictionaries(st.text(max_size=5), st.text(max_size=20), max_size=2),
)
FINDINGS = st.builds(Finding, st.text(max_size=9), st.tuples(st.text(max_size=9)), st.text(st.characters()))
READERS = {"model": read_model, "body": lambda path: read_body(path, tiny_model().template)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    write_model(folder / "model.boss", tiny_model())
    body = tiny_body(0, findings=(Finding("absent", ("spleen",), "Gone."),))
    write_body(folder / "body.boss", replace(body, deviations=np.ones_like(body.vertices)))
    return folder


def parts_of(path):
    with np.load(path) as arrays:
        return json.loads(arrays["header"].tobytes()), {name: arrays[name] for name in arrays if name != "header"}


def saved(path, header, arrays):
    with path.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return path


@given(seed=SEEDS, patient=PATIENTS, findings=st.lists(FINDINGS, max_size=2).map(tuple), is_fit=st.booleans())
def test_a_body_comes_back_as_it_was_saved(seed, patient, findings, is_fit, folder):
    body = tiny_body(seed, patient=patient, findings=findings)
    body = replace(body, deviations=abs(body.vertices) / 100 if is_fit else None)
    write_body(folder / "again.boss", body)
    again = READERS["body"](folder / "again.boss")
    np.testing.assert_equal(vars(again) | {"pose": vars(again.pose)}, vars(as_stored(body)) | {"pose": vars(body.pose)})
    assert again.patient.sources == patient.sources
    assert np.allclose(again.vertices, body.vertices, atol=1e-3)


@settings(max_examples=6, phases=[Phase.generate])
@given(seed=SEEDS, modes=st.integers(1, 6), scale=st.floats(0.1, 1000), credit=st.text())
def test_a_model_comes_back_within_its_rounding_and_then_exactly(seed, modes, scale, credit, folder):
    model, random = tiny_model(seed, modes), np.random.default_rng(seed)
    correctives = model.space.correctives.tolil()
    correctives[random.integers(90), random.integers(90)] = 0.5
    space = replace(model.space, modes=scale * model.space.modes, correctives=correctives.tocsr())
    model = replace(model, space=space, credits=credit)
    write_model(folder / "once.boss", model)
    again = read_model(folder / "once.boss")
    write_model(folder / "twice.boss", again)
    assert (again.template.fingerprint, again.credits) == (model.template.fingerprint, credit)
    assert np.allclose(tiny_body(seed, again).vertices, tiny_body(seed, model).vertices, atol=0.2)
    np.testing.assert_equal(parts_of(folder / "twice.boss"), parts_of(folder / "once.boss"))


@pytest.mark.parametrize("kind", READERS)
def test_a_changed_byte_is_refused_or_does_not_matter(kind, folder, tmp_path):
    original, random = (folder / f"{kind}.boss").read_bytes(), np.random.default_rng(0)
    write, refused = {"model": write_model, "body": write_body}[kind], 0
    write(tmp_path / "clean.boss", READERS[kind](folder / f"{kind}.boss"))
    for place in [*random.integers(len(original), size=40), *-random.integers(1, 400, 40)]:
        content = bytearray(original)
        content[place] ^= 1 << random.integers(8)
        (path := tmp_path / f"{place}.boss").write_bytes(content)
        try:
            write(tmp_path / "again.boss", READERS[kind](path))
        except InputError:
            refused += 1
        else:
            assert (tmp_path / "again.boss").read_bytes() == (tmp_path / "clean.boss").read_bytes()
    assert refused > 20


@pytest.mark.parametrize("share", [0, 0.5, 0.999])
def test_a_model_that_is_cut_short_is_refused(share, folder, tmp_path):
    whole = (folder / "model.boss").read_bytes()
    (tmp_path / "cut.boss").write_bytes(whole[: int(share * len(whole))])
    assert is_refused("model", tmp_path / "cut.boss")


def spoiled_arrays(array):
    yield from (array.astype(str), array.astype(complex), array[..., None], np.pad(array, (0, 1)), np.float64(1))
    for value in {"f": (np.nan, np.inf, -1e30), "i": (-2, 2**31 - 1)}.get(array.dtype.kind, ()):
        if array.size:
            spoiled = array.astype(float if array.dtype.kind == "f" else int)
            spoiled.flat[-1] = value
            yield spoiled


def is_refused(kind, path):
    try:
        READERS[kind](path)
    except InputError as error:
        return path.name in str(error)
    return False


@pytest.mark.parametrize("kind", READERS)
def test_every_array_is_checked(kind, folder, tmp_path):
    header, arrays = parts_of(folder / f"{kind}.boss")
    accepted = [
        (name, number)
        for name in arrays
        if not name.startswith("local_") or name == "local_liver"
        for number, spoiled in enumerate(spoiled_arrays(arrays[name]))
        if not is_refused(kind, saved(tmp_path / f"{name}{number}.boss", header, arrays | {name: spoiled}))
    ]
    assert accepted == [("residuals", 5)] * (kind == "body")  # NaN, where the scan has nothing to measure against


def spoiled_values(value):
    """With one value, however deep, of another type or out of range."""
    yield from (other for other in (True, "text", [[]]) if type(other) is not type(value))
    yield from (-1.0, np.nan)
    if isinstance(value, dict):
        for key in value if len(value) < 20 else list(value)[-1:]:
            yield from (value | {key: spoiled} for spoiled in spoiled_values(value[key]))
    elif isinstance(value, list) and value:
        yield from ([*value[:-1], spoiled] for spoiled in spoiled_values(value[-1]))


@pytest.mark.parametrize("kind", READERS)
def test_every_value_of_the_header_is_checked(kind, folder, tmp_path):
    header, arrays = parts_of(folder / f"{kind}.boss")
    for number, spoiled in enumerate(spoiled_values(header)):
        assert is_refused(kind, saved(tmp_path / f"{number}.boss", spoiled, arrays)), spoiled


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        ("body", {"version": FORMAT_VERSION + 1}, "newer BOSS"),
        ("body", {"scan": "../../x"}, "no fingerprint"),
        ("model", {"kind": "body"}, "holds a body, not a model"),
        ("body", {"status": {"liver": "observed"}}, "other structures"),
        ("model", {"version": FORMAT_VERSION + 1}, "newer BOSS"),
        ("model", {"structures": ["../skin", *tiny_model().template.names[1:]]}, "other structures"),
    ],
)
def test_a_header_that_does_not_fit_is_refused(kind, change, cause, folder, tmp_path):
    header, arrays = parts_of(folder / f"{kind}.boss")
    with pytest.raises(InputError, match=cause):
        READERS[kind](saved(tmp_path / "changed.boss", header | change, arrays))


def first_set_to(array, value):
    array = array.copy()
    array.flat[0] = value
    return array


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("faces", lambda old: first_set_to(old, 1), "structure"),
        ("faces", lambda old: np.roll(old, 1, axis=1), "structure"),
        ("struts", lambda old: first_set_to(old, 1), "struts is out of range"),
        ("parents", lambda old: np.append(old[:-1], len(old) - 1), "no tree"),
        ("axes", lambda old: 2 * old, "not orthonormal"),
        ("regressor_weights", lambda old: 2 * old, "do not sum"),
        ("skin_columns", lambda old: first_set_to(old, 69), "out of range"),
        ("skin_weights", lambda old: first_set_to(old, 0), "out of range"),
        ("patch_columns", lambda old: first_set_to(old, 1), "mixed up"),
        ("modes", lambda old: old[:, [0] * 1001], "has the shape"),
        ("vertex_starts", lambda old: old * 10_000, "out of range"),
    ],
)
def test_a_model_whose_parts_do_not_fit_together_is_refused(name, change, cause, folder, tmp_path):
    header, arrays = parts_of(folder / "model.boss")
    with pytest.raises(InputError, match=cause):
        read_model(saved(tmp_path / "changed.boss", header, arrays | {name: change(arrays[name])}))


def test_a_model_is_read_once_until_its_file_changes(tmp_path):
    write_model(path := tmp_path / "model.boss", tiny_model())
    assert read_model(path) is read_model(path)
    write_model(path, tiny_model(modes=2))
    assert len(read_model(path).space.modes) == 2


def npy(shape, dtype="u1"):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": shape})
    return file.getvalue()


def with_entries(source, path, entries, method=zipfile.ZIP_DEFLATED):
    """Each entry is a list of blocks."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w", method, compresslevel=1) as new:
        for name, blocks in ({name: [old.read(name)] for name in old.namelist()} | entries).items():
            with new.open(name, "w") as file:
                file.writelines(blocks)
    return path


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_pickle_is_not_run(folder, tmp_path):
    entries = {"points.npy": [npy((1,), "O"), pickle.dumps(Touch(tmp_path / "ran"))]}
    with pytest.raises(InputError, match="of type object"):
        read_model(with_entries(folder / "model.boss", tmp_path / "pickled.boss", entries))
    assert not (tmp_path / "ran").exists()


UNDER_A_CAP = """
import resource, sys
import bosslib.workflows.add
from bosslib.cli.main import main
limit = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 48 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
print(*(main(command.split()) for command in sys.argv[1:]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory limit")
def test_files_that_would_inflate_are_refused_under_a_memory_cap(folder, tmp_path):
    model, body = (shutil.copy(folder / name, tmp_path) for name in ("model.boss", "body.boss"))
    zeros = [bytes(2**20)] * (MOST_BYTES >> 20)
    with_entries(model, tmp_path / "inflating.boss", {"points.npy": [npy((1, MOST_BYTES // 4, 4)), *zeros]})
    with_entries(model, tmp_path / "claiming.boss", {"points.npy": [npy((1, 10**10, 3))]})
    with_entries(body, tmp_path / "wordy.boss", {"header.npy": [npy((100 << 20,)), *zeros[:100]]})
    with_entries(body, tmp_path / "crowded.boss", {f"{n}{'x' * 2000}": [] for n in range(600)})
    with_entries(body, tmp_path / "long.boss", {"vertices.npy": [npy((8 << 20, 3), "<f4"), *zeros[:96]]})
    understating = bytearray((tmp_path / "inflating.boss").read_bytes())
    size = understating.rindex(b"points.npy") - 22
    understating[size : size + 4] = (1000).to_bytes(4, "little")
    (tmp_path / "understating.boss").write_bytes(understating)
    add(AddOptions([], tmp_path / "old", Path(model)))
    shutil.copy(tmp_path / "inflating.boss", tmp_path / "old" / "study.boss")
    causes = {
        "add body.boss --study new --model inflating.boss": "the limit is 128 MiB",
        "add body.boss --study new --model claiming.boss": "is damaged",
        "add body.boss --study new --model understating.boss": "is damaged",
        "add inflating.boss --study new --model model.boss": "the limit is 128 MiB",
        "add wordy.boss --study new --model model.boss": "header is too long",
        "add crowded.boss --study new --model model.boss": "too many parts",
        "add long.boss --study new --model model.boss": "vertices has the shape",
        "add body.boss --study old": "the limit is 128 MiB",
    }
    run = subprocess.run([sys.executable, "-c", UNDER_A_CAP, *causes], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout.split() == ["2"] * len(causes), run.stderr
    messages = [line for line in run.stderr.splitlines() if line.startswith("boss: ")]
    assert all(cause in message for cause, message in zip(causes.values(), messages, strict=True)), messages
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_the_files_of_each_version_still_open_whole(version, tmp_path):
    kept = Path(__file__).parent / "Fixtures" / f"version{version}"
    template = read_model(kept / "model.boss").template
    body = read_body(kept / "body.boss", template)
    assert (body.patient, body.findings[0].structures) == (Patient("F", 165, 62), ("spleen",))
    assert template.part(template.mesh.points, "liver").volume_ml == pytest.approx(4 / 3)
    shutil.unpack_archive(kept / "study.zip", tmp_path)
    assert read_model(tmp_path).template.fingerprint == template.fingerprint
    shutil.rmtree(tmp_path / "samples")  # so that the cases themselves are read
    grown = add(AddOptions([kept / "body.boss"], tmp_path))
    assert (grown.cases, grown.learned_from) == (3, 3)
