"""The panel of BOSS Model."""

from pathlib import Path
from typing import Any

import qt
import slicer
import slicer.util

from bosslib.errors import InputError
from bosslib.files.scene_content import KIND_ATTRIBUTE, Kind
from bosslib.files.study import Study
from bosslib.panels.body_sections import CohortSection, ExportSection, needed
from bosslib.panels.dialogs import slot
from bosslib.panels.explorer import Explorer
from bosslib.panels.fields import NodeField, NumberField, PathField
from bosslib.panels.matching_section import TABLE_TOOLTIP, label_table_field
from bosslib.panels.panel import Panel, Section
from bosslib.panels.settings import timer
from bosslib.panels.table_view import TableView
from bosslib.scene.folders import FOLDER_CLASS, find_folder
from bosslib.scene.jobs import Job
from bosslib.scene.live import model_at, model_card
from bosslib.scene.studies import CASES_PLOT, VARIANCE_PLOT, add_job, cases_in, cohort_job, plot_job, remove_job

TYPING_MS = 300


class ModelPanel(Panel):
    def __init__(self, logic: Any) -> None:
        super().__init__(logic)
        self._add_study(Section(self, "Study"))
        self._add_adding(Section(self, "Add cases"))
        self.explorer = Explorer(self, self.model_path)
        self._add_plots(Section(self, "Plots", collapsed=True))
        self._add_card(Section(self, "Model card", collapsed=True))
        self.export = ExportSection(self, lambda: find_folder(Kind.EXPLORED, None), self.model_path)
        self.cohort = CohortSection(self, self.model_path)
        self.open()

    def open_study(self) -> Path | None:
        """None while the folder is no study yet."""
        return self.study.path if self.study.path and Study(self.study.path).exists else None

    def model_path(self) -> Path | None:
        study = self.open_study()
        return study and Study(study).model_path

    def refresh(self) -> None:
        cases = cases_in(self.open_study())
        self.cases.show(cases)
        held_back = sum(status == "held back" for _, status, _ in cases.rows)
        if self.open_study():
            self.state.text = f"Cases: {len(cases.rows)}" + f", of which {held_back} held back" * bool(held_back) + "."
        elif self.study.path:
            self.state.text = "This folder is no study yet."
        else:
            self.state.text = "This is the model that comes with BOSS. To teach it your cases, choose a folder."
        self.create_button.visible = bool(self.study.path) and not self.open_study()
        self.remove_button.visible = bool(cases.rows)
        self.adding.widget.visible = bool(self.study.path)
        self._show_card()

    def reset(self) -> None:
        super().reset()
        self.explorer.reset()

    def _add_study(self, section: Section) -> None:
        self._typed = timer(TYPING_MS, self._model_changed)
        self.study = section.add(
            "Study", PathField(), "The folder of your cases and their model, or a new folder.", self._typed.start
        )
        self.state = section.add_text()
        self.create_button = section.job_button(
            "Create study",
            "Start an empty study in this folder, from the model that comes with BOSS.",
            lambda _: add_job([], self._study(), None),
            lambda _: "Created the study.",
        )
        self.cases = TableView(
            "The study's cases. One that is held back is kept, but the model does not learn from it."
        )
        self.remove_button = section.job_button(
            "Remove selected cases",
            "Delete them from the study, and learn its model again.",
            self._remove,
            self._removed,
        )
        for widget in (self.create_button, self.cases.widget, self.remove_button):
            section.form.addRow(widget)

    def _add_adding(self, section: Section) -> None:
        self.adding = section
        self.body = section.add(
            "Registered body",
            NodeField(FOLDER_CLASS, optional=False, attribute=(KIND_ATTRIBUTE, Kind.REGISTERED.value)),
            "A result of BOSS Registration.",
        )
        self.folder = section.add(
            "Folder of cases", PathField(), "It holds a subfolder or a label map for each case, as for boss cohort."
        )
        self.labels = section.add("Label table", label_table_field(), TABLE_TOOLTIP)
        self.add_button = section.job_button(
            "Add registered body",
            "Store the body in the study, and learn the study's model again.",
            lambda _: add_job([self.body.get()], self._study(), None),
            self._added,
        )
        self.cohort_button = section.job_button(
            "Add folder of cases",
            "Register every case of the folder into the study. After Cancel, it goes on where it stopped.",
            lambda _: cohort_job(needed(self.folder, "folder of cases"), self._study(), self.labels.get(), None),
            self._cohort_added,
        )
        section.add_row(self.add_button, self.cohort_button)

    def _add_plots(self, section: Section) -> None:
        self.plot_modes = [
            section.add(label, NumberField(mode, 1, 96), "A mode of the plot of the cases.")
            for mode, label in enumerate(("Mode across", "Mode up"), 1)
        ]
        self.variance_button = section.job_button(
            VARIANCE_PLOT,
            "Plot how much of the variance the first modes explain.",
            lambda _: plot_job(VARIANCE_PLOT, self.open_study()),
            _show_chart,
        )
        self.scores_button = section.job_button(
            CASES_PLOT,
            "Plot where the study's cases lie along two modes. A case that shows little of the body lies near zero.",
            lambda _: plot_job(CASES_PLOT, self.open_study(), [int(mode.get()) for mode in self.plot_modes]),
            _show_chart,
        )
        section.add_row(self.variance_button, self.scores_button)

    def _add_card(self, section: Section) -> None:
        self.card_section, self.card = section, qt.QTextBrowser()
        self.card.toolTip = "What the model holds, what it has learned from, and its licence."
        self.card.minimumHeight, self.card.openExternalLinks = 320, True
        section.form.addRow(self.card)
        section.widget.contentsCollapsed.connect(slot(self._show_card))

    def _show_card(self) -> None:
        if not self.card_section.widget.collapsed:
            self.card.markdown = model_card(model_at(self.model_path()))

    def _study(self) -> Path:
        return needed(self.study, "folder for the study")

    def _model_changed(self) -> None:
        self.refresh()
        self.explorer.model_changed()

    def _remove(self, _progress: Any) -> Job | None:
        if not (names := [str(self.cases.table.rows[row][0]) for row in self.cases.selected()]):
            raise InputError("No case is selected. Click one in the table.")
        question = (
            f"Delete {names[0] if len(names) == 1 else f'{len(names)} cases'} from the study? This cannot be undone."
        )
        return remove_job(names, self._study()) if slicer.util.confirmYesNoDisplay(question, "BOSS") else None

    def _removed(self, result: Any) -> str:
        self.explorer.model_changed()
        return f"Removed {', '.join(result.removed)}."

    def _added(self, result: Any) -> str:
        self.explorer.model_changed()
        if reason := result.held_back.get(result.added[0]):
            return f"{result.added[0]} is in the study, but held back from its model. {reason}"
        return f"Added {result.added[0]}. To register or estimate with the study, choose its model.boss under Advanced."

    def _cohort_added(self, result: Any) -> str:
        self.explorer.model_changed()
        skipped = [f"\n{name} was skipped. {reason}" for name, reason in result.skipped.items()]
        return (
            f"Registered {len(result.registered)}, finished before {len(result.finished_before)}, "
            f"skipped {len(skipped)}. The log is {result.log_path}.{''.join(skipped[:3])}"
        )


def _show_chart(chart: Any) -> str:
    slicer.modules.plots.logic().ShowChartInLayout(chart)
    return ""
