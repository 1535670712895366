"""The workers of a Dask cluster."""

from collections.abc import Callable, Generator, Mapping

from bosslib.errors import InputError
from bosslib.workers.tasks import CRASH, Failure, Outcome, attempt


def run_on_cluster(
    tasks: Mapping[str, Callable[[], Outcome]], address: str
) -> Generator[tuple[str, Outcome | Failure], None, None]:
    """Each task's name and outcome, as it ends. Dask gives the tasks of a lost worker to the others."""
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError as error:
        raise InputError("--scheduler needs Dask. Install it: pip install 'dask[distributed]'") from error
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one, and give its address as tcp://HOST:PORT."
        ) from error

    with client:
        batches = [list(tasks)]
        while batches:
            batch, crashed = batches.pop(), []
            names = dict(zip(client.map(attempt, [tasks[name] for name in batch], pure=False), batch, strict=True))
            for future in as_completed(names, loop=client.loop):
                name = names.pop(future)
                try:
                    outcome = future.result()
                except KilledWorker:
                    crashed.append(name)
                    continue
                except Exception as error:  # a task's own errors come back as a Failure
                    raise InputError(
                        f"The cluster at {address} failed ({error!r}). Check that its scheduler runs, and that it and "
                        "the workers have this version of BOSS. Then run the command again to resume."
                    ) from error
                future.release()
                yield name, outcome
            if len(crashed) > 1:  # Dask blames every task that a dead worker held, so try each alone
                batches += [[name] for name in crashed]
            elif crashed:
                yield crashed[0], CRASH
