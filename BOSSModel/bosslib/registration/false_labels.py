"""Labels that cannot be what they say. One speck called a femur would otherwise drag the whole body after it."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from bosslib.anatomy.findings import Finding
from bosslib.geometry.arrays import evenly
from bosslib.model.template import Template
from bosslib.registration.targets import Cloud, Targets
from bosslib.surfaces.scan import Scan

SPECK_SHARE = 0.04  # of the structure's usual volume
MISPLACED_MM = 110.0
SCORE = 3.0  # both limits lie far beyond any real structure


def without_specks(template: Template, scan: Scan) -> Scan:
    """Whole labels that are far too small. What the scan's edge cuts may be of any size."""
    specks = [
        name
        for name, surface in scan.surfaces.items()
        if len(surface.covers) == 1
        and not surface.cut.any()
        and surface.mesh.volume_ml < SPECK_SHARE * template.part(template.mesh.points, surface.covers[0]).volume_ml
    ]
    return _without(scan, specks, "is a mere speck")


def without_misplaced(targets: Targets, model: Cloud) -> Scan:
    """Labels that lie far from their structure in the rigidly placed model. Limbs and head may be anywhere."""
    skeleton, template, misplaced = targets.template.skeleton, targets.template, []
    roaming = skeleton.below("skull", "ulna_left", "ulna_right", "tibia_left", "tibia_right")
    roams = np.bincount(targets.regions + 1, template.skin_weights @ roaming > 0.5)[1:] > 0
    for region in np.flatnonzero(~roams):
        ours = model.points[model.regions == region]
        theirs = targets.cloud.points[evenly(np.flatnonzero(targets.cloud.regions == region), 50)]
        if len(ours) and len(theirs) and cKDTree(ours).query(theirs)[0].min() > MISPLACED_MM:
            misplaced.append(targets.names[region])
    return _without(targets.scan, misplaced, "lies far from where the other labels put it")


def _without(scan: Scan, names: Collection[str], fault: str) -> Scan:
    """The same scan if there are none, or so many that the rest cannot outvote them."""
    if not 0 < len(names) < sum(bool(surface.covers) for surface in scan.surfaces.values()) / 2:
        return scan
    findings = [
        Finding("false_label", scan.surfaces[n].covers, f"The label of {n} {fault}, and was left out.", SCORE)
        for n in names
    ]
    surfaces = {name: surface for name, surface in scan.surfaces.items() if name not in names}
    return replace(scan, surfaces=surfaces, findings=(*scan.findings, *findings))
