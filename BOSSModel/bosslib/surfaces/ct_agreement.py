"""Whether surfaces lie on the tissue in a CT that their names lead one to expect."""

from collections.abc import Mapping

import numpy as np

from bosslib.anatomy.labels import REGIONS, meaning_of
from bosslib.anatomy.structures import STRUCTURES
from bosslib.geometry.arrays import evenly
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.volume import Volume

TISSUE_HU = {"bone": (90, np.inf), "lung": (-1100, -300), "air": (-1100, -300), "blood": (-20, 800)}
SOLID_ORGAN_HU, SKIN_HU = (-20, 400), (-400, 400)
HOLLOW = ("bowel", "rectum", "stomach", "esophagus", "costal_cartilages")  # and cartilage: any value may be right
DEPTH_MM = 2.0
PROBES = 200  # of each surface


def agreement(meshes: Mapping[str, Mesh], ct: Volume, only_within: bool = False) -> float:
    """The share of points just under the surfaces that do; NaN if none can tell. The keys are labels.

    Points beyond the CT count against it, unless `only_within`.
    """
    right = []
    for label, mesh in meshes.items():
        covered = REGIONS.get(meaning.region) if (meaning := meaning_of(label)) else None
        if not covered or covered[0] in HOLLOW:
            continue
        structure, rows = STRUCTURES[covered[0]], evenly(np.arange(len(mesh.points)), PROBES)
        low, high = SKIN_HU if structure.layer == "skin" else TISSUE_HU.get(structure.tissue, SOLID_ORGAN_HU)
        inwards = -DEPTH_MM if only_within or mesh.volume_ml > 0 else DEPTH_MM
        indices = np.rint(ct.grid.index(mesh.points[rows] + inwards * mesh.normals[rows]))
        within = ((indices >= 0) & (indices < ct.grid.shape)).all(axis=1)
        values = ct.voxels[tuple(indices[within].astype(int).T)]
        right += [(values > low) & (values < high), np.zeros(0 if only_within else (~within).sum(), bool)]
    return float(np.concatenate(right).mean()) if sum(map(len, right)) >= PROBES / 4 else np.nan
