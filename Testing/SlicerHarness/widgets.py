"""Stand-ins for the CTK and qMRML widgets that the panels use, with the real ones' defaults."""

from uuid import uuid4

from PySide6 import QtCore, QtWidgets


def _stored(kind, default):
    """A Qt property that only keeps its value."""
    key = f"_{uuid4().hex}"
    return QtCore.Property(
        kind, lambda self: vars(self).get(key, default), lambda self, value: setattr(self, key, value)
    )


class _Holder(QtWidgets.QWidget):
    """Like the real widgets, it holds a Qt control and has none of that control's methods."""

    def __init__(self, control):
        super().__init__()
        self._control = control
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(control)


class PathLineEdit(_Holder):
    DIRS, FILES = 1, 2

    filters = _stored(int, DIRS | FILES)
    nameFilters = _stored("QStringList", [])
    currentPath = QtCore.Property(
        str, lambda self: self._control.text(), lambda self, path: self._control.setText(path)
    )

    def __init__(self):
        super().__init__(QtWidgets.QLineEdit())


class NodeComboBox(_Holder):
    nodeTypes = _stored("QStringList", [])
    showChildNodeTypes = _stored(bool, True)
    noneEnabled = _stored(bool, False)
    addEnabled = _stored(bool, True)
    removeEnabled = _stored(bool, True)

    def __init__(self):
        super().__init__(QtWidgets.QComboBox())
        self._scene, self._attributes = None, {}

    def setMRMLScene(self, scene):
        self._scene = scene

    def addAttribute(self, node_type, name, value):
        self._attributes[node_type] = name, value

    def nodeCount(self):
        self._refresh()
        return self._control.count() - self.noneEnabled

    def currentNode(self):
        self._refresh()
        return self._scene.GetNodeByID(node_id) if (node_id := self._control.currentData()) else None

    def setCurrentNode(self, node):
        self._refresh()
        index = self._control.findData(node.GetID() if node else "")
        if index < 0:
            raise ValueError("The selector does not offer this node")
        self._control.setCurrentIndex(index)

    def _refresh(self):
        chosen = self._control.currentData()
        self._control.clear()
        if self.noneEnabled:
            self._control.addItem("None", "")
        for node in filter(self._offers, self._scene.GetNodes() if self._scene else ()):
            self._control.addItem(node.GetName(), node.GetID())
        self._control.setCurrentIndex(max(0, self._control.findData(chosen)))

    def _offers(self, node):
        for node_type in self.nodeTypes:
            if node.IsA(node_type) if self.showChildNodeTypes else node.GetClassName() == node_type:
                name, value = self._attributes.get(node_type, (None, None))
                return not node.GetHideFromEditors() and (name is None or node.GetAttribute(name) == value)
        return False
