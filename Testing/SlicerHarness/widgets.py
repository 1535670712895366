"""Stand-ins for the CTK and qMRML widgets that the panels use, with the real ones' defaults and quirks."""

from fnmatch import fnmatch
from uuid import uuid4

import slicer.util
from PySide6 import QtCore, QtWidgets


def _stored(kind, default, changed=lambda self: None):
    """A Qt property that keeps its value."""
    key = f"_{uuid4().hex}"

    def store(self, value):
        setattr(self, key, value)
        changed(self)

    return QtCore.Property(kind, lambda self: vars(self).get(key, default), store)


def _of_box(kind, name):
    """A property of the slider's spin box."""

    def store(self, value):
        self._box.setProperty(name, value)
        self._follow_box()

    return QtCore.Property(kind, lambda self: self._box.property(name), store)


class _Holder(QtWidgets.QWidget):
    """Like the real widgets, it holds Qt controls and has none of their methods."""

    def __init__(self, *controls):
        super().__init__()
        self._control = controls[0]
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for control in controls:
            layout.addWidget(control)


class CollapsibleButton(QtWidgets.QWidget):
    contentsCollapsed = QtCore.Signal(bool)
    text = _stored(str, "", lambda self: self._update())
    collapsed = _stored(bool, False, lambda self: (self._update(), self.contentsCollapsed.emit(self.collapsed)))

    def __init__(self):
        super().__init__()
        self._header = QtWidgets.QPushButton(self)
        self._header.setStyleSheet("text-align: left; padding: 4px 8px")
        self._header.clicked.connect(lambda: self.setProperty("collapsed", not self.collapsed))
        self.setContentsMargins(0, 26, 0, 0)

    def _update(self):
        self._header.setText(f"{'▸' if self.collapsed else '▾'}  {self.text}")
        self.setMaximumHeight(26 if self.collapsed else 1 << 20)

    def resizeEvent(self, _event):
        self._header.setGeometry(0, 0, self.width(), 26)


class SliderWidget(_Holder):
    valueChanged = QtCore.Signal(float)
    value, minimum, maximum, singleStep = (
        _of_box(float, name) for name in ("value", "minimum", "maximum", "singleStep")
    )
    decimals, suffix = _of_box(int, "decimals"), _of_box(str, "suffix")
    pageStep = _stored(float, 10.0)

    def __init__(self):
        box = QtWidgets.QDoubleSpinBox()
        super().__init__(QtWidgets.QSlider(QtCore.Qt.Horizontal), box)
        self._box = box
        box.setFixedWidth(92)
        box.valueChanged.connect(self.valueChanged)
        box.valueChanged.connect(self._follow_box)

    def _follow_box(self):
        self._control.setRange(round(100 * self.minimum), round(100 * self.maximum))
        self._control.setValue(round(100 * self.value))


class PathLineEdit(_Holder):
    """`currentPathChanged` comes only for a path that fits the name filters, so not when it is cleared."""

    Dirs, Files, AdjustToMinimumContentsLength = 1, 2, 2
    sizeAdjustPolicy = _stored(int, 1)
    currentPathChanged, validInputChanged = QtCore.Signal(str), QtCore.Signal(bool)
    filters = _stored(int, Dirs | Files)
    nameFilters = _stored("QStringList", [])
    currentPath = QtCore.Property(
        str, lambda self: self._control.text(), lambda self, path: self._control.setText(path)
    )

    def __init__(self):
        browse = QtWidgets.QToolButton()
        browse.setText("...")
        super().__init__(QtWidgets.QLineEdit(), browse)
        self._valid = False
        self._control.textChanged.connect(self._changed)

    def _changed(self, path):
        patterns = [each for text in self.nameFilters for each in text.partition("(")[2].rstrip(")").split()]
        was_valid, self._valid = self._valid, any(fnmatch(path, pattern) for pattern in patterns or ["*"])
        if self._valid:
            self.currentPathChanged.emit(path)
        if self._valid != was_valid:
            self.validInputChanged.emit(self._valid)


class NodeComboBox(_Holder):
    """It follows the scene at once, and so chooses nodes by itself while one is loaded or closed."""

    currentNodeIDChanged = QtCore.Signal(str)
    nodeTypes = _stored("QStringList", [])
    showChildNodeTypes = _stored(bool, True)
    noneEnabled = _stored(bool, False)
    addEnabled = _stored(bool, True)
    removeEnabled = _stored(bool, True)

    def __init__(self):
        super().__init__(QtWidgets.QComboBox())
        self._control.setSizeAdjustPolicy(QtWidgets.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self._scene, self._attributes, self._chosen = None, {}, ""

    def setMRMLScene(self, scene):
        self._scene = scene
        events = scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent
        observers = [scene.AddObserver(event, self._scene_changed) for event in events]
        self.destroyed.connect(lambda *_: [scene.RemoveObserver(observer) for observer in observers])
        self._refresh()

    def addAttribute(self, node_type, name, value):
        self._attributes[node_type] = name, value

    def currentNode(self):
        return self._scene.GetNodeByID(self._chosen) if self._chosen else None

    def setCurrentNodeID(self, node_id):
        """As with the real one, a node that is not offered selects None, or else the last node."""
        self._refresh(node_id)

    def _scene_changed(self, scene, _event):
        if scene.IsImporting() or not scene.IsBatchProcessing():
            self._refresh()

    def _refresh(self, wanted=None):
        nodes = [
            node
            for kind in self.nodeTypes
            for node in slicer.util.getNodesByClass(kind, self._scene)
            if self._offers(node, kind)
        ]
        offered = {"": "None"} if self.noneEnabled else {}
        offered |= {node.GetID(): node.GetName() for node in nodes}
        before, keys = self._chosen, list(offered) or [""]
        self._chosen = before if wanted is None else wanted
        if self._chosen not in keys:
            self._chosen = keys[0 if self.noneEnabled else -1]
        self._control.clear()
        self._control.addItem(offered.get(self._chosen, "Select a node"))
        if self._chosen != before:
            self.currentNodeIDChanged.emit(self._chosen)

    def _offers(self, node, kind):
        name, value = self._attributes.get(kind, (None, None))
        fits = (self.showChildNodeTypes or node.GetClassName() == kind) and not node.GetHideFromEditors()
        return fits and (name is None or node.GetAttribute(name) == value)
