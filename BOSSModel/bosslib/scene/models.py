"""Surfaces and bodies as model nodes, one for each structure."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkPolyData

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.labels import EXTRA_BONES, REGIONS
from bosslib.anatomy.structures import STRUCTURES
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.polydata import to_polydata
from bosslib.model.body import Body
from bosslib.model.template import Template
from bosslib.scene.folders import Kind, add_member, folder_for, members
from bosslib.surfaces.scan import Scan

MODEL_ROLE = "BOSS.Model"
STRUCTURE_ATTRIBUTE = "BOSS.Structure"
STATUS_ATTRIBUTE = "BOSS.Status"
ERROR_ATTRIBUTE = "BOSS.ErrorMm"
FINDINGS_ATTRIBUTE = "BOSS.Findings"  # of the folder: JSON, as in report.json
SKIN_OPACITY = 0.25


@dataclass(frozen=True, eq=False)
class _Part:
    mesh: Mesh
    point_values: Mapping[str, np.ndarray]  # each (n,)
    status: str
    error_mm: float | None = None


def show_surfaces(scan: Scan, source: Any) -> Any:
    """The folder of a segmentation node's surface models, which have the point array `cut`."""
    parts = {
        name: _Part(each.mesh, {"cut": each.cut}, "partial" if each.partial or each.cut.any() else "observed")
        for name, each in scan.surfaces.items()
    }
    return _show(parts, scan.findings, Kind.SURFACES, source)


def show_body(template: Template, body: Body, kind: Kind, source: Any = None) -> Any:
    """The folder of a body's models, which have the point arrays `observed` and `residual` (mm, or -1)."""
    residuals = np.nan_to_num(body.residuals, nan=-1.0)  # as in the mesh files
    parts = {}
    for name, mesh in template.parts(body.vertices).items():
        span = template.span(name)
        values = {"observed": body.observed[span], "residual": residuals[span]}
        parts[name] = _Part(mesh, values, body.status[name], body.errors_mm.get(name))
    return _show(parts, body.findings, kind, source)


def models_in(folder: Any) -> dict[str, Any]:
    """A result's vtkMRMLModelNodes, by structure."""
    return {model.GetAttribute(STRUCTURE_ATTRIBUTE): model for model in members(folder, MODEL_ROLE)}


def _show(parts: Mapping[str, _Part], findings: Sequence[Finding], kind: Kind, source: Any) -> Any:
    folder = folder_for(kind, source)
    folder.SetAttribute(FINDINGS_ATTRIBUTE, json.dumps([asdict(finding) for finding in findings]))
    models = models_in(folder)
    for name in models.keys() - parts.keys():
        slicer.mrmlScene.RemoveNode(models[name])
    for name, part in parts.items():
        model = models.get(name) or _add_model(folder, name, kind)
        model.SetAndObservePolyData(_polydata(part))
        model.SetAndObserveTransformNodeID(None)
        if "absent" in (part.status, model.GetAttribute(STATUS_ATTRIBUTE)):  # otherwise the user's choice stands
            model.SetDisplayVisibility(part.status != "absent")
        model.SetAttribute(STATUS_ATTRIBUTE, part.status)
        model.SetAttribute(ERROR_ATTRIBUTE, None if part.error_mm is None else f"{part.error_mm:.3f}")
    return folder


def _add_model(folder: Any, name: str, kind: Kind) -> Any:
    model = add_member(folder, MODEL_ROLE, "vtkMRMLModelNode", f"{name} ({kind})")
    model.SetAttribute(STRUCTURE_ATTRIBUTE, name)
    model.CreateDefaultDisplayNodes()
    display = model.GetDisplayNode()
    structure = STRUCTURES[REGIONS[EXTRA_BONES.get(name, name)][0]]
    display.SetColor([channel / 255 for channel in structure.colour])
    display.SetOpacity(SKIN_OPACITY if name == "skin" else 1.0)
    display.SetVisibility2D(True)
    display.SetSliceIntersectionThickness(1 if kind is Kind.SURFACES else 2)
    return model


def _polydata(part: _Part) -> vtkPolyData:
    data = to_polydata(part.mesh)
    data.GetPointData().SetNormals(_point_array("Normals", part.mesh.normals))
    for name, values in part.point_values.items():
        data.GetPointData().AddArray(_point_array(name, values))
    return data


def _point_array(name: str, values: np.ndarray) -> Any:
    array = numpy_to_vtk(values.astype(np.uint8 if values.dtype == bool else np.float32), deep=True)
    array.SetName(name)
    return array
