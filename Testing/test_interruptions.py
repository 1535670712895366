"""Killing commands, filling the disk, and running several at once. Each run is a forked process, on tiny bodies."""

import errno
import multiprocessing
import os
import random
import re
import shutil
import signal
import sys
import time
from contextlib import chdir
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from bosslib.cli.main import main
from bosslib.files.atomic import replacing_results
from bosslib.files.body_file import read_body, write_body
from bosslib.files.model_file import read_model, write_model
from bosslib.files.study import Study
from bosslib.workflows import cohort
from test_studies import contents, files_in, listing
from tiny_model import tiny_body, tiny_model, tiny_workers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
STRIDE = int(os.environ.get("BOSS_FAULT_STRIDE", 7))  # 1 tries every step, and more random moments
COMMANDS = {
    "new": "add ../a.boss ../b.boss --model ../tiny.boss",
    "add": "add ../a.boss ../b.boss",
    "cohort": "cohort ../later",
    "remove": "remove a",
}
CHANGES = ("os.mkdir", "os.rename", "os.remove", "os.rmdir")


def boss(command):
    return main([*command.split(), "--study", "study"])


def started(action, prepare=int):
    process = multiprocessing.get_context("fork").Process(target=lambda: (prepare(), sys.exit(action())))
    process.start()
    return process


def exit_code(process):
    process.join()
    return process.exitcode


def at_each_step(fault, stride):
    """For one change to the file system after another: what makes a process meet the fault just before it."""
    reached = multiprocessing.RawValue("b")

    def prepare(step):
        steps = count()

        def hook(event, arguments):
            is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if (is_write or event in CHANGES) and (number := next(steps)) >= step:
                reached.value = True
                fault(event, number == step)

        sys.dont_write_bytecode = True
        sys.addaudithook(hook)

    for step in count(0, stride):
        reached.value = False
        yield partial(prepare, step)
        if not reached.value:
            assert step > 10
            return


def kill(event, is_first):
    os.kill(os.getpid(), signal.SIGKILL)


def fill_the_disk(event, is_first):
    """No file can be written from then on."""
    if event == "open" or (is_first and event in ("os.mkdir", "os.rename")):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def limit_files(size, on_excess):
    import resource

    sys.stdout = sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
    signal.signal(signal.SIGXFSZ, on_excess)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def kill_after(seconds):
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, seconds)  # of processor time, so that a busy computer changes nothing


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """With bodies a to d, a study of a and of the cohort `later`, and that cohort since changed and grown."""
    home = tmp_path_factory.mktemp("interruptions")
    write_model(home / "tiny.boss", tiny_model())
    for seed, name in enumerate("abcd"):
        write_body(home / f"{name}.boss", tiny_body(seed))
    (home / "later").mkdir()
    (home / "later" / "x.nii").write_text("10")
    with pytest.MonkeyPatch.context() as patch, chdir(home):
        patch.setattr(cohort, "run_locally", tiny_workers)
        assert (boss("add a.boss --model tiny.boss"), boss("cohort later")) == (0, 0)
        (home / "later" / "x.nii").write_text("011")
        (home / "later" / "y.nii").write_text("12")
        yield home


@pytest.fixture
def start_over(home, tmp_path, monkeypatch):
    work = home / tmp_path.name
    work.mkdir()
    monkeypatch.chdir(work)

    def start_over(kind):
        shutil.rmtree("study", ignore_errors=True)
        if kind != "new":
            shutil.copytree(home / "study", "study")

    return start_over


def scans_kept():
    paths = [*Path("study").glob("cases/*.boss"), *Path("study").glob("replaced/*.boss")]
    return {read_body(path, tiny_model().template).scan for path in paths}


def state():
    return sorted(files_in(Path("study"))), listing(Path("study")), contents("study/model.boss")


@pytest.mark.parametrize("fault", ["kill", "full disk", "random kill", "short write"])
@pytest.mark.parametrize("kind", COMMANDS)
def test_an_interrupted_study_opens_keeps_its_cases_and_is_finished_by_a_second_run(kind, fault, start_over):
    run, study = partial(boss, COMMANDS[kind]), Study(Path("study"))
    start_over(kind)
    accepted, began = scans_kept(), time.process_time()
    assert run() == 0
    seconds, finished, accepted = time.process_time() - began, state(), accepted & scans_kept()
    moments, sizes = random.Random(0), (200, 5_000, 20_000)
    preparations, codes = {
        "kill": (at_each_step(kill, STRIDE), {-signal.SIGKILL}),
        "full disk": (at_each_step(fill_the_disk, STRIDE), {2}),
        "random kill": (
            [partial(kill_after, moments.uniform(0.001, seconds)) for _ in range(1 + 21 // STRIDE)],
            {-signal.SIGPROF},
        ),
        "short write": (
            map(partial, [limit_files] * 3, sizes, (signal.SIG_IGN, signal.SIG_DFL, signal.SIG_IGN)),
            {2, -signal.SIGXFSZ},
        ),
    }[fault]
    met = set()
    for prepare in preparations:
        start_over(kind)
        met.add(code := exit_code(started(run, prepare)))
        assert accepted <= scans_kept()
        if kind != "new" or study.exists:
            read_model(study.model_path)
            assert all(status == "admitted" for status, _ in listing(study.folder).values())
        if kind == "cohort":
            logged = re.findall(r"added as (\w+)", Path("study/cohort.log").read_text())
            assert all(Path(f"study/cases/{name}.boss").exists() for name in logged)
        if code:
            assert run() == 0 or (kind == "remove" and not Path("study/cases/a.boss").exists())
            assert state() == finished
        assert state()[1:] == finished[1:]
    assert met - {0} == codes


@pytest.mark.parametrize("kind", ["new", "add"])
def test_commands_at_once_lose_no_case(kind, start_over):
    commands = [f"{command} --model ../tiny.boss" for command in ("add ../b.boss", "add ../c.boss ../d.boss")]
    commands += ["cohort ../later --model ../tiny.boss"] * 2 + ["remove a"] * (kind == "add")
    start_over(kind)
    assert not any(map(boss, commands))
    in_turn = state()
    for _ in range(1 + 7 // STRIDE):
        start_over(kind)
        assert not any(map(exit_code, [started(partial(boss, command)) for command in commands]))
        assert state() == in_turn


def write_result(text, names=("meshes/a.ply", "meshes/b.ply", "report.json")):
    try:
        with replacing_results(Path("out")) as draft:
            for name in names:
                (draft / name).parent.mkdir(exist_ok=True)
                (draft / name).write_text(text)
    except OSError:
        return 2
    return 0


def result():
    return {str(path): text for path, text in files_in(Path("out")).items() if text and not str(path).startswith(".")}


@pytest.mark.parametrize("fault", [kill, fill_the_disk])
def test_an_interrupted_result_is_never_a_mix_of_two(fault, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_result("new")
    new, clean = result(), files_in(tmp_path)
    for prepare in at_each_step(fault, 1):
        write_result("old", ("meshes/a.ply", "other/c.ply", "report.json"))
        old = result()
        code = exit_code(started(partial(write_result, "new"), prepare))
        if code >= 0:
            assert result() == (old if code else new)
        else:
            assert result() in (old, new) or ("report.json" not in result() and len(set(result().values())) < 2)
        assert write_result("new") == 0
        assert {path for path in files_in(tmp_path) if path.name != "other"} == set(clean)


def test_results_written_at_once_leave_one_of_them_whole(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writers = [started(lambda text=text: max(write_result(text) for _ in range(20))) for text in "abc"]
    assert not any(map(exit_code, writers))
    assert (len(result()), len(set(result().values()))) == (3, 1)
    assert [path.name for path in tmp_path.rglob(".*")] == [".boss-files.json"]
