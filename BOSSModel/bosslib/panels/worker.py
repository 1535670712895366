"""A job in a QProcess. A Python thread would not do: under PythonQt it stands still while Qt waits."""

from collections.abc import Callable
from typing import Any

import qt
import slicer

from bosslib.progress import Progress
from bosslib.workers.process import GRACE_S, Exchange, Task, WorkerError


def breathe() -> None:
    """Let the application repaint, but let no click change the scene."""
    slicer.app.processEvents(qt.QEventLoop.ExcludeUserInputEvents)


class Worker:
    """`done` is called at the end, unless it is cancelled, with a function that gives or raises the task's outcome."""

    def __init__(self, task: Task, progress: Progress, done: Callable[[Callable[[], Any]], None], parent: Any) -> None:
        self._progress, self._done, self._unread = progress, done, b""
        self._cancelled, self.running = False, True
        self._exchange = Exchange(task, breathe)
        self._process = qt.QProcess(parent)
        self._process.setProcessChannelMode(qt.QProcess.MergedChannels)
        self._process.readyRead.connect(self._read)
        self._process.finished.connect(self._finished)
        program, *arguments = self._exchange.command
        self._process.start(program, arguments)
        if not self._process.waitForStarted():
            self._close()
            raise WorkerError(f"{program} could not be started.", self._process.errorString())

    def cancel(self) -> None:
        self._cancelled = True
        self._exchange.stop()

    def wait(self) -> None:
        """For a cancelled worker to end."""
        if self.running and not self._process.waitForFinished(round(1000 * (GRACE_S + 1))):
            self._process.kill()
            self._exchange.close()

    def _read(self, *_: Any) -> None:
        *lines, self._unread = (self._unread + self._process.readAll().data()).split(b"\n")
        for line in () if self._cancelled else lines:
            self._exchange.take(line, self._progress)

    def _finished(self, *_: Any) -> None:
        try:
            if not self._cancelled:
                self._read()
                self._done(self._exchange.outcome)
        finally:
            self._close()

    def _close(self) -> None:
        self.running = False
        self._exchange.close()
        self._process.deleteLater()
