"""A panel's fields, kept in its module's parameter node and so saved, loaded and closed with the scene."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import qt
import slicer

from bosslib.panels.dialogs import slot
from bosslib.panels.fields import Field, NodeField


class Settings:
    def __init__(
        self, parameter_node: Callable[[], Any], closing: Callable[[], None], restored: Callable[[], None]
    ) -> None:
        self._parameter_node, self._closing, self._restored = parameter_node, closing, restored
        self._fields: dict[str, Field] = {}
        self._quiet, self._scene_is_changing = 0, True
        # Node selectors choose by themselves until every observer has heard that the scene is loaded.
        self._later = timer(0, self.restore)
        scene = slicer.mrmlScene
        starts, ends = (scene.StartCloseEvent, scene.StartImportEvent), (scene.EndCloseEvent, scene.EndImportEvent)
        self._observers = [scene.AddObserver(event, self._scene_changes) for event in starts]
        self._observers += [scene.AddObserver(event, lambda *_: self._later.start()) for event in ends]

    def watch(self, field: Field, key: str | None, changed: Callable[[], Any] | None) -> None:
        """Keep the field under a key, if one is given, and call `changed` when the user changes it."""

        def on_change() -> None:
            if not self._quiet and not self._scene_is_changing:
                self.store(*[key] if key else [])
                if changed:
                    changed()

        if key:
            self._fields[key] = field
        for signal in field.signals:
            signal.connect(slot(on_change))

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """For code that sets fields: they are stored at the end, and nothing reacts to them."""
        self._quiet += 1
        try:
            yield
        finally:
            self._quiet -= 1
        if not self._quiet and not self._scene_is_changing:
            self.store(*self._fields)

    def store(self, *keys: str) -> None:
        node = self._parameter_node()
        for key in keys:
            value = self._fields[key].get()
            if isinstance(self._fields[key], NodeField):
                node.SetNodeReferenceID(key, value.GetID() if value else None)
            else:
                node.SetParameter(key, json.dumps(value))

    def restore(self) -> None:
        node, self._scene_is_changing = self._parameter_node(), False
        with self.quietly():
            for key, field in self._fields.items():
                if isinstance(field, NodeField):
                    field.set(node.GetNodeReference(key))
                else:
                    field.set(json.loads(text) if (text := node.GetParameter(key)) else field.default)
        self._restored()

    def close(self) -> None:
        self._scene_is_changing = True
        self._later.stop()
        for observer in self._observers:
            slicer.mrmlScene.RemoveObserver(observer)

    def _scene_changes(self, scene: Any, _event: Any) -> None:
        self._scene_is_changing = True
        self._later.stop()
        if scene.IsClosing():
            self._closing()


def timer(milliseconds: int, action: Callable[[], Any]) -> Any:
    """It acts once, this long after it was last started."""
    made = qt.QTimer()
    made.setSingleShot(True)
    made.setInterval(milliseconds)
    made.timeout.connect(slot(action))
    return made
