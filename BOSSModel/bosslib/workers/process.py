"""One task in a Python process of its own, with progress, for a caller that must stay responsive.

Caller and worker share a private folder. The worker reads the task from it, prints its progress and leaves the
outcome. It stops when an empty file there is deleted: Slicer's Python is a launcher, and killing that spares the work.
"""

import _thread
import json
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from bosslib.errors import InputError
from bosslib.progress import Progress, silent

Task = Callable[[Progress], Any]
"""It and what it returns are pickled."""

TASK, OUTCOME = "task.pickle", "outcome.pickle"
WANTED = "wanted"  # it is never open, so Windows too lets it be deleted at any moment
PROGRESS_MARK = "BOSS progress "
CHUNK_BYTES = 1 << 25
GRACE_S = 2.0  # for a stopped task to remove its drafts


class WorkerError(Exception):
    """The task failed through no fault of its input."""

    def __init__(self, message: str, details: str) -> None:
        super().__init__(message, details)
        self.message, self.details = message, details


class Exchange:
    """The caller's side. `breathe` is called between the chunks of a large task or outcome."""

    def __init__(self, task: Task, breathe: Callable[[], None] = lambda: None) -> None:
        self._folder, self._breathe = Path(tempfile.mkdtemp(prefix="boss-")), breathe
        self._output: deque[str] = deque(maxlen=40)
        try:
            (self._folder / WANTED).touch()
            with (self._folder / TASK).open("wb") as file:
                pickle.dump(task, _Chunked(file, breathe), protocol=5)
        except BaseException:
            self.close()
            raise

    @property
    def command(self) -> list[str]:
        """In Slicer, `sys.executable` is PythonSlicer."""
        return [sys.executable, str(Path(__file__).with_name("start.py")), str(self._folder)]

    def take(self, line: bytes, progress: Progress) -> None:
        """A line that the worker printed."""
        text = line.decode(errors="replace").rstrip()
        if text.startswith(PROGRESS_MARK):
            progress(*json.loads(text.removeprefix(PROGRESS_MARK)))
        else:
            self._output.append(text)

    def stop(self) -> None:
        (self._folder / WANTED).unlink(missing_ok=True)

    def outcome(self) -> Any:
        """What the task returned or raised, once the worker has ended."""
        if not (self._folder / OUTCOME).exists():
            raise WorkerError("Its worker stopped, perhaps for lack of memory.", "\n".join(self._output))
        with (self._folder / OUTCOME).open("rb") as file:
            outcome = pickle.load(_Chunked(file, self._breathe))
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def run_apart(task: Task, progress: Progress = silent) -> Any:
    """Wait for a task in a worker. Unlike Slicer itself, a worker can start further Python processes."""
    exchange = Exchange(task)
    try:
        with subprocess.Popen(exchange.command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as worker:
            try:
                for line in worker.stdout or ():
                    exchange.take(line, progress)
            finally:
                exchange.stop()
        return exchange.outcome()
    finally:
        exchange.close()


def serve(folder: Path) -> None:
    """The worker's side."""

    def report(share: float, step: str) -> None:
        print(f"\n{PROGRESS_MARK}{json.dumps([float(share), step])}", flush=True)

    threading.Thread(target=_stop_without, args=(folder / WANTED,), daemon=True).start()
    try:
        with (folder / TASK).open("rb") as given:
            task = pickle.load(given)
        (folder / TASK).unlink()  # so that no scan stays behind if the caller crashes
        outcome = task(report)
    except (InputError, OSError) as error:
        outcome = InputError(str(error))
    except Exception as error:
        outcome = WorkerError(repr(error), traceback.format_exc())
    with (folder / "draft").open("wb") as file:
        pickle.dump(outcome, file, protocol=5)
    (folder / "draft").replace(folder / OUTCOME)


def _stop_without(path: Path) -> None:
    while path.exists():
        time.sleep(0.1)
    _thread.interrupt_main()
    time.sleep(GRACE_S)  # the main thread may be deep in a library
    for child in multiprocessing.active_children():
        child.kill()
    os._exit(1)


class _Chunked:
    """A file for pickle, which would otherwise write or read a whole CT in one call."""

    def __init__(self, file: BinaryIO, breathe: Callable[[], None]) -> None:
        self._file: Any = file
        self._breathe, self.read, self.readline = breathe, file.read, file.readline

    def write(self, data: Any) -> int:
        return self._each_chunk(self._file.write, data)

    def readinto(self, buffer: Any) -> int:
        return self._each_chunk(self._file.readinto, buffer)

    def _each_chunk(self, move: Callable[[memoryview], int], data: Any) -> int:
        view, count = pickle.PickleBuffer(data).raw(), 0
        for start in range(0, len(view), CHUNK_BYTES):
            if start:
                self._breathe()
            count += move(view[start : start + CHUNK_BYTES])
        return count
