"""The synthetic example for Slicer's Sample Data module, which expects it in the scene when the call returns."""

from collections.abc import Callable
from typing import Any

import qt

from bosslib.panels.dialogs import errors_shown
from bosslib.panels.panel import fit_slices
from bosslib.panels.worker import Worker
from bosslib.progress import silent
from bosslib.scene.scans import example_job


def load_example() -> None:
    job, loop = example_job(), qt.QEventLoop()

    def done(outcome: Callable[[], Any]) -> None:
        loop.quit()
        with errors_shown():
            job.finish(outcome())
            fit_slices()

    with errors_shown():
        worker = Worker(job.task, silent, done, loop)
        if worker.running:
            loop.exec_(qt.QEventLoop.ExcludeUserInputEvents)
