"""What a worker does with a task."""

import os
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from bosslib import parallel
from bosslib.errors import InputError

Outcome = TypeVar("Outcome")
THREAD_LIMITS = {
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "VTK_SMP_MAX_THREADS": "1",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1",
}


@dataclass(frozen=True)
class Failure:
    reason: str
    trace: str = ""  # of an error that is not the input's fault


CRASH = Failure("Its worker died on every try, perhaps for lack of memory. Run it alone, or give it more memory.")


def use_one_thread() -> None:
    """There is a worker for each core. The libraries read these limits when they load."""
    os.environ.update(THREAD_LIMITS)
    parallel.THREADS = 1


def attempt(task: Callable[[], Outcome]) -> Outcome | Failure:
    use_one_thread()
    try:
        return task()
    except (InputError, OSError) as error:
        return Failure(str(error))
    except Exception as error:
        return Failure(f"BOSS failed on it ({error!r}).", traceback.format_exc())
