"""A sortable, read-only table. A click on a row that has a place takes the views there."""

import html
import math
from collections.abc import Callable
from typing import Any

import qt

from bosslib.files.scene_content import PLACE, Table
from bosslib.panels.dialogs import slot, with_controls
from bosslib.scene.views import jump_to

ROW_PIXELS, LINE_PIXELS, LETTERS_A_LINE = 22, 16, 55
MESSAGE = "Message"
HIDDEN = (*PLACE, "Finding")  # a finding's message says more than its code


class TableView:
    def __init__(self, tooltip: str, most_rows: int = 7, selected: Callable[[], None] | None = None) -> None:
        self.table, self._most_rows = Table((), []), most_rows
        self.widget = qt.QTableWidget()
        self.widget.toolTip = tooltip
        self.widget.alternatingRowColors = True
        self.widget.showGrid = False
        self.widget.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        self.widget.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
        self.widget.verticalHeader().visible = False
        self.widget.verticalHeader().defaultSectionSize = ROW_PIXELS
        self.widget.setVerticalScrollMode(qt.QAbstractItemView.ScrollPerPixel)
        self.widget.horizontalHeader().setSortIndicator(-1, qt.Qt.AscendingOrder)
        self.widget.itemSelectionChanged.connect(slot(selected or (lambda: None)))
        self.widget.cellClicked.connect(slot(self._jump))
        self.widget.visible = False

    def show(self, table: Table) -> None:
        """It is hidden while it has no rows."""
        self.widget.visible = bool(table.rows)
        if repr(table) == repr(self.table):  # keep the selection; NaN differs from itself
            return
        self.table, shown = table, [index for index, title in enumerate(table.columns) if title not in HIDDEN]
        self.widget.sortingEnabled = False
        self.widget.clearSelection()
        self.widget.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Fixed)  # or each cell would resize it
        self.widget.rowCount, self.widget.columnCount = len(table.rows), len(shown)
        self.widget.setHorizontalHeaderLabels([table.columns[index].replace(" (", "\n(") for index in shown])
        for number, row in enumerate(table.rows):
            for column, index in enumerate(shown):
                self.widget.setItem(number, column, _item(row[index], number))
        self.widget.sortingEnabled = True
        self._fit(shown)

    def _fit(self, shown: list[int]) -> None:
        """Messages are wrapped, in the last column. The height is a guess, since the width is not known yet."""
        view, rows = self.widget, self.table.rows[: self._most_rows]
        view.wordWrap = wraps = MESSAGE in self.table.columns
        view.horizontalHeader().visible = view.columnCount > 1
        view.verticalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents if wraps else qt.QHeaderView.Fixed)
        numbers = [column for column, index in enumerate(shown) if not all(isinstance(row[index], str) for row in rows)]
        stretched = numbers if numbers and not wraps else [len(shown) - 1]  # these share the width that is left
        for column in range(len(shown)):
            mode = qt.QHeaderView.Stretch if column in stretched else qt.QHeaderView.ResizeToContents
            view.horizontalHeader().setSectionResizeMode(column, mode)
        lines = sum(len(row[self.table.columns.index(MESSAGE)]) // LETTERS_A_LINE for row in rows) if wraps else 0
        view.setFixedHeight(ROW_PIXELS * (len(rows) + min(view.columnCount, 2)) + LINE_PIXELS * lines)

    def selected(self) -> list[int]:
        """Indices into the table's rows, however the user has sorted them."""
        return sorted({int(item.data(qt.Qt.UserRole)) for item in self.widget.selectedItems()})

    def _jump(self) -> None:
        if self.table.columns[-3:] == PLACE and (rows := self.selected()):
            place = [float(value) for value in self.table.rows[rows[0]][-3:]]
            if all(map(math.isfinite, place)):
                jump_to(place)


def _item(value: str | float, row: int) -> Any:
    item = qt.QTableWidgetItem()
    item.setData(qt.Qt.UserRole, str(row))
    if isinstance(value, str):
        item.setText(text := with_controls(value))
        if len(text) > 30:
            item.setToolTip(f"<p>{html.escape(text)}</p>")
    elif math.isfinite(value):
        item.setData(qt.Qt.DisplayRole, round(float(value), 2 if abs(value) < 10 else 1 if abs(value) < 100 else 0))
        item.setTextAlignment(qt.Qt.AlignCenter)
    return item
