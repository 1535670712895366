"""The outlines of a mask in each of its slices."""

from collections.abc import Iterator

import numpy as np

from bosslib.geometry.arrays import Bools, Ints


def outlines(mask: Bools) -> Iterator[Ints]:
    """Closed polygons along the voxels' sides, as (n, 3) indices of the voxel that starts at each corner.

    A hole has a polygon of its own: a voxel is in the mask if an odd number of them surround it.
    """
    padded = np.pad(mask, ((0, 0), (1, 1), (1, 1))).view(np.int8)
    turns = np.diff(np.diff(padded, axis=1), axis=2)
    places = np.flatnonzero(turns != 0)
    places = np.repeat(places, abs(turns.ravel()[places]).astype(int))  # twice where voxels touch only there
    corners = np.column_stack(np.unravel_index(places, turns.shape))
    # In the order of rows, and again in that of columns, each two corners are the ends of one side.
    upright = np.lexsort((corners[:, 2], corners[:, 0])).reshape(-1, 2)
    partners = np.empty(len(corners), int)
    partners[upright] = upright[:, ::-1]
    onward, seen = partners.tolist(), bytearray(len(corners))
    for corner in range(0, len(corners), 2):
        loop = []
        while not seen[corner]:
            seen[corner] = seen[corner ^ 1] = True
            loop += [corner, corner ^ 1]
            corner = onward[corner ^ 1]
        if loop:
            yield corners[loop]
