"""Lung and gut that a narrow field of view has cut open. In the CT they join the air around the patient."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from bosslib.anatomy.labels import meaning_of
from bosslib.geometry.transforms import transformed
from bosslib.geometry.volume import Volume, union
from bosslib.surfaces.field_of_view import FieldOfView
from bosslib.surfaces.scan_limits import within_ct_circle
from bosslib.surfaces.segmentation import Segmentation
from bosslib.surfaces.skin import body_in_ct

HOLDING_AIR = ("lung", "trachea", "esophagus", "stomach", "bowel", "rectum")
LABELLED_SHARE = 0.3  # of a pocket of air, for it to lie within the body
PROBE_STEP = 3


def sealed_body_in_ct(ct: Volume, segmentation: Segmentation) -> Volume | None:
    """`body_in_ct` of an axial CT, with the pockets at its edge that the labels show to be within the body."""
    body, hollow = body_in_ct(ct), _hollow_organs(segmentation)
    if not body or not hollow:
        return body
    view = within_ct_circle(FieldOfView(FieldOfView.of_grid(ct.grid).ras_to_scan), ct)
    first_slice = transformed(np.argwhere(np.ones((1, *ct.grid.shape[1:]))), ct.grid.index_to_ras)
    shown = (view.depth(first_slice) > 0).reshape(ct.grid.shape[1:])
    rim, organs = shown & ~ndimage.binary_erosion(shown), union(hollow)
    for number in np.flatnonzero(body.voxels[:, rim].any(axis=1)):
        pockets, count = ndimage.label(shown & ~body.voxels[number])
        probes = pockets[::PROBE_STEP, ::PROBE_STEP]
        index = np.insert(PROBE_STEP * np.argwhere(probes), 0, number, axis=1)
        labelled = organs.at(transformed(index, ct.grid.index_to_ras), 0)
        votes = np.bincount(probes[probes > 0], labelled - LABELLED_SHARE, count + 1)
        if (within := (votes > 0)[pockets]).any():  # the view ends short of the padding, and the pocket does not
            body.voxels[number] |= within | (ndimage.maximum_filter(within, 5) & ~shown)
    return body


def _hollow_organs(segmentation: Segmentation) -> Sequence[Volume]:
    meanings = {label: meaning_of(label) for label in segmentation.masks}
    return [segmentation.masks[x] for x, meant in meanings.items() if meant and meant.region.startswith(HOLDING_AIR)]
