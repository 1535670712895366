"""For TOPAS: a `TsImageCube` of 16-bit labels, and a parameter file that places it and defines its materials."""

from collections.abc import Iterable
from pathlib import Path

from bosslib.files.exports.masses import write_masses
from bosslib.phantoms.phantom import Phantom
from bosslib.phantoms.voxels import by_value


def write(folder: Path, phantom: Phantom) -> None:
    tissues = by_value(phantom.tissues)
    lines = [
        "# A synthetic phantom made by BOSS. x runs to its left, y to its back and z to its head.",
        's:Ge/Patient/Type = "TsImageCube"',
        's:Ge/Patient/Parent = "World"',
        's:Ge/Patient/Material = "G4_AIR"',
        's:Ge/Patient/InputDirectory = "./"',
        's:Ge/Patient/InputFile = "phantom.bin"',
        's:Ge/Patient/DataType = "SHORT"',
    ]
    for axis, count in zip("XYZ", phantom.grid.shape[::-1], strict=True):
        lines += [
            f"i:Ge/Patient/NumberOfVoxels{axis} = {count}",
            f"d:Ge/Patient/VoxelSize{axis} = {phantom.spacing_mm} mm",
            f"d:Ge/Patient/Trans{axis} = 0. mm",
            f"d:Ge/Patient/Rot{axis} = 0. deg",
        ]
    lines += [
        's:Ge/Patient/ImagingToMaterialConverter = "MaterialTagNumber"',
        _vector("iv:Ge/Patient/MaterialTagNumbers", map(str, range(len(tissues)))),
        _vector("sv:Ge/Patient/MaterialNames", (f'"BOSS_{tissue.name}"' for tissue in tissues)),
    ]
    for tissue in dict.fromkeys(tissues):
        material = f"Ma/BOSS_{tissue.name}"
        lines += [
            "",
            _vector(f"sv:{material}/Components", (f'"{element.name}"' for element in tissue.composition)),
            _vector(f"uv:{material}/Fractions", (f"{share:.8f}" for share in tissue.composition.values())),
            f"d:{material}/Density = {tissue.density:g} g/cm3",
        ]

    with (folder / "phantom.bin").open("wb") as file:
        file.writelines(plane.astype("<i2").tobytes() for plane in phantom.labels.voxels)
    (folder / "phantom.txt").write_text("\n".join(lines) + "\n", newline="\n")
    write_masses(folder / "masses.csv", phantom)


def _vector(parameter: str, values: Iterable[str]) -> str:
    words = list(values)
    return f"{parameter} = {len(words)} {' '.join(words)}"
