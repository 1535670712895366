"""`scan.boss`: the voxels that a body was registered to, kept with it so that it can complete them later.

It holds arrays and label names alone: no header of the original files, no path, and nothing stated of the patient.
"""

import math
from pathlib import Path

import numpy as np

from bosslib.errors import InputError
from bosslib.files.archive import Arrays, amount, opened_archive, require, typed, within, write_archive
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.volume import Grid, Volume, box_in
from bosslib.surfaces.corrections import Corrections
from bosslib.surfaces.segmentation import Case, Segmentation

SCAN_FILE = "scan.boss"


def keep_scan(folder: Path, case: Case) -> None:
    """Of a case whose corrections have been made. Not compressed: that would take as long as registering."""
    given = case.segmentation
    header = {
        "grid": given.grid and _entry(given.grid),
        "ct": case.ct and _entry(case.ct.grid),
        "masks": {name: _entry(mask.grid) for name, mask in given.masks.items()},
        "meshes": list(given.meshes),
        "empty": given.empty,
        "values": {name: int(value) for name, value in given.values.items()},
        "extents": {name: _entry(grid) for name, grid in given.extents.items()},
        "landmarks": {name: np.asarray(place).tolist() for name, place in case.landmarks.items()},
        "situs_inversus": case.corrections.situs_inversus,
    }
    arrays: dict[str, np.ndarray] = {
        f"mask{number}": np.packbits(mask.voxels) for number, mask in enumerate(given.masks.values())
    }
    for number, mesh in enumerate(given.meshes.values()):
        arrays |= {f"points{number}": mesh.points, f"faces{number}": mesh.faces}
    write_archive(folder / SCAN_FILE, "scan", header, arrays | ({"ct": case.ct.voxels} if case.ct else {}), False)


def read_kept_scan(folder: Path) -> Case:
    if not (folder / SCAN_FILE).exists():
        raise InputError(f"{folder} has no {SCAN_FILE}, and so no scan to complete. Give a result of boss register.")
    with opened_archive(folder / SCAN_FILE, "scan") as (header, arrays):
        segmentation = Segmentation(
            masks={name: _mask(arrays, n, _grid(entry)) for n, (name, entry) in enumerate(header["masks"].items())},
            grid=_grid(header["grid"]) if header["grid"] else None,
            meshes={typed("a label", name, str): _mesh(arrays, n) for n, name in enumerate(header["meshes"])},
            empty=tuple(typed("a label", name, str) for name in header["empty"]),
            values={name: typed(name, amount(name, value), int) for name, value in header["values"].items()},
            extents={name: _grid(entry) for name, entry in header["extents"].items()},
        )
        for name, mask in segmentation.masks.items():
            whole = _grid(header["grid"])
            spans = zip(box_in(whole, mask.grid), whole.shape, strict=True)
            require(all(0 <= span.start < span.stop <= size for span, size in spans), f"{name} leaves its grid")
        grid, marks = _grid(header["ct"]) if header["ct"] else None, header["landmarks"]
        return Case(
            name=str(folder),
            segmentation=segmentation,
            ct=Volume(arrays.shaped("ct", "iuf", grid.shape), grid) if grid else None,
            landmarks={name: within(name, np.array(place, float).reshape(3)) for name, place in marks.items()},
            corrections=Corrections(situs_inversus=typed("situs_inversus", header["situs_inversus"], bool)),
        )


def _mask(arrays: Arrays, number: int, grid: Grid) -> Volume:
    count = math.prod(grid.shape)
    bits = np.unpackbits(arrays.shaped(f"mask{number}", "u", [(count + 7) // 8]), count=count)
    return Volume(bits.view(bool).reshape(grid.shape), grid)


def _mesh(arrays: Arrays, number: int) -> Mesh:
    points = arrays.checked(f"points{number}", "f", [None, 3])
    return Mesh(points, arrays.checked(f"faces{number}", "iu", [None, 3], 0, len(points) - 1))


def _entry(grid: Grid) -> dict[str, list]:
    return {"shape": list(map(int, grid.shape)), "index_to_ras": grid.index_to_ras.tolist()}


def _grid(entry: dict[str, list]) -> Grid:
    shape = within("a grid's size", np.array(entry["shape"], int).reshape(3), 1)
    grid = Grid(tuple(shape.tolist()), within("a grid", np.array(entry["index_to_ras"], float).reshape(4, 4)))
    require(grid.voxel_ml > 0, "a grid is flat")
    return grid
