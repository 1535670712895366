"""For GATE 9 and 10: a MetaImage of labels, a material database, and the table between them."""

import json
from pathlib import Path

import numpy as np

from bosslib.files.exports.masses import write_masses
from bosslib.files.itk_images import write_with_itk
from bosslib.geometry.volume import Grid, Volume
from bosslib.phantoms.phantom import Phantom
from bosslib.phantoms.tissues import ELEMENTS
from bosslib.phantoms.voxels import by_value


def write(folder: Path, phantom: Phantom) -> None:
    tissues = by_value(phantom.tissues)
    database = ["[Elements]"]
    database += [f"{each.name}: S= {each.symbol} ; Z= {each.number}. ; A= {each.g_per_mol} g/mole" for each in ELEMENTS]
    database += ["", "[Materials]"]
    for tissue in dict.fromkeys(tissues):
        state = "gas" if tissue.name == "air" else "solid"
        database.append(f"BOSS_{tissue.name}: d={tissue.density:g} g/cm3 ; n={len(tissue.composition)} ; state={state}")
        database += [f"\t+el: name={each.name} ; f={share:.8f}" for each, share in tissue.composition.items()] + [""]
    # A range holds its upper end in version 9, and not in version 10.
    ranges = [str(len(tissues)), *(f"{value} {value} BOSS_{tissue.name}" for value, tissue in enumerate(tissues)), ""]
    intervals = [json.dumps([value, value + 1, f"BOSS_{tissue.name}"]) for value, tissue in enumerate(tissues)]

    # GATE centres an image on its volume, but goes by the header when it resamples densities for a dose.
    centred = phantom.grid.index_to_ras.copy()
    centred[:3, 3] = centred[:3, :3] @ (1 - np.array(phantom.grid.shape)) / 2
    image = Volume(phantom.labels.voxels, Grid(phantom.grid.shape, centred))
    write_with_itk(folder / "phantom.mhd", image, compress=False)
    (folder / "materials.db").write_text("\n".join(database), newline="\n")
    (folder / "ranges.txt").write_text("\n".join(ranges), newline="\n")
    (folder / "voxel_materials.json").write_text("[" + ",\n ".join(intervals) + "]\n")
    write_masses(folder / "masses.csv", phantom)
