"""A result's model nodes, one for each structure."""

from collections.abc import Mapping
from typing import Any

import slicer
import slicer.util

from bosslib.files.scene_content import (
    MODEL_ROLE,
    SKIN_OPACITY,
    STATUS_ATTRIBUTE,
    STRUCTURE_ATTRIBUTE,
    Kind,
    Part,
    colour_of,
)
from bosslib.scene.folders import add_member, members


def models_in(folder: Any) -> dict[str, Any]:
    """A result's vtkMRMLModelNodes, by structure."""
    return {model.GetAttribute(STRUCTURE_ATTRIBUTE): model for model in members(folder, MODEL_ROLE)}


def put_models(folder: Any, kind: Kind, parts: Mapping[str, Part]) -> None:
    models = models_in(folder)
    for name in models.keys() - parts.keys():
        slicer.mrmlScene.RemoveNode(models[name])
    for name, part in parts.items():
        model = models.get(name) or _add_model(folder, name, kind)
        with slicer.util.NodeModify(model):  # or the slice views would cut it several times
            model.SetAndObservePolyData(part.polydata())
            if "absent" in (part.status, model.GetAttribute(STATUS_ATTRIBUTE)):  # otherwise the user's choice stands
                model.SetDisplayVisibility(part.status != "absent")
            model.SetAttribute(STATUS_ATTRIBUTE, part.status)


def _add_model(folder: Any, name: str, kind: Kind) -> Any:
    model = add_member(folder, MODEL_ROLE, "vtkMRMLModelNode", f"{name} ({kind})")
    model.SetAttribute(STRUCTURE_ATTRIBUTE, name)
    model.CreateDefaultDisplayNodes()
    display = model.GetDisplayNode()
    display.SetColor(colour_of(name))
    display.SetOpacity(SKIN_OPACITY if name == "skin" else 1.0)
    display.SetVisibility2D(True)
    display.SetSliceIntersectionThickness(1 if kind is Kind.SURFACES else 2)
    return model
