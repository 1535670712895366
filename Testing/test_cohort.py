"""Finding a cohort's cases, and registering them here and on a Dask cluster."""

import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest

from bosslib.cli.main import main
from bosslib.errors import InputError
from bosslib.files.body_file import read_body
from bosslib.files.model_file import read_model, write_model
from bosslib.surfaces.corrections import Corrections
from bosslib.workers.cluster import run_on_cluster
from bosslib.workers.local import run_locally
from bosslib.workers.tasks import CRASH
from bosslib.workflows import cohort as workflow
from bosslib.workflows.cohort import CohortOptions, cohort
from bosslib.workflows.remove import RemoveOptions, remove
from test_studies import contents, listing
from tiny_model import tiny_model, tiny_workers

BOSS = [sys.executable, "-c", "import sys; from bosslib.cli.main import main; sys.exit(main())"]
HEADER = "\ufeffimage_id;age;gender;institute;study_type;split;manufacturer;scanner_model;kvp;pathology\r\n"
CRASHING = {"good": partial(abs, -1), "fatal": partial(os._exit, 1), "faulty": partial(int, "x"), "last": int}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        ({}, [], "is no folder."),
        ({"notes.txt": ""}, [], "is no folder of cases"),
        ({"ct.nii.gz": "", "segmentations/liver.nii.gz": ""}, [], "is no folder of cases"),
        ({"liver.nii.gz": "", "spleen.nii.gz": ""}, [], "is no folder of cases"),
        ({"a.nii": ""}, ["--labels", "nonesuch"], "neither a file nor a built-in"),
        ({"a.nii": ""}, ["--jobs", "0"], "Give 1 or more"),
        ({"a.nii": ""}, ["--jobs", "1", "--scheduler", "tcp://127.0.0.1:0"], "Leave it out"),
        ({"a.nii": "", "meta.csv": "number;sex\na;f"}, [], "meta.csv has no header"),
        ({"a.nii": "", "meta.csv": HEADER + "a;50;1"}, [], "meta.csv, line 2: The sex is '1'"),
        ({"a.nii": "", "meta.csv": HEADER + "a;50;f\na;50;m"}, [], "line 3: a is listed before"),
        ({"a.nii": "", "meta.csv": HEADER + 'a;50;f;"open\nb;50;m'}, [], "Check the quotes"),
        ({"a.nii": "", "meta.csv": HEADER + "b;50;f"}, [], "lists none of the cases"),
        ({"a/notes.txt": ""}, [], "holds no label map, masks or meshes"),
    ],
)
def test_bad_input_leaves_no_study(files, options, cause, tmp_path, capsys):
    assert main(["cohort", str(write(tmp_path / "cases", files)), "--study", str(tmp_path / "study"), *options]) == 2
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "study").exists()


def test_a_missing_dask_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"dask\[distributed\]"):
        next(run_on_cluster({}, "tcp://127.0.0.1:0"))


def test_a_scheduler_that_does_not_answer_is_explained():
    pytest.importorskip("distributed")  # first, to load its default settings
    dask = pytest.importorskip("dask")
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            next(run_on_cluster(CRASHING, f"tcp://127.0.0.1:{closed.getsockname()[1]}"))


def assert_only_the_guilty_failed(outcomes):
    assert "ValueError" in outcomes.pop("faulty").trace
    assert outcomes == {"good": 1, "fatal": CRASH, "last": 0}


def test_a_task_that_kills_its_process_fails_alone():
    assert_only_the_guilty_failed(dict(run_locally(CRASHING, 2)))


def test_a_worker_is_single_threaded_before_its_callers_script_is_imported(tmp_path):
    script = """
import os
from functools import partial
from pkgutil import resolve_name
from bosslib.workers.local import run_locally
AT_IMPORT = os.getenv("MKL_NUM_THREADS")
if __name__ == "__main__":
    tasks = {name: partial(resolve_name, name) for name in ("bosslib.parallel:THREADS", "__mp_main__:AT_IMPORT")}
    print(*dict(run_locally(tasks, 1)).values(), os.getenv("MKL_NUM_THREADS"))
"""
    command = [sys.executable, write(tmp_path, {"script.py": script}) / "script.py"]
    assert subprocess.check_output(command, env=os.environ | {"MKL_NUM_THREADS": "7"}).split() == [b"1", b"1", b"7"]


def test_a_script_without_a_main_guard_is_told_so_at_once(tmp_path):
    script = "from bosslib.workers.local import run_locally\nlist(run_locally({'a': int, 'b': int}, 1))"
    command = [sys.executable, write(tmp_path, {"script.py": script}) / "script.py"]
    errors = subprocess.run(command, capture_output=True, text=True).stderr
    assert "could not start" in errors.splitlines()[-1]
    assert errors.count("Traceback") == 2  # its own, and one worker's


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    """A tiny model, and workers that make up its bodies."""
    monkeypatch.setattr(workflow, "run_locally", tiny_workers)
    write_model(tmp_path / "tiny.boss", tiny_model())
    return tmp_path / "tiny.boss"


def test_of_two_copies_of_a_scan_the_same_one_counts_in_any_order(tiny, tmp_path, monkeypatch):
    cases = write(tmp_path / "cases", {"a.nii": "1", "b.nii": "1", "meta.csv": HEADER + "a;;f\nb;;m"})
    forwards = cohort(CohortOptions(cases, tmp_path / "forwards", model=tiny))
    monkeypatch.setattr(workflow, "run_locally", lambda tasks, _: tiny_workers(dict(reversed(tasks.items())), 1))
    backwards = cohort(CohortOptions(cases, tmp_path / "backwards", model=tiny))
    assert (forwards.cases, backwards.cases) == (1, 1)
    assert contents(forwards.model_path) == contents(backwards.model_path)


def test_a_second_run_takes_up_changed_and_removed_cases_only_and_keeps_what_they_were(tiny, tmp_path):
    cases, study = write(tmp_path / "cases", {"a.nii": "1", "b.nii": "2", "c.nii": "3", "d.nii": "4"}), tmp_path / "s"
    cohort(CohortOptions(cases, study, model=tiny))
    remove(RemoveOptions(["c"], study))
    result = cohort(CohortOptions(write(cases, {"b.nii": "22", "d.nii": "01"}), study))
    assert (result.finished_before, result.registered) == (("a",), {"b": "b", "c": "c", "d": "a"})
    assert list(listing(study)) == ["a", "b", "c"]
    paths = [study / "cases" / "b.boss", result.replaced["b"], result.replaced["d"]]
    assert [read_body(path, result.model.template).scan for path in paths] == ["scan22", "scan2", "scan4"]


def test_a_damaged_record_costs_only_a_registration(tiny, tmp_path):
    options = CohortOptions(write(tmp_path / "cases", {"a.nii": "1", "b.nii": "2"}), tmp_path / "s", model=tiny)
    cohort(options)
    next(tmp_path.glob("s/sources/*")).write_text("damaged")
    result = cohort(options)
    assert (len(result.finished_before), len(result.registered), result.cases) == (1, 1, 2)


def test_corrections_reach_the_cases_even_if_they_were_done_without(tiny, tmp_path, monkeypatch):
    options, tasks = CohortOptions(write(tmp_path / "cases", {"a.nii": "1"}), tmp_path / "s", model=tiny), {}
    cohort(options)
    monkeypatch.setattr(workflow, "run_locally", lambda given, _: tasks.update(given) or tiny_workers(given, 1))
    assert main(["cohort", str(options.cases), "--study", str(options.study), "--swap-sides"]) == 0
    assert tasks["a"].args[0].corrections == Corrections(swap_sides=True)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """The shipped model with few modes, which makes learning quick."""
    path, model = tmp_path_factory.mktemp("base") / "small.boss", read_model()
    write_model(path, replace(model, space=replace(model.space.truncated(4), local=model.space.local)))
    return path


@pytest.fixture(scope="module")
def spleens(data, tmp_path_factory):
    """Two real cases, with a bad one before them."""
    folder = write(tmp_path_factory.mktemp("spleens"), {"broken.nii": "", "meta.csv": HEADER + "spleen-003;50;f"})
    for name in ("spleen-002", "spleen-003"):
        shutil.copytree(data / "train" / name, folder / name)
    return folder


@pytest.fixture(scope="module")
def resumed(spleens, base, tmp_path_factory):
    """The result of a run after one that was killed when its first case was done."""
    study = tmp_path_factory.mktemp("resumed")
    command = [*BOSS, "cohort", spleens, "--study", study, "--model", base, "--jobs", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if "2/3 spleen-002" in line)
        run.kill()
    return cohort(CohortOptions(spleens, study))


def test_a_killed_run_resumes_and_skips_the_bad_case(resumed):
    assert (resumed.finished_before, list(resumed.registered)) == (("spleen-002",), ["spleen-003"])
    assert (resumed.learned_from, list(resumed.skipped)) == (2, ["broken"])
    log = resumed.log_path.read_text()
    assert (log.count("broken: skipped."), log.count("spleen-002: added")) == (2, 1)
    body = read_body(resumed.model_path.parent / "cases" / "spleen-003.boss", resumed.model.template)
    assert body.patient.sex == "F"


def test_the_workers_samples_are_those_of_the_stored_bodies(resumed, tmp_path):
    study = resumed.model_path.parent
    arguments = [*study.glob("cases/*.boss"), "--study", tmp_path, "--model", study / "base.boss"]
    assert main(["add", *map(str, arguments)]) == 0
    assert contents(tmp_path / "model.boss") == contents(resumed.model_path)


@pytest.fixture(scope="module")
def cluster():
    """A scheduler and two worker processes, which are restarted when they die."""
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    options = {"n_workers": 2, "threads_per_worker": 1, "scheduler_kwargs": {"allowed_failures": 1}}
    with distributed.LocalCluster(**local, **options) as running:
        yield running


def test_a_cluster_that_loses_a_worker_learns_the_same_model(cluster, spleens, base, resumed, tmp_path):
    nannies = {nanny.worker_address: nanny.pid for nanny in cluster.workers.values()}

    def busy_workers():
        return [address for address, worker in list(cluster.scheduler.workers.items()) if worker.processing]

    with ThreadPoolExecutor(1) as thread:
        options = CohortOptions(spleens, tmp_path, model=base, scheduler=cluster.scheduler_address)
        running = thread.submit(cohort, options)
        wait_until(busy_workers)
        time.sleep(1)  # into a registration
        victim = wait_until(busy_workers)[0]
        os.kill(nannies[victim], 9)
        result = running.result(300)
    assert victim not in cluster.scheduler.workers
    assert (list(result.registered), list(result.skipped)) == (["spleen-002", "spleen-003"], ["broken"])
    assert contents(result.model_path) == contents(resumed.model_path)


def test_a_task_that_kills_its_dask_workers_fails_alone(cluster):
    assert_only_the_guilty_failed(dict(run_on_cluster(CRASHING, cluster.scheduler_address)))
