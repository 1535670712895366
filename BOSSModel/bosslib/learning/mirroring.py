"""Each body's mirror image as a second sample. It doubles the data, and is the symmetry regulariser (Eq. 12).

Bones and skin are mirrored; organs are not symmetric, and are missing data in the image.
"""

import numpy as np
from scipy.spatial import cKDTree

from bosslib.anatomy.structures import STRUCTURES, mirrored_name
from bosslib.geometry.transforms import MIRROR
from bosslib.learning.samples import Sample
from bosslib.model.template import Template


class Mirror:
    def __init__(self, template: Template) -> None:
        centres, radii, spans = template.basis.centres, template.basis.radii, template.patch_spans
        self._twins, self._has_twin = np.arange(len(radii)), np.zeros(len(radii), bool)
        for name, span in spans.items():
            if STRUCTURES[name].layer != "organ":
                other = spans[STRUCTURES[name].twin]
                self._twins[span] = other.start + cKDTree(centres[other]).query(centres[span] * MIRROR)[1]
                self._has_twin[span] = True
        # On the midline, a patch's image falls a little beside its twin, whose map is read off there.
        self._maps = np.zeros((len(radii), 4, 4))
        self._maps[:, 0, 0] = 1
        self._maps[:, 0, 1:] = (centres * MIRROR - centres[self._twins]) / radii[self._twins, None]
        self._maps[:, 1:, 1:] = np.diag(MIRROR) * (radii / radii[self._twins])[:, None, None]
        self._joints = [template.skeleton.index(mirrored_name(name)) for name in template.skeleton.names]

    def __call__(self, sample: Sample) -> Sample:
        coefficients = self._maps @ sample.coefficients.reshape(-1, 4, 3)[self._twins] * MIRROR
        return Sample(
            coefficients.reshape(-1, 3).astype(sample.coefficients.dtype),
            sample.observed[self._twins] & self._has_twin,
            sample.traits,
            -MIRROR * sample.rotations[self._joints],
        )
