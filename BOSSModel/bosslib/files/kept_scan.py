"""`scan.boss`: the voxels that a body was registered to, kept with it so that it can complete them later.

It holds arrays and label names alone: no header of the original files, no path, and nothing stated of the patient.
"""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from bosslib.errors import InputError
from bosslib.files.archive import opened_archive, write_archive
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.volume import Grid, Volume
from bosslib.surfaces.corrections import Corrections
from bosslib.surfaces.segmentation import Case, Segmentation

SCAN_FILE = "scan.boss"


def keep_scan(folder: Path, case: Case) -> None:
    """Not compressed, since deflating a CT takes as long as registering it."""
    given = case.segmentation
    header = {
        "grid": given.grid and _entry(given.grid),
        "ct": case.ct and _entry(case.ct.grid),
        "masks": {name: _entry(mask.grid) for name, mask in given.masks.items()},
        "meshes": list(given.meshes),
        "empty": given.empty,
        "landmarks": {name: np.asarray(place).tolist() for name, place in case.landmarks.items()},
        "corrections": asdict(case.corrections),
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
        masks = {}
        for number, (name, entry) in enumerate(header["masks"].items()):
            bits = np.unpackbits(arrays[f"mask{number}"], count=np.prod(entry["shape"]))
            masks[name] = Volume(bits.view(bool).reshape(entry["shape"]), _grid(entry))
        meshes = {name: Mesh(arrays[f"points{n}"], arrays[f"faces{n}"]) for n, name in enumerate(header["meshes"])}
        return Case(
            name=str(folder),
            segmentation=Segmentation(masks, header["grid"] and _grid(header["grid"]), meshes, tuple(header["empty"])),
            ct=header["ct"] and Volume(arrays["ct"], _grid(header["ct"])),
            landmarks={name: np.array(place) for name, place in header["landmarks"].items()},
            corrections=Corrections(**header["corrections"]),
        )


def _entry(grid: Grid) -> dict[str, list]:
    return {"shape": list(map(int, grid.shape)), "index_to_ras": grid.index_to_ras.tolist()}


def _grid(entry: dict[str, list]) -> Grid:
    return Grid(tuple(entry["shape"]), np.array(entry["index_to_ras"]))
