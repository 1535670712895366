"""Moving the tubes of a drawn body out of its spine, into which the model lets them stray."""

import numpy as np
from scipy import ndimage

from bosslib.anatomy.structures import VERTEBRAE
from bosslib.geometry.arrays import Floats
from bosslib.model.template import Template

TUBES = ("aorta", "esophagus", "trachea")
CELL_MM = 4.0
DENT_MM = 2.0  # that the spine may make in a tube
BEND_MM = 12.0  # over which a move fades along it


def clear_of_the_spine(template: Template, vertices: Floats) -> Floats:
    """(V, 3) RAS mm of a supine body. Whole cross-sections move forward, which keeps each tube's volume."""
    vertices, spine = vertices.copy(), template.within(*VERTEBRAE)
    for name in TUBES:
        tube = vertices[template.span(name)]
        tube[:, 1] += _moves(tube, vertices[spine])
    return vertices


def _moves(tube: Floats, spine: Floats) -> Floats:
    """(n,) mm for each point of the tube."""
    low = np.minimum(tube.min(axis=0), spine.min(axis=0))
    own, others = (((points - low)[:, [2, 0]] // CELL_MM).astype(int) for points in (tube, spine))
    front = np.full(np.maximum(own.max(axis=0), others.max(axis=0)) + 1, -np.inf)
    np.maximum.at(front, tuple(others.T), spine[:, 1])
    # Closed over the discs, and narrowed so that a tube beside a vertebra stays there.
    front = ndimage.minimum_filter(ndimage.maximum_filter(front, (5, 1)), (5, 3))
    needed = np.zeros(len(front))
    np.maximum.at(needed, own[:, 0], front[tuple(own.T)] - tube[:, 1] - DENT_MM)
    smooth = ndimage.gaussian_filter1d(ndimage.maximum_filter1d(needed, 5), BEND_MM / CELL_MM)
    return np.interp((tube[:, 2] - low[2]) / CELL_MM - 0.5, np.arange(len(smooth)), smooth)
