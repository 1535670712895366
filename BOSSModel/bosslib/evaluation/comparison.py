"""A default patient against the actual one, within the scan."""

from dataclasses import dataclass, replace

import numpy as np

from bosslib.geometry.mesh import Mesh, joined
from bosslib.geometry.rasters import voxelised
from bosslib.geometry.runs import filled
from bosslib.geometry.transforms import transformed
from bosslib.geometry.volume import Grid
from bosslib.model.body import Body
from bosslib.model.template import Template
from bosslib.parallel import thread_map
from bosslib.registration.assessment import assess
from bosslib.registration.targets import Targets
from bosslib.surfaces.scan import Scan, Surface

VOXELS = 150_000  # in the box around both surfaces, for the overlap


@dataclass(frozen=True)
class Comparison:
    distance_mm: float | None  # two-way mean; None if the default structure lies outside the scan
    dice: float
    default_ml: float  # of what lies within the scan, like the actual volume
    actual_ml: float
    cut: bool  # the scan shows only part of it


def compared(template: Template, body: Body, scan: Scan) -> tuple[Body, dict[str, Comparison]]:
    """The body with its distances from the scan, and a row for each of the scan's labels."""
    if not scan.surfaces:
        return body, {}
    targets = Targets(template, scan)
    found = assess(targets, body.vertices)

    def row(region: int) -> Comparison:
        names = [name for name, own in zip(template.names, targets.region_of_structure, strict=True) if own == region]
        distances = [found.errors_mm[name] for name in names if name in found.errors_mm]
        ours, theirs = joined([template.part(body.vertices, name) for name in names]), targets.surfaces[region]
        distance_mm = float(np.mean(distances)) if distances else None
        return Comparison(distance_mm, *_overlap(ours, theirs), theirs.mesh.volume_ml, not targets.whole[region])

    rows = dict(zip(targets.names, thread_map(row, range(len(targets.names))), strict=True))
    return replace(body, residuals=found.residuals, errors_mm=found.errors_mm), rows


def _overlap(ours: Mesh, theirs: Surface) -> tuple[float, float]:
    """Dice, and our ml, within the view."""
    shown = theirs.view.depth(ours.points) > 0
    points = np.concatenate([ours.points[shown], theirs.mesh.points])
    low, high = points.min(axis=0) - 2, points.max(axis=0) + 2
    grid = Grid.covering(low, high, float(np.cbrt(np.prod(high - low) / VOXELS)))
    actual = (voxelised if theirs.partial else filled)(theirs.mesh, grid).voxels  # a partial one may be open
    inside = np.argwhere(filled(ours, grid).voxels)
    inside = inside[theirs.view.depth(transformed(inside, grid.index_to_ras)) > 0]
    dice = 2 * actual[tuple(inside.T)].sum() / max(len(inside) + actual.sum(), 1)
    return float(dice), ours.volume_ml if shown.all() else len(inside) * grid.voxel_ml
