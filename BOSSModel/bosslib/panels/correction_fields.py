"""What a user may declare about a scan whose header, or whose anatomy, is not as usual."""

from bosslib.panels.fields import CheckField, ChoiceField, NumberField
from bosslib.panels.panel import Section
from bosslib.surfaces.corrections import FLIPS, MM_PER_UNIT, VOXEL_RANGE_MM, Corrections


class CorrectionFields:
    def __init__(self, section: Section) -> None:
        self.flip = section.add(
            "Header mirrors",
            ChoiceField({None: "Nothing", **{way: way for way in FLIPS}}),
            "The way in which the file's header mirrors the anatomy.",
        )
        self.unit = section.add("Unit", ChoiceField(list(MM_PER_UNIT)), "The unit of the coordinates in the files.")
        self.voxel_size = [
            section.add(
                f"Voxel size {axis}",
                NumberField(None, 0, VOXEL_RANGE_MM[1], "mm", 3, lowest="As in the header"),
                "The true size of the voxels, if the header has a placeholder. Give all three.",
            )
            for axis in "IJK"
        ]
        self.swap_sides = section.add("Sides swapped", CheckField(), "Every label says left for right.")
        self.situs_inversus = section.add("Situs inversus", CheckField(), "The patient's organs really are mirrored.")

    def get(self) -> Corrections:
        sizes = tuple(field.get() or 0.0 for field in self.voxel_size)
        return Corrections(
            flip=self.flip.get(),
            voxel_size_mm=sizes if any(sizes) else None,
            unit=self.unit.get(),
            swap_sides=self.swap_sides.get(),
            situs_inversus=self.situs_inversus.get(),
        )

    def clear(self) -> None:
        for field in (self.flip, self.unit, *self.voxel_size, self.swap_sides, self.situs_inversus):
            field.set(field.default)
