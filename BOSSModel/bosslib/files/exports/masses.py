"""The table that turns the energy in a label into an organ's dose."""

from pathlib import Path

from bosslib.files.tables import write_table
from bosslib.phantoms.phantom import Phantom

HEADER = (
    "label",
    "structure",
    "status",
    "tissue",
    "density_g_cm3",
    "hu",
    "volume_ml",
    "mass_g",
    "volume_error_percent",
)


def write_masses(path: Path, phantom: Phantom) -> None:
    rows, errors = [], phantom.volume_errors
    for value, name in phantom.names.items():
        tissue, volume = phantom.tissues[name], phantom.volumes_ml[name]
        measures = tissue.density, tissue.hounsfield, volume, volume * tissue.density, round(100 * errors[name], 2)
        rows.append((value, name, phantom.body.status[name], tissue.name, *measures))
    write_table(path, HEADER, rows, decimals=6)
