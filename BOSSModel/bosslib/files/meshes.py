"""Surface files, which are LPS unless their header says `SPACE=RAS`, as in Slicer."""

import re
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkLogger
from vtkmodules.vtkFiltersCore import vtkOrientPolyData

from bosslib.errors import InputError
from bosslib.files.stored_image import BEST_COMPRESSION, cut_short, utf8_name
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.polydata import filtered, from_polydata, from_triangles, to_polydata
from bosslib.geometry.transforms import FLIP_RAS_LPS

READERS = {
    ".ply": ("vtkIOPLY", "vtkPLYReader"),
    ".stl": ("vtkIOGeometry", "vtkSTLReader"),
    ".obj": ("vtkIOGeometry", "vtkOBJReader"),
    ".vtk": ("vtkIOLegacy", "vtkPolyDataReader"),
    ".vtp": ("vtkIOXML", "vtkXMLPolyDataReader"),
}
MOST_ELEMENTS = 50_000_000  # points, or faces
LARGEST_BYTES = 2_000_000_000
_PLY_TYPES = {1: b"char uchar int8 uint8", 2: b"short ushort int16 uint16", 4: b"int uint float int32 uint32 float32"}
_PLY_BYTES = {kind: size for size, kinds in (_PLY_TYPES | {8: b"double float64"}).items() for kind in kinds.split()}
_READING = Lock()  # VTK's PLY readers share one heap, and corrupt it if two run at once

Claims = tuple[list[int], bool]
"""The counts of elements in a header, and whether the file is long enough for them."""


class StoredMesh(NamedTuple):
    mesh: Mesh  # with the file's own coordinates
    frame: str | None  # LPS or RAS, if it says

    def in_ras(self, untagged: str | None) -> Mesh:
        return self.mesh if (self.frame or untagged) == "RAS" else self.mesh.transformed(FLIP_RAS_LPS)


def is_mesh(path: Path) -> bool:
    return path.suffix.lower() in READERS


def read_mesh(path: Path) -> Mesh:
    return read_stored_mesh(path).in_ras("LPS")


def read_stored_mesh(path: Path) -> StoredMesh:
    start = _checked_start(path)
    data = _polydata(path, is_grid=b"DATASET UNSTRUCTURED_GRID" in start)
    mesh = from_polydata(data)
    if not len(mesh.faces):
        raise InputError(f"{path} holds no surface. Export it again, or take it out of the folder.")
    if mesh.rim.any():  # a hole, or faces that were written now one way round and now the other
        mesh = from_triangles(filtered(vtkOrientPolyData(), to_polydata(mesh)))
    tag, array = re.search(rb"SPACE=(LPS|RAS)", start), data.GetFieldData().GetAbstractArray("SPACE")
    return StoredMesh(mesh, array.GetValue(0) if array else tag and tag[1].decode())


def _checked_start(path: Path) -> bytes:
    """The first bytes of a file that holds what it claims. VTK takes the memory unasked, and invents the rest."""
    size = path.stat().st_size
    content = path.read_bytes() if size <= LARGEST_BYTES else b""
    counts, is_whole = _CLAIMS[path.suffix.lower()](content)
    if size > LARGEST_BYTES or max(counts, default=0) > MOST_ELEMENTS:
        raise InputError(
            f"{path} is too large, or its header is damaged. BOSS takes {MOST_ELEMENTS:,} points or faces and "
            f"{LARGEST_BYTES // 10**9} GB. Decimate it, or export it again."
        )
    if not size or not is_whole:
        raise cut_short(path, "mesh")
    return content[:4096]


def _counts(pattern: bytes, content: bytes) -> list[int]:
    return [int(count[:18]) for count in re.findall(pattern, content)]


def _stl_claims(content: bytes) -> Claims:
    if b"\0" not in content[:4096]:
        return [], b"endsolid" in content[-4096:].lower()
    count = int.from_bytes(content[80:84], "little")
    return [count], len(content) >= 84 + 50 * count


def _ply_claims(content: bytes) -> Claims:
    header, _, body = content.partition(b"end_header")
    counts = _counts(rb"\nelement \w+ (\d+)", header)
    if b"format ascii" in header:
        lines = body.strip().splitlines()
        return counts, len(lines) >= max(1, sum(counts)) and (len(lines[-1].split()) > 3 or len(counts) > 2)
    least_bytes = 1  # VTK crashes where the last face is missing
    for count, element in zip(counts, re.split(rb"\nelement \w+ \d+", header)[1:], strict=True):
        for size, kind, name in re.findall(rb"property (?:list (\w+) )?(\w+) (\w+)", element):
            items = 1 if not size else 3 * name.startswith(b"vertex_ind")
            least_bytes += count * (_PLY_BYTES.get(size, 0) + items * _PLY_BYTES.get(kind, 0))
    return counts, len(body) >= least_bytes


def _vtk_claims(content: bytes) -> Claims:
    counts = _counts(rb"\n(?:POINTS|POLYGONS|TRIANGLE_STRIPS|CELLS) (\d+)", content)
    cells = re.search(rb"\n(?:POLYGONS|TRIANGLE_STRIPS|CELLS) \d+ (\d{1,18})", content)
    if not cells or len(content) < 3 * sum(counts):
        return counts, False
    typed = re.compile(rb"CONNECTIVITY (\w+)").search(content, cells.end())  # since version 5
    body, width = content[(typed or cells).end() :], 8 if typed and b"64" in typed[1] else 4
    is_binary = re.search(rb"\nBINARY\s", content[:4096], re.I)
    has_cells = (len(body) // width if is_binary else len(body.split())) >= int(cells[1])
    return counts, has_cells and bool(typed or b"OFFSETS" not in body[:99])


def _vtp_claims(content: bytes) -> Claims:
    counts = _counts(rb'NumberOf[A-Za-z]+="(\d+)', content)
    return counts, BEST_COMPRESSION * len(content) >= 3 * sum(counts) and b"</VTKFile>" in content[-4096:]


_CLAIMS = {
    ".stl": _stl_claims,
    ".ply": _ply_claims,
    ".vtk": _vtk_claims,
    ".vtp": _vtp_claims,
    ".obj": lambda _: ([], True),
}


def _polydata(path: Path, is_grid: bool) -> Any:
    """meshio and gmsh write triangles as an unstructured grid."""
    module, name = ("vtkIOLegacy", "vtkUnstructuredGridReader") if is_grid else READERS[path.suffix.lower()]
    reader, faults = getattr(import_module(f"vtkmodules.{module}"), name)(), []
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)  # its parsers would report a damaged file there as well
    for source in (reader, reader.GetExecutive()):
        source.AddObserver("ErrorEvent", lambda *_: faults.append(True))
    reader.SetFileName(utf8_name(path))
    with _READING:
        reader.Update()
    data = reader.GetOutput()
    if faults or not data or not data.GetNumberOfPoints():
        raise cut_short(path, "mesh")
    if is_grid:
        data = filtered(import_module("vtkmodules.vtkFiltersGeometry").vtkGeometryFilter(), data)
    if not np.isfinite(vtk_to_numpy(data.GetPoints().GetData())).all():
        raise InputError(f"{path} has points that are not numbers. Export it again.")
    corners = [vtk_to_numpy(cells.GetConnectivityArray()) for cells in (data.GetPolys(), data.GetStrips())]
    if any(len(own) and not 0 <= own.min() <= own.max() < data.GetNumberOfPoints() for own in corners):
        raise cut_short(path, "mesh")
    return data


def write_mesh(path: Path, mesh: Mesh, **point_values: np.ndarray) -> None:
    """Binary PLY in LPS, with any (n,) values as further vertex properties."""
    columns = dict(zip("xyz", mesh.transformed(FLIP_RAS_LPS).points.T, strict=True)) | point_values
    faces = np.empty(len(mesh.faces), [("corners", "u1"), ("points", "<i4", 3)])
    faces["corners"], faces["points"] = 3, mesh.faces
    header = [
        "ply",
        "format binary_little_endian 1.0",
        "comment SPACE=LPS",
        f"element vertex {len(mesh.points)}",
        *(f"property float {name}" for name in columns),
        f"element face {len(faces)}",
        "property list uchar int vertex_indices",
        "end_header\n",
    ]
    points = np.column_stack(list(columns.values())).astype("<f4")
    path.write_bytes("\n".join(header).encode() + points.tobytes() + faces.tobytes())
