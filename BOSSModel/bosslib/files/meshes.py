"""Surface files, which are LPS unless their header says `SPACE=RAS`, as in Slicer."""

from importlib import import_module
from pathlib import Path

import numpy as np

from bosslib.errors import InputError
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.polydata import from_polydata
from bosslib.geometry.transforms import FLIP_RAS_LPS

READERS = {
    ".ply": ("vtkIOPLY", "vtkPLYReader"),
    ".stl": ("vtkIOGeometry", "vtkSTLReader"),
    ".obj": ("vtkIOGeometry", "vtkOBJReader"),
    ".vtk": ("vtkIOLegacy", "vtkPolyDataReader"),
    ".vtp": ("vtkIOXML", "vtkXMLPolyDataReader"),
}


def read_mesh(path: Path) -> Mesh:
    module, name = READERS[path.suffix.lower()]
    reader = getattr(import_module(f"vtkmodules.{module}"), name)()
    reader.SetFileName(str(path))
    reader.Update()
    mesh = from_polydata(reader.GetOutput())
    if not len(mesh.faces) or not np.isfinite(mesh.points).all():
        raise InputError(f"{path} holds no usable surface. Export it again, or take it out of the folder.")
    with path.open("rb") as file:
        is_ras = b"SPACE=RAS" in file.read(1024)
    if space := reader.GetOutput().GetFieldData().GetAbstractArray("SPACE"):
        is_ras = space.GetValue(0) == "RAS"
    return mesh if is_ras else mesh.transformed(FLIP_RAS_LPS)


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
