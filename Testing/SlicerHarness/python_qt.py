"""PySide6 behind the rules of Slicer's PythonQt, so that code which would fail there fails here."""

from enum import Enum
from functools import partial
from types import SimpleNamespace

import shiboken6
from PySide6 import QtCore, QtWidgets

CLASSES = {  # those that Qt 5.15 has too
    QtCore: ["QEventLoop", "QProcess", "QTimer", "Qt"],
    QtWidgets: [
        *("QAbstractItemView", "QCheckBox", "QComboBox", "QDoubleSpinBox", "QFormLayout", "QHBoxLayout"),
        *("QHeaderView", "QLabel", "QProgressBar", "QPushButton", "QTableWidget", "QTableWidgetItem"),
        *("QTextBrowser", "QVBoxLayout", "QWidget"),
    ],
}


class Proxy:
    """Properties are attributes, no attribute can be added, and no call takes keyword arguments."""

    def __init__(self, target):
        object.__setattr__(self, "_target", target)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        if self._property(name).isValid():
            return _wrapped(self._target.property(name))
        member = getattr(self._target, "exec" if name == "exec_" else name)
        return _Signal(member) if isinstance(member, QtCore.SignalInstance) else _callable(member)

    def __setattr__(self, name, value):
        if not self._property(name).isWritable():
            raise AttributeError(f"{type(self._target).__name__} has no writable property {name}")
        if not self._target.setProperty(name, _plain(value)) or value is None:
            raise TypeError(f"{name} cannot be set to {value!r}")

    def _property(self, name):
        if not isinstance(self._target, QtCore.QObject):
            return QtCore.QMetaProperty()
        meta = self._target.metaObject()
        return meta.property(meta.indexOfProperty(name))


class _Signal:
    """It has no `[type]` to choose an overload."""

    def __init__(self, signal):
        self._signal = signal

    def connect(self, slot):
        if isinstance(slot, partial):
            raise TypeError("PythonQt passes a partial the signal's arguments as well")
        self._signal.connect(slot)


class ProxyClass:
    """What PythonQt would offer as this class: its constructor, and its enums without their scopes."""

    def __init__(self, target):
        self._target = target

    def __call__(self, *arguments):
        return _callable(self._target)(*arguments)

    def __getattr__(self, name):
        member = getattr(self._target, name)
        if not isinstance(member, Enum | int):
            raise AttributeError(f"{name} is no constant of {self._target.__name__}")
        return member


def unwrapped(value):
    return value._target if isinstance(value, Proxy) else value


def _plain(value):
    if type(value).__module__ in ("numpy", "pathlib"):
        raise TypeError(f"PythonQt does not convert {type(value)} reliably")
    return unwrapped(value)


def _wrapped(value):
    if isinstance(value, list):
        return tuple(map(_wrapped, value))
    return Proxy(value) if isinstance(value, shiboken6.Object) else value


def _callable(function):
    def call(*arguments):
        if getattr(function, "__name__", "") == "addItems" and not isinstance(arguments[0], list | tuple):
            raise ValueError("PythonQt takes only a list or a tuple of items")
        return _wrapped(function(*map(_plain, arguments)))

    return call


def qt_module():
    return SimpleNamespace(
        **{name: ProxyClass(getattr(module, name)) for module, names in CLASSES.items() for name in names}
    )
