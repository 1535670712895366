"""A label map and a CT-like image of a body."""

from collections.abc import Mapping

import numpy as np

from bosslib.anatomy.structures import BONES, STRUCTURES
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.runs import looked_up, runs_inside, spanned
from bosslib.geometry.volume import Grid, Volume
from bosslib.parallel import thread_map
from bosslib.phantoms.tissues import TISSUES, Tissue, tissues_with

LABELS = dict(enumerate(STRUCTURES, 1))
"""The value of each structure in BOSS's own label maps. That of `skin` fills all that no other structure does."""
VALUES = {name: value for value, name in LABELS.items()}

# Large, soft organs give way to narrow ones, for which the same overlap would be a far greater share.
_SOFT_ORDER = (
    "skin bowel lung_left lung_right liver heart stomach urinary_bladder spleen kidney_left kidney_right rectum "
    "pancreas aorta esophagus trachea costal_cartilages"
)
PAINTING_ORDER = (*_SOFT_ORDER.split(), *BONES)
"""Where structures overlap, the later one gets the voxel."""


def label_map(meshes: Mapping[str, Mesh], grid: Grid) -> Volume:
    """Of closed meshes, by what each voxel's centre lies in."""
    order = sorted(meshes, key=PAINTING_ORDER.index)
    runs = thread_map(lambda name: runs_inside(meshes[name], grid), order)
    bounds = np.sort(np.concatenate([[0, np.prod(grid.shape)], *(ends for both in runs for ends in both)]))
    values = np.zeros(len(bounds) - 1, np.uint8)
    for name, (starts, stops) in zip(order, runs, strict=True):
        values[spanned(bounds.searchsorted(starts), bounds.searchsorted(stops))[0]] = VALUES[name]
    return Volume(np.repeat(values, np.diff(bounds)).reshape(grid.shape), grid)


def by_value(tissues: Mapping[str, Tissue]) -> list[Tissue]:
    """The tissue of each value of a label map, from those of the structures."""
    return [TISSUES["air"], *(tissues[name] for name in LABELS.values())]


def hounsfield(labels: Volume, tissues: Mapping[str, Tissue] | None = None) -> Volume:
    """One CT number for each tissue of a `label_map`. By default the flesh is half fat."""
    table = np.array([tissue.hounsfield for tissue in by_value(tissues or tissues_with())], np.int16)
    return Volume(looked_up(table, labels.voxels), labels.grid)
