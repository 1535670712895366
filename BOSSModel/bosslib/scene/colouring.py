"""Colouring a result's models by one of their point arrays, in a few named classes with a legend."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import slicer
import slicer.util
from vtkmodules.vtkCommonDataModel import vtkDataObject

from bosslib.errors import InputError
from bosslib.files.scene_content import point_array
from bosslib.scene.models import models_in

ANATOMY = "Anatomy"
COLOURING_ATTRIBUTE = "BOSS.Colouring"
CLASS_ARRAY = "colour_class"
GREY, BLUE, ORANGE = "#b4b4b4", "#2c7bb6", "#fdae61"
RAMP = (BLUE, "#abd9e9", "#ffffbf", ORANGE, "#d7191c")  # told apart with any colour vision


class Colouring(NamedTuple):
    array: str
    edges: tuple[float, ...]
    classes: dict[str, str]  # the colour of each, from the lowest


def _ramp(*edges: float) -> dict[str, str]:
    names = [f"under {edges[0]:g} mm", *(f"{low:g} to {high:g} mm" for low, high in pairwise(edges))]
    return dict(zip([*names, f"over {edges[-1]:g} mm"], RAMP, strict=True))


COLOURINGS = {
    "Distance to the scan": Colouring("residual", (0, 0.5, 1, 2, 5), {"not in the scan": GREY, **_ramp(0.5, 1, 2, 5)}),
    "Observed or inferred": Colouring("observed", (0.5,), {"inferred": ORANGE, "observed": BLUE}),
    "Cut by the scan": Colouring("cut", (0.5,), {"anatomy": BLUE, "cut face": ORANGE}),
    "Uncertainty": Colouring("deviation", (10, 15, 20, 30), _ramp(10, 15, 20, 30)),
}


def colouring_of(folder: Any) -> str:
    return folder.GetAttribute(COLOURING_ATTRIBUTE) or ANATOMY


def colourings_for(folder: Any) -> list[str]:
    """Those that would show something."""
    data = [model.GetPolyData().GetPointData() for model in models_in(folder).values()]

    def has(name: str) -> bool:
        return any(each.HasArray(name) and each.GetArray(name).GetRange()[1] > 0 for each in data)

    return [ANATOMY, *(name for name, colouring in COLOURINGS.items() if has(colouring.array))]


def colour_by(folder: Any, name: str) -> None:
    """By `ANATOMY`, or by a name in `COLOURINGS`."""
    if name not in (choices := colourings_for(folder)):
        raise InputError(f"{folder.GetName()} cannot be coloured by {name}. Choose one of: {', '.join(choices)}.")
    folder.SetAttribute(COLOURING_ATTRIBUTE, name)
    colours = None if name == ANATOMY else _colour_table(name)
    for model in models_in(folder).values():
        with slicer.util.NodeModify(model.GetDisplayNode()):  # the slice views cut it again at each change
            if colours:
                _colour(model, COLOURINGS[name], colours)
            model.GetDisplayNode().SetScalarVisibility(colours is not None)
    update_legend(folder)


def update_legend(folder: Any) -> None:
    """Slicer ties a legend to a visible model, but takes no notice of a hidden folder."""
    models, name, logic = list(models_in(folder).values()), colouring_of(folder), slicer.modules.colors.logic()
    for model in models:
        if legend := logic.GetColorLegendDisplayNode(model):
            slicer.mrmlScene.RemoveNode(legend)
    bearer = next((model for model in reversed(models) if model.GetDisplayVisibility()), None)
    if bearer and name != ANATOMY and folder.GetVisibility():
        legend = logic.AddDefaultColorLegendDisplayNode(bearer)
        legend.SetTitleText(name if len(COLOURINGS[name].classes) > 2 else "")  # two classes speak for themselves
        legend.GetLabelTextProperty().SetFontFamilyToArial()
        legend.SetSize(0.18, 0.05 * (len(COLOURINGS[name].classes) + 2))
        legend.SetPosition(0.97, 0.05)


def _colour(model: Any, colouring: Colouring, colours: Any) -> None:
    classes = np.digitize(slicer.util.arrayFromModelPointData(model, colouring.array), colouring.edges)
    model.GetPolyData().GetPointData().AddArray(point_array(CLASS_ARRAY, classes.astype(np.float32)))
    display = model.GetDisplayNode()
    display.SetActiveScalar(CLASS_ARRAY, vtkDataObject.POINT)
    display.SetAndObserveColorNodeID(colours.GetID())
    display.SetScalarRangeFlag(display.UseManualScalarRange)
    display.SetScalarRange(-0.5, len(colouring.classes) - 0.5)


def _colour_table(name: str) -> Any:
    for node in slicer.util.getNodesByClass("vtkMRMLColorTableNode"):
        if node.GetAttribute(COLOURING_ATTRIBUTE) == name:
            return node
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLColorTableNode", f"BOSS {name}")
    node.SetAttribute(COLOURING_ATTRIBUTE, name)
    node.SetHideFromEditors(False)  # or it is not saved
    node.SetTypeToUser()
    node.SetNumberOfColors(len(COLOURINGS[name].classes))
    for index, (label, colour) in enumerate(COLOURINGS[name].classes.items()):
        node.SetColor(index, label, *(channel / 255 for channel in bytes.fromhex(colour[1:])), 1.0)
    return node
