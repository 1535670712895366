"""What every panel is made of: sections of fields, and buttons that run one job at a time."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

import ctk
import qt
import slicer
import slicer.util

from bosslib.panels.dialogs import errors_shown, slot
from bosslib.panels.fields import Field, OptionalSliderField, PathField
from bosslib.panels.settings import Settings
from bosslib.panels.worker import Worker, breathe
from bosslib.progress import Progress
from bosslib.scene.jobs import Job

SomeField = TypeVar("SomeField", bound=Field)
MakeJob = Callable[[Progress], "Job | None"]
"""Reads the fields and the scene. None stands for a user who has thought better of it."""
Describe = Callable[[Any], str]


class Panel:
    """A subclass adds its sections and then calls `open`."""

    def __init__(self, logic: Any) -> None:
        self.widget = qt.QWidget()
        self.layout = qt.QVBoxLayout(self.widget)
        self.layout.setContentsMargins(0, 0, 0, 0)
        self.settings = Settings(logic.getParameterNode, self.reset, self.restored)
        self.sections: list[Section] = []
        self.job_buttons: list[Any] = []
        self.working: Section | None = None
        self._workers: list[Worker] = []

    def open(self) -> None:
        self.layout.addStretch(1)
        with errors_shown():
            self.settings.restore()

    def enter(self) -> None:
        with errors_shown():
            self.refresh()

    def refresh(self) -> None:
        """Show what the scene holds now."""

    def restored(self) -> None:
        """The fields have been set from a scene."""
        self.refresh()

    def reset(self) -> None:
        """The scene is closing."""
        self.cancel()
        for section in self.sections:
            section.say("")

    def close(self) -> None:
        self.reset()
        self.settings.close()
        for worker in self._workers:
            worker.wait()

    def run(self, section: Section, make_job: MakeJob, describe: Describe) -> None:
        def done(outcome: Callable[[], Any]) -> None:
            with errors_shown():
                try:
                    section.say(describe(job.finish(outcome())))
                finally:
                    self._set_working(None)
                    self.refresh()

        def preparing(share: float, step: str) -> None:
            section.report(share, step)
            breathe()

        self.cancel()
        self._set_working(section)
        started = []
        try:
            if made := make_job(preparing):
                job: Job = made
                started.append(Worker(job.task, section.report, done, self.widget))
        finally:
            self._workers = [worker for worker in self._workers if worker.running] + started
            if not started:
                self._set_working(None)

    def cancel(self) -> None:
        for worker in self._workers:
            worker.cancel()
        if self.working:
            self.working.say("Cancelled.")
            self._set_working(None)

    def _set_working(self, section: Section | None) -> None:
        self.working = section
        for button in self.job_buttons:
            button.enabled = section is None
        for each in self.sections:
            each.strip.visible = each is section
        if section:
            section.say("")
            section.report(0.0, "Starting")


class Section:
    """Under its controls it shows the progress of its jobs, and what came of the last."""

    def __init__(self, panel: Panel, title: str, collapsed: bool = False, within: Section | None = None) -> None:
        self.panel, self.title, self.fields = panel, title, list[Field]()
        self.widget, self.form, self.message = ctk.ctkCollapsibleButton(), qt.QFormLayout(), _plain_label("")
        self.strip, self.progress_bar, self.cancel_button = qt.QWidget(), qt.QProgressBar(), qt.QPushButton("Cancel")
        self.form.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
        self.cancel_button.toolTip = "Stop, and leave the scene as it was."
        self.cancel_button.clicked.connect(slot(panel.cancel))
        strip, self.layout = qt.QHBoxLayout(self.strip), qt.QVBoxLayout(self.widget)
        strip.setContentsMargins(0, 0, 0, 0)
        strip.addWidget(self.progress_bar)
        strip.addWidget(self.cancel_button)
        self.layout.addLayout(self.form)
        self.layout.addWidget(self.strip)
        self.layout.addWidget(self.message)
        self.strip.visible = self.message.visible = False
        self.widget.text, self.widget.collapsed = title, collapsed
        (within or panel).layout.addWidget(self.widget)
        panel.sections.append(self)

    def add(
        self, label: str, field: SomeField, tooltip: str, changed: Callable[[], Any] | None = None, keep: bool = True
    ) -> SomeField:
        """Unless `keep` is off, its value is saved with the scene, under the section's title and the label."""
        if isinstance(field, OptionalSliderField):
            field.known.toolTip = "Untick it if the value is not known."
            self.form.addRow(field.known, field.widget)
        elif field.widget is not None:
            self.form.addRow(f"{label}:", field.widget)
        if field.widget is not None:
            field.widget.toolTip = tooltip
        self.fields.append(field)
        self.panel.settings.watch(field, re.sub(r"\W", "", f"{self.title} {label}".title()) if keep else None, changed)
        return field

    def add_model(self, changed: Callable[[], Any] | None = None) -> PathField:
        tooltip = "A study's model.boss. Leave it empty for the model that comes with BOSS."
        return self.add("Model", PathField("BOSS models (*.boss)"), tooltip, changed)

    def add_text(self, text: str = "") -> Any:
        self.form.addRow(label := _plain_label(text))
        return label

    def add_row(self, *widgets: Any) -> None:
        row = qt.QHBoxLayout()
        for widget in widgets:
            row.addWidget(widget)
        self.form.addRow(row)

    def button(self, text: str, tooltip: str, action: Callable[[], Any]) -> Any:
        button = qt.QPushButton(text)
        button.toolTip = tooltip
        button.clicked.connect(slot(action))
        return button

    def job_button(self, text: str, tooltip: str, make_job: MakeJob, describe: Describe = str) -> Any:
        self.panel.job_buttons.append(self.button(text, tooltip, lambda: self.panel.run(self, make_job, describe)))
        return self.panel.job_buttons[-1]

    def report(self, share: float, step: str) -> None:
        self.progress_bar.value = round(100 * share)
        self.progress_bar.format = f"{step}: %p%"

    def say(self, text: str) -> None:
        self.message.text = text
        self.message.visible = bool(text)


def _plain_label(text: str) -> Any:
    label = qt.QLabel(text)
    label.wordWrap = True
    label.setTextFormat(qt.Qt.PlainText)
    return label


def centre_views() -> None:
    """The 3D views on all that they show, from the front."""
    if slicer.app.layoutManager():
        for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
            camera.SetPosition(0, 10_000, 0)  # Slicer turns to the axis that the camera is nearest, seen from 0, 0, 0
        slicer.util.resetThreeDViews()


def fit_slices() -> None:
    """The slice views on their volumes."""
    if slicer.app.layoutManager():
        slicer.util.resetSliceViews()
