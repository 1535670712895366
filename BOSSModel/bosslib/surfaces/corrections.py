"""What a user may declare about a scan whose header, or whose anatomy, is not as usual."""

from dataclasses import dataclass

from bosslib.errors import InputError

FLIPS = ("left-right", "front-back", "head-foot")  # along R, A and S
MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0}
VOXEL_RANGE_MM = (0.05, 20.0)


@dataclass(frozen=True)
class Corrections:
    mesh_frame: str | None = None  # LPS or RAS, for mesh files that do not say
    flip: str | None = None  # one of FLIPS: the way in which the header mirrors the anatomy
    voxel_size_mm: tuple[float, ...] | None = None  # along the label map's i, j and k, in place of the header's
    unit: str = "mm"  # of the coordinates in the files; a key of MM_PER_UNIT
    swap_sides: bool = False  # every label says left for right
    situs_inversus: bool = False  # the patient's organs really are mirrored

    def __post_init__(self) -> None:
        if self.flip not in (None, *FLIPS):
            raise InputError(f"--flip is {self.flip!r}. Give one of {', '.join(FLIPS)}.")
        if self.unit not in MM_PER_UNIT:
            raise InputError(f"--unit is {self.unit!r}. Give one of {', '.join(MM_PER_UNIT)}.")
        sizes, (least, most) = self.voxel_size_mm, VOXEL_RANGE_MM
        if sizes is not None and not (len(sizes) == 3 and all(least <= size <= most for size in sizes)):
            raise InputError(f"--voxel-size is {sizes}. Give three sizes from {least:g} to {most:g} mm.")
