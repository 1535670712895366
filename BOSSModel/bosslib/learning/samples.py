"""A body as the shape space takes it: unposed, in the patch basis, with holes where nothing was observed."""

from dataclasses import dataclass

import numpy as np

from bosslib.geometry.arrays import Bools, Floats
from bosslib.learning.admission import doubtful_structures
from bosslib.learning.unposing import unposed
from bosslib.model.body import Body
from bosslib.model.shape_space import traits_of
from bosslib.model.template import Template

OBSERVED_SHARE = 0.75  # of a patch's vertices


@dataclass(frozen=True, eq=False)
class Sample:
    coefficients: Floats  # (4P, 3) mm
    observed: Bools  # (P,)
    traits: Floats  # (6,), NaN where unknown
    rotations: Floats  # (J, 3) the pose that it was scanned in


def sample_of(template: Template, body: Body) -> Sample:
    weights, trusted = template.patch_weights, body.observed & ~template.within(*doubtful_structures(body))
    observed = weights.T @ trusted >= OBSERVED_SHARE * weights.sum(axis=0)
    coefficients = template.basis.project(unposed(template, body) - template.mesh.points)
    return Sample(coefficients.astype(np.float32), observed, traits_of(body.patient), body.pose.rotations)
