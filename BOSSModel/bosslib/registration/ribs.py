"""What segmenters do to ribs: they swap stretches between neighbours, and leave out the heads."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.structures import RIBS, SIDES, VERTEBRAE
from bosslib.geometry.arrays import Floats, length
from bosslib.surfaces.scan import Scan, Surface

TOUCHING_MM = 2.5
HEAD_MM = 7.0  # a label that comes this close to the rib's joint has its head
END_MM = 6.0
SWAPPED_ML = 1.0  # that raises an alarm


def with_ribs_rejoined(scan: Scan) -> Scan:
    """A loose piece of one rib's label that continues a neighbouring rib is given to that rib."""
    labelled = [name for name in RIBS if name in scan.surfaces]
    spine = [scan.surfaces[name].mesh.points[::20] for name in VERTEBRAE if name in scan.surfaces]
    if not spine or not any(scan.surfaces[name].mesh.pieces.any() for name in labelled):
        return scan
    to_spine, surfaces, findings = cKDTree(np.concatenate(spine)), dict(scan.surfaces), list(scan.findings)
    for side in SIDES:
        settled, loose = [], []
        for name in (name for name in labelled if side in name):
            pieces = sorted(
                surfaces[name].separate(), key=lambda piece: to_spine.query(piece.mesh.points[::20])[0].min()
            )
            settled.append((name, pieces[0]))
            loose += [(name, piece) for piece in pieces[1:]]
        moves: dict[tuple[str, str], float] = defaultdict(float)  # ml, by the old label and the new
        for name, piece in settled:  # which grows as each rib is followed outwards
            tree = cKDTree(piece.mesh.points, balanced_tree=False) if loose else None
            for entry in [entry for entry in loose if abs(RIBS.index(entry[0]) - RIBS.index(name)) <= 4]:
                if (
                    tree
                    and np.isfinite(tree.query(entry[1].mesh.points, distance_upper_bound=TOUCHING_MM)[0]).sum() > 5
                ):
                    loose.remove(entry)
                    settled.append((name, entry[1]))
                    if entry[0] != name:
                        moves[entry[0], name] += entry[1].mesh.volume_ml
        for name in {name for move in moves for name in move}:
            surfaces[name] = replace(
                Surface.joined([piece for n, piece in settled + loose if n == name]), covers=(name,)
            )
        for (old, new), moved_ml in sorted(moves.items()):
            message = f"{moved_ml:.1f} ml of the label of {old} continues {new}, and was fitted as part of that."
            findings.append(Finding("swapped_rib_piece", (old, new), message, moved_ml / SWAPPED_ML))
    return replace(scan, surfaces=surfaces, findings=tuple(findings))


def without_false_end(rib: Surface, joint: Floats) -> Surface:
    """Where a label stops short of the (3,) joint, its end is a cut face, and must not pinch the rib's neck."""
    distances = length(rib.mesh.points - joint)
    if distances.min() < HEAD_MM:
        return rib
    return replace(rib, cut=rib.cut | (distances < distances.min() + END_MM))
