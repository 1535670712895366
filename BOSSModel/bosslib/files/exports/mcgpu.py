"""For MC-GPU: penEasy 2008 voxels, each with a density and one of the 15 materials that it allows."""

import gzip
from bisect import bisect
from pathlib import Path

import numpy as np

from bosslib.anatomy.structures import BONES
from bosslib.files.exports.masses import write_masses
from bosslib.files.tables import write_table
from bosslib.geometry.runs import runs_of
from bosslib.parallel import thread_map
from bosslib.phantoms.phantom import Phantom
from bosslib.phantoms.tissues import ELEMENTS, Tissue, mixture
from bosslib.phantoms.voxels import by_value

MOST_VOXELS = 2**29 - 1  # it counts their bytes, 8 each, in 32 bits
BONE_CLASSES = ("light_bone", "bone", "dense_bone")
BONE_BOUNDS = (1.35, 1.5)  # g/cm³


def write(folder: Path, phantom: Phantom) -> None:
    phantom.check_size(MOST_VOXELS)
    tissues, bones = by_value(phantom.tissues), {phantom.tissues[name] for name in BONES}
    materials: dict[str, list[Tissue]] = {}
    for tissue in sorted(dict.fromkeys(tissues), key=lambda tissue: tissue.density * (tissue in bones)):
        name = BONE_CLASSES[bisect(BONE_BOUNDS, tissue.density)] if tissue in bones else tissue.name
        materials.setdefault(name, []).append(tissue)
    numbers = {tissue: number for number, members in enumerate(materials.values(), 1) for tissue in members}
    lines = [f"{numbers[tissue]} {tissue.density:.4g}\n".encode() for tissue in tissues]

    def packed(plane: np.ndarray) -> bytes:
        values, bounds = runs_of(plane)
        runs = zip(values.tolist(), np.diff(bounds).tolist(), strict=True)
        return gzip.compress(b"".join([lines[value] * length for value, length in runs]), 1, mtime=0)

    header = (
        "# A synthetic phantom made by BOSS. x runs to its left, y to its back and z to its head.\n"
        "[SECTION VOXELS HEADER v.2008-04-13]\n"
        f"{' '.join(map(str, phantom.grid.shape[::-1]))}  voxels along x, y, z\n"
        f"{f'{phantom.spacing_mm / 10:.8g} ' * 3} voxel size in cm\n"
        "1  column of the material\n"
        "2  column of the density in g/cm3\n"
        "0  no blank lines after rows and slices\n"
        "[END OF VXH SECTION]\n"
    )
    with (folder / "phantom.vox.gz").open("wb") as file:  # zlib reads gzip members in a row as one file
        file.writelines([gzip.compress(header.encode(), mtime=0), *thread_map(packed, phantom.labels.voxels)])
    mixed = [mixture(name, members, [1] * len(members)) for name, members in materials.items()]
    rows = [(number, each.name, each.density, *each.shares.tolist()) for number, each in enumerate(mixed, 1)]
    columns = ("material", "name", "density_g_cm3", *(element.symbol for element in ELEMENTS))
    write_table(folder / "materials.csv", columns, rows, decimals=6)
    write_masses(folder / "masses.csv", phantom)
