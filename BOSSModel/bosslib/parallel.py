"""Threads, for work that numpy, scipy and VTK do outside the interpreter lock."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

THREADS = min(os.cpu_count() or 1, 8)  # each may hold a whole volume


def thread_map(function: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(function, items))


@contextmanager
def meanwhile(function: Callable[[], Outcome]) -> Iterator[Future[Outcome]]:
    """Runs the function beside the block. Its outcome, or its error, comes with `result()`."""
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(function)


def workers_for(queries: int) -> int:
    """For a k-d tree. Few queries are not worth a thread."""
    return THREADS if queries > 2000 else 1
