"""What every panel has: a form, buttons that run something, a progress bar and a summary."""

import traceback
from collections.abc import Callable
from typing import Any

import qt
import slicer
import slicer.util

from bosslib.errors import InputError
from bosslib.progress import Progress

Action = Callable[[Progress], str]
"""Does the work of a button, and returns a summary for the user."""


class Panel:
    def __init__(self) -> None:
        self.widget = qt.QWidget()
        self.form = qt.QFormLayout()
        self.progress_bar = qt.QProgressBar()
        self.progress_bar.visible = False
        self.summary = qt.QLabel()
        self.summary.wordWrap = True
        layout = qt.QVBoxLayout(self.widget)
        layout.addLayout(self.form)
        layout.addWidget(self.progress_bar)
        layout.addWidget(self.summary)
        layout.addStretch(1)

    def add_field(self, label: str, field: Any, tooltip: str) -> Any:
        field.toolTip = tooltip
        self.form.addRow(label, field)
        return field

    def add_button(self, text: str, action: Action, tooltip: str) -> Any:
        button = qt.QPushButton(text)
        button.toolTip = tooltip
        button.clicked.connect(lambda *_: self._run(action))
        self.form.addRow(button)
        return button

    def _run(self, action: Action) -> None:
        self.summary.text = ""
        self.progress_bar.visible = True
        try:
            self._report(0.0, "Starting")
            self.summary.text = action(self._report)
        except (InputError, OSError) as error:
            slicer.util.errorDisplay(str(error), "BOSS")
        except Exception as error:  # Qt would only print it to the console
            message = f"BOSS failed: {error}\n\nPlease report this, with the details below."
            slicer.util.errorDisplay(message, "BOSS", detailedText=traceback.format_exc())
        finally:
            self.progress_bar.visible = False

    def _report(self, share: float, step: str) -> None:
        self.progress_bar.value = round(100 * share)
        self.progress_bar.format = f"{step}: %p%"
        slicer.app.processEvents(qt.QEventLoop.ExcludeUserInputEvents)  # repaint, but let no click change the scene
