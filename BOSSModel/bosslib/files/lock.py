"""A lock between processes."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[bool]:
    """Whether the lock is held: not on a file system without locks, nor if another holds it and `wait` is off.

    The system drops the lock if its process dies. Otherwise its file goes with it.
    """
    while True:
        file = path.open("a+b")
        try:
            held = _take(file, wait)
            if not held or _is_at(file, path):  # else the last holder has removed it
                break
        except BaseException:
            file.close()
            raise
        file.close()
    try:
        yield held
    finally:
        if sys.platform == "win32":  # removes only what nobody has open
            file.close()
        with file, suppress(OSError):
            if held or wait:
                path.unlink()


def _take(file: BinaryIO, wait: bool) -> bool:
    while True:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(file.fileno(), msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            return True
        except OSError as error:
            if error.errno != errno.EDEADLK:  # Windows gives up waiting after ten seconds
                return False


def _is_at(file: BinaryIO, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False
