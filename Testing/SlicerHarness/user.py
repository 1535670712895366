"""What a user does: open a module, load files with Slicer's own readers, click and wait."""

import time
from importlib import import_module

import slicer
from PySide6 import QtCore, QtTest, QtWidgets

from SlicerHarness.python_qt import Proxy, unwrapped

PANEL_WIDTH = 470


class ModuleWindow:
    def __init__(self, name):
        self.window = QtWidgets.QWidget()
        QtWidgets.QVBoxLayout(self.window)
        self.module = getattr(import_module(name), f"{name}Widget")(Proxy(self.window))
        self.module.setup()
        self.module.enter()
        self.panel = self.module.panel
        self.window.resize(PANEL_WIDTH, 600)
        self.window.show()

    def save(self, path, least_height=0):
        """A picture of it, as tall as it wants to be."""
        pause()
        self.window.resize(PANEL_WIDTH, max(least_height, self.window.layout().totalHeightForWidth(PANEL_WIDTH)))
        pause()
        assert self.window.grab().save(str(path))

    def close(self):
        self.module.cleanup()
        self.window.deleteLater()
        QtCore.QCoreApplication.sendPostedEvents(None, QtCore.QEvent.DeferredDelete)


def pause():
    QtTest.QTest.qWait(10)


def wait_until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened"
        pause()


def press(panel, button):
    """Click, and wait for the job that this starts."""
    assert button.enabled
    assert not button.isHidden()
    button.click()
    wait_until(lambda: not panel.working)


def choose(field, text):
    index = field.widget.findText(text, QtCore.Qt.MatchStartsWith)
    assert index >= 0, f"{text} is not offered"
    field.widget.currentIndex = index


def cells(view):
    """The texts of a table view, as it is sorted."""
    table = view.widget
    return [[table.item(row, column).text() for column in range(table.columnCount)] for row in range(table.rowCount)]


def click_row(view, text):
    """The first that has a cell of this text."""
    table = unwrapped(view.widget)
    item = table.item([text in row for row in cells(view)].index(True), 0)
    table.scrollToItem(item)
    QtTest.QTest.mouseClick(table.viewport(), QtCore.Qt.LeftButton, pos=table.visualItemRect(item).center())


def load_volume(path, name="CT"):
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(path), name, 0)


def load_segmentation(path, name="Labels"):
    return slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(path), True, name)
