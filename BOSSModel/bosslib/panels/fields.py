"""Input fields that several panels have."""

from pathlib import Path
from typing import Any

import ctk
import qt
import slicer

from bosslib.anatomy.patient import BMI_RANGE, HEIGHT_RANGE_CM
from bosslib.panels.panel import Panel

SEXES = {"Unknown": None, "Female": "F", "Male": "M"}


def node_selector(node_class: str, optional: bool = False, attribute: tuple[str, str] | None = None) -> Any:
    """Lists the nodes of exactly this class, and only those with the attribute's name and value if one is given."""
    selector = slicer.qMRMLNodeComboBox()
    selector.nodeTypes = [node_class]
    selector.showChildNodeTypes = False
    selector.noneEnabled = optional
    selector.addEnabled = False
    selector.removeEnabled = False
    if attribute:
        selector.addAttribute(node_class, *attribute)
    selector.setMRMLScene(slicer.mrmlScene)
    return selector


def add_model_field(panel: Panel) -> Any:
    field = ctk.ctkPathLineEdit()
    field.filters = ctk.ctkPathLineEdit.Files
    field.nameFilters = ["BOSS models (*.boss)"]
    return panel.add_field("Model:", field, "A study's model.boss. Leave it empty for the model that comes with BOSS.")


def path_in(field: Any) -> Path | None:
    return Path(field.currentPath) if field.currentPath else None


class PatientFields:
    """Sex, height and weight, each of which may be left unknown."""

    def __init__(self, panel: Panel) -> None:
        self.sex = panel.add_field("Sex:", qt.QComboBox(), "The patient's sex, if it is known.")
        self.sex.addItems(list(SEXES))
        self.height = panel.add_field(
            "Height:", _optional_number(*HEIGHT_RANGE_CM, "cm"), "Standing height. The lowest setting is Unknown."
        )
        lightest, heaviest = (bmi * (cm / 100) ** 2 for bmi, cm in zip(BMI_RANGE, HEIGHT_RANGE_CM, strict=True))
        self.weight = panel.add_field(
            "Weight:", _optional_number(lightest, heaviest, "kg"), "Body weight. The lowest setting is Unknown."
        )

    def arguments(self) -> dict[str, Any]:
        """As the logic classes take them."""
        return {"sex": SEXES[self.sex.currentText], "heightCm": _number(self.height), "weightKg": _number(self.weight)}


def _optional_number(low: float, high: float, unit: str) -> Any:
    box = qt.QDoubleSpinBox()
    box.decimals = 0
    box.setRange(low - 1, high)
    box.suffix = f" {unit}"
    box.specialValueText = "Unknown"
    return box


def _number(box: Any) -> float | None:
    return None if box.value == box.minimum else box.value
