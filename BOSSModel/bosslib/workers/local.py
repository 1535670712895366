"""Worker processes on this computer. A process pool would not do: one crash fails all its tasks, and names none."""

import multiprocessing
import os
import signal
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import wait
from typing import Any

from bosslib.errors import InputError
from bosslib.progress import Progress
from bosslib.workers.tasks import CRASH, THREAD_LIMITS, Failure, Outcome, attempt

TRIES = 2  # a worker may be killed through no fault of its task
PYTHON_ERROR = 1  # as an exit code
NO_START = (
    "A worker process could not start. Workers import the script that started them, so put its work under "
    '`if __name__ == "__main__":`.'
)


def usable_cores() -> int:
    """Within a batch job, those that it was given."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_locally(
    tasks: Mapping[str, Callable[[], Outcome]], jobs: int
) -> Generator[tuple[str, Outcome | Failure], None, None]:
    """Each task's name and outcome, as it ends. Closing the generator stops the workers."""
    waiting, crashes = deque(tasks), Counter[str]()
    idle: list[_Worker] = []
    busy: dict[Any, tuple[_Worker, str]] = {}  # by pipe

    def hand_out() -> None:
        while waiting and len(busy) < jobs:
            worker, name = idle.pop() if idle else _Worker(), waiting.popleft()
            busy[worker.pipe] = worker, name
            with suppress(OSError):  # its death shows when the pipe is read
                worker.pipe.send(tasks[name])

    try:
        hand_out()
        while busy:
            worker, name = busy.pop(wait(list(busy))[0])
            try:
                outcome = worker.pipe.recv()
                idle.append(worker)
            except (EOFError, OSError):
                if worker.stop_after_death() == PYTHON_ERROR and not worker.has_started.value:
                    raise InputError(NO_START) from None
                outcome = CRASH
                crashes[name] += 1
            if is_retried := outcome is CRASH and crashes[name] < TRIES:
                waiting.appendleft(name)
            hand_out()  # first, so that no worker waits while the caller stores the outcome
            if not is_retried:
                yield name, outcome
    finally:
        for worker in (*idle, *(worker for worker, _ in busy.values())):
            worker.stop()


def run_all(
    tasks: Mapping[str, Callable[[], Outcome]], jobs: int | None, progress: Progress
) -> tuple[dict[str, Outcome], dict[str, str]]:
    """The outcomes, and why each other task failed, by name. By default there is a worker for each core."""
    done, failed = {}, {}
    with closing(run_locally(tasks, jobs or usable_cores())) as outcomes:
        for count, (name, outcome) in enumerate(outcomes, 1):
            if isinstance(outcome, Failure):
                failed[name] = outcome.reason
            else:
                done[name] = outcome
            progress(count / len(tasks), f"{count}/{len(tasks)} {name}{' skipped' * (name in failed)}")
    return done, dict(sorted(failed.items()))


class _Worker:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would inherit the study's lock
        self.pipe, theirs = context.Pipe()
        self.has_started = context.RawValue("b")
        self._process = context.Process(target=_serve, args=(theirs, self.has_started), daemon=True)
        with _inherited_limits():
            self._process.start()
        theirs.close()

    def stop_after_death(self) -> int | None:
        """Its exit code. The pipe closes a moment before the process ends."""
        self._process.join(10)
        self.stop()
        return self._process.exitcode

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()


@contextmanager
def _inherited_limits() -> Iterator[None]:
    """A new process imports the caller's script, and so numpy, before it could set its limits itself."""
    before = {name: os.environ[name] for name in THREAD_LIMITS if name in os.environ}
    os.environ.update(THREAD_LIMITS)
    try:
        yield
    finally:
        for name in THREAD_LIMITS:
            del os.environ[name]
        os.environ.update(before)


def _serve(pipe: Any, has_started: Any) -> None:
    has_started.value = True
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    with suppress(EOFError, OSError):  # the parent is gone
        while True:
            pipe.send(attempt(pipe.recv()))
