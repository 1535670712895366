"""Tables to and from table nodes."""

from typing import Any

from vtkmodules.vtkCommonCore import vtkDoubleArray, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkTable

from bosslib.files.scene_content import TABLE_ROLE, Table
from bosslib.scene.folders import titled, titled_member


def fill(node: Any, table: Table) -> None:
    data = vtkTable()
    for index, title in enumerate(table.columns):
        cells = [row[index] for row in table.rows]
        is_text = all(isinstance(cell, str) for cell in cells)
        column: Any = vtkStringArray() if is_text else vtkDoubleArray()
        column.SetName(title)
        for cell in cells:
            column.InsertNextValue(cell if is_text else round(float(cell), 3))
        data.AddColumn(column)
    node.SetAndObserveTable(data)
    node.SetUseColumnTitleAsColumnHeader(True)


def read(node: Any) -> Table:
    columns = [node.GetTable().GetColumn(index) for index in range(node.GetNumberOfColumns())]
    rows = [[column.GetValue(row) for column in columns] for row in range(node.GetNumberOfRows())]
    return Table(tuple(column.GetName() for column in columns), rows)


def put_table(folder: Any, title: str, table: Table) -> Any:
    node = titled_member(folder, TABLE_ROLE, "vtkMRMLTableNode", title)
    fill(node, table)
    node.SetLocked(True)
    return node


def table_in(folder: Any, title: str) -> Table:
    """Empty if there is no such table, or no folder."""
    node = folder and titled(folder, TABLE_ROLE).get(title)
    return read(node) if node else Table((), [])


def column_of(table: Table, title: str) -> dict[str, Any]:
    """By each row's first cell."""
    return {str(row[0]): row[table.columns.index(title)] for row in table.rows if title in table.columns}
