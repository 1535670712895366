"""Following one node at a time."""

from collections.abc import Callable, Sequence
from typing import Any

from bosslib.panels.settings import timer


class Watch:
    """It acts once the node has been still for a moment, and never from within the node's own event."""

    def __init__(self, events: Sequence[int], action: Callable[[], Any], milliseconds: int = 100) -> None:
        self._events, self.timer = events, timer(milliseconds, action)
        self._node: Any = None
        self._observers: list[int] = []

    def follow(self, node: Any) -> None:
        if node is not self._node:
            self.timer.stop()
            for observer in self._observers:
                self._node.RemoveObserver(observer)
            self._node = node
            self._observers = [node.AddObserver(each, lambda *_: self.timer.start()) for each in self._events if node]
