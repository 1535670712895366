"""PySide6 behind the rules of Slicer's PythonQt, so that code which would fail there fails here."""

from functools import partial
from types import SimpleNamespace

from PySide6 import QtCore, QtWidgets

WIDGETS = [
    "QComboBox",
    "QDoubleSpinBox",
    "QFormLayout",
    "QLabel",
    "QProgressBar",
    "QPushButton",
    "QVBoxLayout",
    "QWidget",
]


class Proxy:
    """Properties are attributes, no attribute can be added, and no call takes keyword arguments."""

    def __init__(self, target):
        object.__setattr__(self, "_target", target)

    def __getattr__(self, name):
        if self._property(name).isValid():
            return self._target.property(name)
        member = getattr(self._target, name)
        return _Signal(member) if isinstance(member, QtCore.SignalInstance) else _callable(member)

    def __setattr__(self, name, value):
        if not self._property(name).isWritable():
            raise AttributeError(f"{type(self._target).__name__} has no writable property {name}")
        if value is None or not self._target.setProperty(name, value):
            raise TypeError(f"{name} cannot be set to {value!r}")

    def _property(self, name):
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


def unwrapped(value):
    return value._target if isinstance(value, Proxy) else value


def _callable(function):
    def call(*arguments):
        if getattr(function, "__name__", "") == "addItems" and not isinstance(arguments[0], list | tuple):
            raise ValueError("PythonQt takes only a list or a tuple of items")
        result = function(*map(unwrapped, arguments))
        return Proxy(result) if isinstance(result, QtCore.QObject) else result

    return call


def proxy_class(widget_class, **constants):
    """What PythonQt would offer as this class."""
    constructor = _callable(widget_class)
    vars(constructor).update(constants)
    return constructor


def qt_module():
    return SimpleNamespace(
        QEventLoop=SimpleNamespace(ExcludeUserInputEvents=QtCore.QEventLoop.ExcludeUserInputEvents),
        **{name: proxy_class(getattr(QtWidgets, name)) for name in WIDGETS},
    )
