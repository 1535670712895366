"""How far the articulated fit believes the scan over its priors. That depends on what the model is free to follow."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from bosslib.anatomy.structures import STRUCTURES
from bosslib.geometry.arrays import Floats
from bosslib.model.template import Template


@dataclass(frozen=True)
class Trust:
    rules: Mapping[str, tuple[float, int]]
    """By layer or name pattern, the first match: the mm that the model cannot be expected to follow, and how many
    vertices count as one measurement, since neighbours err alike."""
    misfit_share: float  # of a structure's robust scale, which is taken as its noise if that is more
    fewest_measurements: float  # that a structure counts as, so that a chin at the scan's edge can turn the head

    def by_structure(self, template: Template) -> Floats:
        """(S, 2) the rule of each structure."""
        rules = [
            next(rule for key, rule in self.rules.items() if key == STRUCTURES[name].layer or fnmatchcase(name, key))
            for name in template.names
        ]
        return np.array(rules)


# Someone else's body cannot fit everywhere. Its spine and pelvis go first, and it must not contort for the rest.
OF_POSE = Trust(
    {"vertebrae_[TL]*": (3, 150), "hip_*": (3, 150), "sacrum": (3, 150), "femur_*": (3, 60), "humerus_*": (4, 60)}
    | {"bone": (10, 300), "organ": (15, 300), "skin": (10, 100)},
    misfit_share=0.25,
    fewest_measurements=1,
)
OF_SHAPE = Trust({"bone": (2, 60), "organ": (12, 60), "skin": (6, 60)}, misfit_share=0.5, fewest_measurements=8)
OF_SEGMENTS = Trust(OF_SHAPE.rules, misfit_share=0.25, fewest_measurements=8)
# With any more, the modes of the whole body would chase the detail of what is in view, and spoil the rest.
OF_BUILD = Trust({"bone": (2, 60), "organ": (2, 15), "skin": (3, 20)}, misfit_share=0.25, fewest_measurements=8)
OF_LOCAL_MODES = Trust({"bone": (1, 15), "organ": (2, 6), "skin": (2, 6)}, misfit_share=0.25, fewest_measurements=8)
