"""Which segment is taken for which structure, and the controls that correct it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from bosslib.anatomy.terminology import LEFT_OUT
from bosslib.errors import InputError
from bosslib.files.label_tables import TABLE_SUFFIXES, built_in_tables, chosen_table
from bosslib.files.scene_content import Table
from bosslib.panels.fields import ChoiceField, PathField
from bosslib.panels.panel import Panel, Section
from bosslib.panels.table_view import TableView
from bosslib.scene.matching import (
    CHOICES,
    Match,
    matches,
    name_by_own_file,
    name_by_table,
    numbered_segments,
    take_for,
)

TABLE_TOOLTIP = "For a label map that has only numbers: which segmenter made it. TotalSegmentator 2 is total."
FILE_TOOLTIP = "A file that names the numbers of a label map."


def label_file_field() -> PathField:
    return PathField(f"Label tables (*{' *'.join(TABLE_SUFFIXES)})")


def label_table_field() -> ChoiceField:
    return ChoiceField({None: "None", **{name: name for name in built_in_tables()}})


class MatchingSection(Section):
    def __init__(self, panel: Panel, source: Callable[[], Any]) -> None:
        super().__init__(panel, "Structures", collapsed=True)
        self._source, self._matches = source, list[Match]()
        self.table = TableView(
            "What each segment is taken for, and why. Select rows to correct them.", 8, self._selected
        )
        self.form.addRow(self.table.widget)
        self.choice = self.add(
            "Take for",
            ChoiceField({None: "Automatic", LEFT_OUT: "Leave out", **{name: name for name in CHOICES}}),
            "The structure that the selected segments show. The choice is saved with the segmentation.",
            self._chosen,
            keep=False,
        )
        self.built_in = self.add(
            "Label table",
            label_table_field(),
            f"{TABLE_TOOLTIP} It renames the segments.",
            lambda: self._name(self.built_in.get()),
            keep=False,
        )
        self.file = self.add(
            "or its file",
            label_file_field(),
            FILE_TOOLTIP,
            lambda: self._name(self.file.get() if Path(self.file.get()).is_file() else None),
            keep=False,
        )

    def refresh(self) -> None:
        self.say("")
        if source := self._source():
            try:
                name_by_own_file(source)
            except InputError as error:
                self.say(str(error))
        self._matches = matches(source) if source else []
        rows = [(each.name, each.structure or "not used", each.by) for each in self._matches]
        self.table.show(Table(("Segment", "Taken for", "By"), rows))
        used = sum(bool(each.structure) for each in self._matches)
        self.widget.text = f"{self.title}: {used} of {len(rows)} used" if rows else self.title
        if rows and not used:
            self.widget.collapsed = False
        self.built_in.widget.enabled = self.file.widget.enabled = bool(source and numbered_segments(source))
        self._selected()

    def forget_table(self) -> None:
        with self.panel.settings.quietly():
            self.built_in.set(None)
            self.file.set("")

    def _selected(self) -> None:
        chosen = [self._matches[row] for row in self.table.selected() if row < len(self._matches)]
        self.choice.widget.enabled = bool(chosen)
        own = (chosen[0].label if chosen[0].structure else LEFT_OUT) if chosen and chosen[0].by == "choice" else None
        with self.panel.settings.quietly():
            self.choice.set(own)

    def _chosen(self) -> None:
        for row in self.table.selected():
            take_for(self._source(), self._matches[row].key, self.choice.get())
        self.refresh()

    def _name(self, table: str | None) -> None:
        if table:
            name_by_table(self._source(), chosen_table(table))
            self.refresh()
