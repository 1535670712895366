"""Controls behind one interface, so that a panel can keep their values in the scene."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import ctk
import qt
import slicer


class Field:
    """By itself it is a value that no control shows. A value is a node, or what JSON holds."""

    widget: Any = None
    signals: Sequence[Any] = ()

    def __init__(self, default: Any) -> None:
        self.default = default
        self.set(default)

    def get(self) -> Any:
        return self._value

    def set(self, value: Any) -> None:
        self._value = value


class NodeField(Field):
    """Offers the nodes of exactly one class, and only those with the attribute's name and value if one is given."""

    def __init__(self, node_class: str, optional: bool = True, attribute: tuple[str, str] | None = None) -> None:
        self.widget, self.optional = slicer.qMRMLNodeComboBox(), optional
        self.widget.nodeTypes = [node_class]
        self.widget.showChildNodeTypes = False
        self.widget.noneEnabled = optional
        self.widget.addEnabled = False
        self.widget.removeEnabled = False
        if attribute:
            self.widget.addAttribute(node_class, *attribute)
        self.widget.setMRMLScene(slicer.mrmlScene)
        self.signals = [self.widget.currentNodeIDChanged]
        super().__init__(None)

    def get(self) -> Any:
        return self.widget.currentNode()

    def set(self, value: Any) -> None:
        if value or self.optional:
            self.widget.setCurrentNodeID(value.GetID() if value else "")


class ChoiceField(Field):
    def __init__(self, choices: Mapping[Any, str] | Sequence[str]) -> None:
        """The text of each value, or texts that are their own values. The first is the default."""
        self.widget = qt.QComboBox()
        self.widget.minimumContentsLength = 12  # a long text must not widen the panel
        self.widget.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self.signals = [self.widget.currentIndexChanged]
        self.offer(choices)
        super().__init__(self.get())

    def offer(self, choices: Mapping[Any, str] | Sequence[str]) -> None:
        texts = dict(choices) if isinstance(choices, Mapping) else dict(zip(choices, choices, strict=True))
        self._values = list(texts)
        self.widget.clear()
        self.widget.addItems(list(texts.values()))

    def get(self) -> Any:
        return self._values[self.widget.currentIndex] if self._values else None

    def set(self, value: Any) -> None:
        self.widget.currentIndex = self._values.index(value) if value in self._values else 0


class CheckField(Field):
    def __init__(self, text: str = "") -> None:
        self.widget = qt.QCheckBox(text)
        self.signals = [self.widget.toggled]
        super().__init__(False)

    def get(self) -> bool:
        return bool(self.widget.checked)

    def set(self, value: bool) -> None:
        self.widget.checked = value


class NumberField(Field):
    """A spin box. With `lowest`, its lowest setting shows that text and stands for None."""

    def __init__(
        self, default: float | None, low: float, high: float, unit: str = "", decimals: int = 0, lowest: str = ""
    ) -> None:
        self.widget = self._control()
        self.widget.decimals = decimals
        self.widget.minimum, self.widget.maximum = low, high
        self.widget.singleStep = 0.1 if decimals else 1.0
        self.widget.suffix = f" {unit}" if unit else ""
        if lowest:
            self.widget.specialValueText = lowest
        self._none = low if lowest else None
        self.signals = [self.widget.valueChanged]
        super().__init__(default)

    def _control(self) -> Any:
        return qt.QDoubleSpinBox()

    def get(self) -> Any:
        return None if self.widget.value == self._none else self.widget.value

    def set(self, value: float | None) -> None:
        self.widget.value = self._none if value is None else float(value)


class SliderField(NumberField):
    def __init__(self, default: float, low: float, high: float, unit: str, decimals: int = 0) -> None:
        super().__init__(default, low, high, unit, decimals)
        self.widget.pageStep = (high - low) / 12

    def _control(self) -> Any:
        return ctk.ctkSliderWidget()


class OptionalSliderField(Field):
    """None until its box is ticked, which moving the slider does too."""

    def __init__(self, label: str, typical: float, low: float, high: float, unit: str) -> None:
        self.known, self.slider = qt.QCheckBox(label), SliderField(typical, low, high, unit, decimals=1)
        self.widget = self.slider.widget
        self.widget.singleStep = 1.0
        self.widget.valueChanged.connect(self._moved)
        self.known.toggled.connect(self._shade)
        self.signals = [self.known.toggled, self.widget.valueChanged]
        super().__init__(None)
        self._shade()

    def get(self) -> float | None:
        return self.slider.get() if self.known.checked else None

    def set(self, value: float | None) -> None:
        self.slider.set(self.slider.default if value is None else value)
        self.known.checked = value is not None

    def _moved(self, *_: Any) -> None:
        self.known.checked = True

    def _shade(self, *_: Any) -> None:
        self.widget.styleSheet = "" if self.known.checked else "color: gray"


class PathField(Field):
    """A folder, or a file if its kinds are given, as in `BOSS models (*.boss)`."""

    def __init__(self, kinds: str = "") -> None:
        self.widget = ctk.ctkPathLineEdit()
        self.widget.filters = ctk.ctkPathLineEdit.Files if kinds else ctk.ctkPathLineEdit.Dirs
        self.widget.sizeAdjustPolicy = ctk.ctkPathLineEdit.AdjustToMinimumContentsLength  # or a path widens the panel
        if kinds:
            self.widget.nameFilters = [kinds]
        self.signals = [self.widget.currentPathChanged, self.widget.validInputChanged]  # clearing sends only the last
        super().__init__("")

    def get(self) -> str:
        return str(self.widget.currentPath)

    def set(self, value: str) -> None:
        self.widget.currentPath = value

    @property
    def path(self) -> Path | None:
        return Path(self.get()).expanduser() if self.get().strip() else None
