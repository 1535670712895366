"""Checks of the chosen segmentation, or of a folder of cases."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from bosslib.anatomy.patient import Patient
from bosslib.files.scene_content import FINDINGS_TABLE, STRUCTURES_TABLE
from bosslib.panels.body_sections import needed
from bosslib.panels.fields import PathField
from bosslib.panels.matching_section import TABLE_TOOLTIP, label_table_field
from bosslib.panels.panel import Panel, Section
from bosslib.panels.table_view import TableView
from bosslib.scene.cases import Inputs
from bosslib.scene.registration import check_folder_job, check_job
from bosslib.scene.tables import table_in


class CheckSection(Section):
    def __init__(
        self,
        panel: Panel,
        inputs: Callable[[], Inputs],
        patient: Callable[[], Patient],
        model: Callable[[], Path | None],
    ) -> None:
        super().__init__(panel, "Check the segmentation", collapsed=True)
        self.check_button = self.job_button(
            "Check this scan",
            "Look for swapped sides, wrong numbering, stray islands, and missing or implausible structures.",
            lambda progress: check_job(inputs(), patient(), model(), progress),
            lambda checked: f"Alarms: {len(checked.alarms)}. The z-scores are against {checked.reference}.",
        )
        self.findings = TableView("A score of 1 or more is an alarm, and less a note. Click one to see it.", 3)
        self.volumes = TableView("Each label's volume. A structure that the scan cuts has no z-score.", 5)
        self.add_row(self.check_button)
        for view in (self.findings, self.volumes):
            self.layout.addWidget(view.widget)

        many = Section(panel, "Check a folder of cases", collapsed=True, within=self)
        self.cases = many.add("Folder of cases", PathField(), "It holds a subfolder or a label map for each case.")
        self.labels = many.add("Label table", label_table_field(), TABLE_TOOLTIP)
        self.report_folder = many.add("Report folder", PathField(), "Where to write report.html and its CSV files.")
        self.folder_button = many.job_button(
            "Write report",
            "Check every case of the folder, and write a sortable report.",
            lambda _: check_folder_job(
                needed(self.cases, "folder of cases"),
                needed(self.report_folder, "report folder"),
                self.labels.get(),
                model(),
            ),
            lambda result: (
                f"Checked {len(result.cases)} cases, and refused {len(result.refused)}. See {result.report_path}."
            ),
        )
        many.add_row(self.folder_button)

    def show(self, folder: Any) -> None:
        self.findings.show(table_in(folder, FINDINGS_TABLE))
        self.volumes.show(table_in(folder, STRUCTURES_TABLE))
