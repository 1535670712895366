"""Errors as dialogs. Qt would only print what a slot raises."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import qt
import slicer.util

from bosslib.errors import InputError
from bosslib.workers.process import WorkerError


@contextmanager
def errors_shown() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        slicer.util.errorDisplay(str(error), "BOSS", textFormat=qt.Qt.PlainText)
    except Exception as error:
        message, details = error.args if isinstance(error, WorkerError) else (repr(error), traceback.format_exc())
        text = f"BOSS failed: {message}\n\nPlease report this, with the details below."
        slicer.util.errorDisplay(text, "BOSS", textFormat=qt.Qt.PlainText, detailedText=details)


def slot(action: Callable[[], Any]) -> Callable[..., None]:
    """It takes whatever a signal passes, which differs between Qt's bindings."""

    def call(*_: Any) -> None:
        with errors_shown():
            action()

    return call
