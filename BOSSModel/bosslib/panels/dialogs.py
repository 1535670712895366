"""Errors as dialogs. Qt would only print what a slot raises."""

import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import qt
import slicer.util

from bosslib.errors import InputError
from bosslib.workers.process import WorkerError

CONTROLS = {
    "--ct": "CT",
    "--labels": "Label table",
    "--mesh-frame": "Load from files > Mesh frame",
    "--flip": "Advanced > Header mirrors",
    "--unit": "Advanced > Unit",
    "--voxel-size": "Advanced > Voxel size",
    "--swap-sides": "Advanced > Sides swapped",
    "--situs-inversus": "Advanced > Situs inversus",
    "--model": "Advanced > Model",
}


def with_controls(message: str) -> str:
    """The backend's remedies name the command line's options. This adds where those are in a panel."""
    named = dict.fromkeys(option for option in re.findall(r"(?<= )--[a-z-]+", message) if option in CONTROLS)
    places = "; ".join(f"{option} is {CONTROLS[option]}" for option in named)
    return f"{message} In Slicer, {places}." if named else message


@contextmanager
def errors_shown() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        slicer.util.errorDisplay(with_controls(str(error)), "BOSS", textFormat=qt.Qt.PlainText)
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
