"""A body as it is exported: its surfaces, and its voxels once a format asks for them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from scipy import ndimage

from bosslib.errors import InputError
from bosslib.geometry.arrays import Floats
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.runs import pockets
from bosslib.geometry.transforms import FLIP_RAS_LPS, transformed
from bosslib.geometry.volume import Grid, Volume
from bosslib.model.body import Body
from bosslib.model.template import Template
from bosslib.phantoms.tissues import Tissue, tissues_of
from bosslib.phantoms.volumes import restore_volumes, voxel_counts
from bosslib.phantoms.voxels import LABELS, VALUES, hounsfield, label_map

MOST_VOXELS = 1_000_000_000
SPACING_RANGE_MM = (0.1, 50.0)


def present_meshes(template: Template, body: Body) -> dict[str, Mesh]:
    """Without the structures that the body lacks."""
    return {name: mesh for name, mesh in template.parts(body.vertices).items() if body.status[name] != "absent"}


def check_spacing(spacing_mm: float) -> None:
    low, high = SPACING_RANGE_MM
    if not low <= spacing_mm <= high:
        raise InputError(f"The spacing is {spacing_mm:g} mm. Give {low:g} to {high:g} mm.")


@dataclass(frozen=True, eq=False)
class Phantom:
    template: Template
    body: Body
    rest_vertices: Callable[[], Floats]  # (V, 3) mm: the body unposed, to measure its height and weight
    spacing_mm: float

    @cached_property
    def meshes(self) -> dict[str, Mesh]:
        return present_meshes(self.template, self.body)

    @cached_property
    def grid(self) -> Grid:
        """With air all around. The array's axes run to the head, the back and the left, as an axial CT's do."""
        lps = transformed(self.body.vertices, FLIP_RAS_LPS)
        box = Grid.covering(lps.min(axis=0) - self.spacing_mm, lps.max(axis=0) + self.spacing_mm, self.spacing_mm)
        depth, *sides = box.shape
        whole_bytes = (side + -side % 4 for side in sides)  # readers of DICOM SEG stumble on slices that share a byte
        return Grid((depth, *whole_bytes), FLIP_RAS_LPS @ box.index_to_ras)

    def check_size(self, most: int = MOST_VOXELS) -> None:
        if (count := prod(self.grid.shape)) > most:
            finest = np.ceil(10.05 * self.spacing_mm * (count / most) ** (1 / 3)) / 10
            raise InputError(
                f"At {self.spacing_mm:g} mm this body has {count / 1e6:,.0f} million voxels, and the limit is "
                f"{most / 1e6:,.0f} million. Give a spacing of {finest:g} mm or more."
            )

    @cached_property
    def labels(self) -> Volume:
        """uint8, with the values of `voxels.LABELS`."""
        self.check_size()
        labels = label_map(self.meshes, self.grid)
        labels.voxels.ravel()[pockets(labels.voxels)] = VALUES["skin"]  # shut in where limbs touch
        restore_volumes(labels, self.meshes)
        return labels

    @cached_property
    def tissues(self) -> Mapping[str, Tissue]:
        return tissues_of(self.template, self.rest_vertices(), self.body.patient.sex)

    @cached_property
    def hounsfield(self) -> Volume:
        """int16."""
        return hounsfield(self.labels, self.tissues)

    @cached_property
    def volumes_ml(self) -> dict[str, float]:
        """Of the voxels of each structure that has any."""
        counts = voxel_counts(self.labels)
        return {name: float(counts[value]) * self.grid.voxel_ml for value, name in LABELS.items() if counts[value]}

    @property
    def names(self) -> dict[int, str]:
        """Of the values in `labels`."""
        return {VALUES[name]: name for name in self.volumes_ml}

    @cached_property
    def boxes(self) -> dict[str, tuple[slice, ...]]:
        """Around the voxels of each structure that has any."""
        found = ndimage.find_objects(self.labels.voxels)
        return {name: found[value - 1] for value, name in self.names.items()}

    @property
    def mass_kg(self) -> float:
        return sum(volume * self.tissues[name].density for name, volume in self.volumes_ml.items()) / 1000

    @property
    def volume_errors(self) -> dict[str, float]:
        """Each structure's voxels against its mesh, as a share of the mesh. The skin's holds all the voxels."""
        volumes = self.volumes_ml | {"skin": sum(self.volumes_ml.values())}
        return {name: volumes.get(name, 0) / mesh.volume_ml - 1 for name, mesh in self.meshes.items()}
