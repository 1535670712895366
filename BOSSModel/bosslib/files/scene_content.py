"""A result as it appears in a Slicer scene, whether that is built in Slicer or written as a file."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkPolyData

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.labels import EXTRA_BONES, REGIONS, meaning_of
from bosslib.anatomy.structures import STRUCTURES
from bosslib.files.body_file import BODY_FILE, write_body
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.polydata import to_polydata
from bosslib.geometry.volume import Volume, box_in
from bosslib.model.body import Body
from bosslib.model.template import Template
from bosslib.surfaces.scan import Scan
from bosslib.surfaces.segmentation import Segmentation

# These names and the kinds are saved in scenes.
KIND_ATTRIBUTE, STRUCTURE_ATTRIBUTE, STATUS_ATTRIBUTE = "BOSS.Kind", "BOSS.Structure", "BOSS.Status"
TITLE_ATTRIBUTE = "BOSS.Title"
SOURCE_ROLE, MODEL_ROLE, TABLE_ROLE, BODY_ROLE = "BOSS.Source", "BOSS.Model", "BOSS.Table", "BOSS.Body"
STRUCTURES_TABLE, FINDINGS_TABLE = "Structures", "Findings"
PLACE = ("R", "A", "S")  # the columns that say where a row is, in mm
ERROR_COLUMN = "Error (mm)"
SKIN_OPACITY = 0.25
WINDOW_HU = 500, 50  # width and level


class Kind(StrEnum):
    SURFACES = "surface models"
    REGISTERED = "registered body"
    ESTIMATED = "default patient"
    EXPLORED = "shape space body"
    CHECKED = "checks"  # it has tables alone


class Table(NamedTuple):
    columns: tuple[str, ...]
    rows: Sequence[Sequence[Any]]  # a column holds text or numbers; a missing number is NaN


class Layer(NamedTuple):
    """Slicer keeps segments in label maps that are cropped to them. Segments that overlap lie in different ones."""

    voxels: Volume
    labels: Mapping[int, str]


@dataclass(frozen=True, eq=False)
class Part:
    mesh: Mesh
    point_values: Mapping[str, np.ndarray]  # (n, 3) `Normals`, and others of (n,)
    status: str

    def polydata(self) -> vtkPolyData:
        data = to_polydata(self.mesh)
        for name, values in self.point_values.items():
            data.GetPointData().AddArray(point_array(name, values))
        data.GetPointData().SetActiveNormals("Normals")
        return data


@dataclass(frozen=True, eq=False)
class Content:
    kind: Kind
    parts: Mapping[str, Part]
    tables: Mapping[str, Table]  # by title
    body: str = ""  # its body file in base 64, which has the pose that the models lack
    ct: Volume | None = None  # the CT with its header corrected, if that has moved it


def surfaces_content(scan: Scan) -> Content:
    """The parts have the point array `cut`."""
    parts = {
        name: _part(each.mesh, "partial" if each.partial or each.cut.any() else "observed", cut=each.cut)
        for name, each in scan.surfaces.items()
    }
    rows = [
        (name, parts[name].status, each.mesh.volume_ml, *_centre(each.mesh)) for name, each in scan.surfaces.items()
    ]
    structures = Table(("Structure", "Status", "Volume (ml)", *PLACE), rows)
    return Content(
        Kind.SURFACES, parts, {STRUCTURES_TABLE: structures, FINDINGS_TABLE: findings_table(scan.findings, parts)}
    )


def body_content(kind: Kind, template: Template, body: Body) -> Content:
    """The parts have the point arrays `observed` and `residual` (mm, or -1), and `deviation` if the body has one."""
    values = {"observed": body.observed, "residual": np.nan_to_num(body.residuals, nan=-1.0)}  # as in the mesh files
    if body.deviations is not None:
        values["deviation"] = np.linalg.norm(body.deviations, axis=1)
    meshes = template.parts(body.vertices)
    parts = {
        name: _part(mesh, body.status[name], **{key: every[template.span(name)] for key, every in values.items()})
        for name, mesh in meshes.items()
    }
    tables = {}
    if kind is Kind.REGISTERED:
        rows = [
            (name, body.status[name], body.errors_mm.get(name, np.nan), mesh.volume_ml, *_centre(mesh))
            for name, mesh in meshes.items()
        ]
        rows.sort(key=lambda row: -body.errors_mm.get(str(row[0]), -1.0))
        tables[STRUCTURES_TABLE] = Table(("Structure", "Status", ERROR_COLUMN, "Volume (ml)", *PLACE), rows)
        tables[FINDINGS_TABLE] = findings_table(body.findings, parts)
    with TemporaryDirectory() as scratch:
        write_body(Path(scratch, BODY_FILE), body)
        return Content(kind, parts, tables, b64encode(Path(scratch, BODY_FILE).read_bytes()).decode())


def layers_of(segmentation: Segmentation) -> list[Layer]:
    """As few as its masks need, each on the whole grid."""
    layers: list[tuple[Volume, dict[int, str]]] = []
    for label, mask in segmentation.masks.items():
        grid = segmentation.grid or mask.grid
        box = box_in(grid, mask.grid)
        free = (each for each in layers if len(each[1]) < 255 and not each[0].voxels[box][mask.voxels].any())
        if not (layer := next(free, None)):
            layers.append(layer := (Volume(np.zeros(grid.shape, np.uint8), grid), {}))
        volume, labels = layer
        labels[len(labels) + 1] = label
        volume.voxels[box][mask.voxels] = len(labels)
    return [Layer(*each) for each in layers]


def colour_of(label: str) -> list[float]:
    """RGB from 0 to 1; grey for what is no part of the model."""
    if not (meaning := meaning_of(label)):
        return [0.6] * 3
    return [channel / 255 for channel in STRUCTURES[REGIONS[EXTRA_BONES.get(meaning.region, meaning.region)][0]].colour]


def point_array(name: str, values: np.ndarray) -> Any:
    array = numpy_to_vtk(values, deep=True)
    array.SetName(name)
    return array


def place_of(names: Sequence[str], parts: Mapping[str, Part]) -> list[float]:
    """RAS mm: the middle of the first of these structures that is there; NaN if none is."""
    return next((_centre(parts[name].mesh) for name in names if name in parts), [np.nan] * 3)


def _part(mesh: Mesh, status: str, **values: np.ndarray) -> Part:
    compact = {
        name: each.astype(np.uint8 if each.dtype == bool else np.float32)
        for name, each in {"Normals": mesh.normals, **values}.items()
    }
    return Part(Mesh(mesh.points.astype(np.float32), mesh.faces), compact, status)


def _centre(mesh: Mesh) -> list[float]:
    """The middle of a curved bone lies beside it, so the nearest point of the surface stands in for that."""
    offsets = mesh.points - mesh.points.mean(axis=0)
    nearest = np.einsum("ij,ij->i", offsets, offsets).argmin()
    is_inside = offsets[nearest] @ mesh.normals[nearest] > 0
    return (mesh.points[nearest] - is_inside * offsets[nearest]).tolist()


def findings_table(findings: Sequence[Finding], parts: Mapping[str, Part]) -> Table:
    rows = [(each.code, each.message, *place_of(each.structures, parts)) for each in findings]
    return Table(("Finding", "Message", *PLACE), rows)
