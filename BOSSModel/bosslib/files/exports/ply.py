"""`meshes/<structure>.ply`, as in a case folder."""

from pathlib import Path

from bosslib.files.meshes import write_mesh
from bosslib.phantoms.phantom import Phantom


def write(folder: Path, phantom: Phantom) -> None:
    (folder / "meshes").mkdir()
    for name, mesh in phantom.meshes.items():
        write_mesh(folder / "meshes" / f"{name}.ply", mesh)
