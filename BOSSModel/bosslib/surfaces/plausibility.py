"""A case with its declared corrections made, and held against the anatomy before any surface is."""

from dataclasses import replace

import numpy as np

from bosslib.anatomy.findings import NOTE, Finding
from bosslib.anatomy.structures import BONES, ORGANS
from bosslib.errors import InputError
from bosslib.geometry.arrays import Floats, evenly
from bosslib.geometry.transforms import affine, transformed
from bosslib.geometry.volume import Grid, Volume
from bosslib.surfaces.corrections import FLIPS, MM_PER_UNIT
from bosslib.surfaces.label_blobs import Labels, label_moments
from bosslib.surfaces.regions import Regions
from bosslib.surfaces.segmentation import Case, Segmentation
from bosslib.surfaces.sides import swapped_sides, with_sides_exchanged
from bosslib.surfaces.size import refuse_wrong_size

PROBES = 200  # of each label, for telling where the CT lies
LEAST_HU = dict.fromkeys(ORGANS, -30) | dict.fromkeys(BONES, 120)


def plausible_case(given: Case) -> tuple[Case, list[Finding]]:
    """The case that is left needs no correction of its header or its labels, so this may be done twice."""
    case, findings = _placed(given), []
    if given.corrections.swap_sides:
        case = replace(case, segmentation=with_sides_exchanged(case.segmentation))
    moments, cut = label_moments(case.segmentation)
    labels = Labels.of(moments, cut)
    if moments:
        refuse_wrong_size(case, moments, cut, labels)
    if labels:
        structures, finding = swapped_sides(case, labels)
        if finding:
            case, findings = replace(case, segmentation=with_sides_exchanged(case.segmentation, structures)), [finding]
    if given.corrections.situs_inversus:
        findings.append(Finding("situs_inversus", ORGANS, "The organs are mirrored, as was declared.", NOTE))
    return replace(case, corrections=replace(case.corrections, flip=None, unit="mm", swap_sides=False)), findings


def _placed(case: Case) -> Case:
    """Where its header should have put it. A flip is about the origin, and a new spacing about the first voxel."""
    declared, old = case.corrections, case.segmentation
    matrix = affine(np.eye(3) * MM_PER_UNIT[declared.unit], np.zeros(3))
    if declared.voxel_size_mm:
        if not (old.grid and old.masks):
            raise InputError(f"{case.name} holds meshes, which have no voxels. Leave out --voxel-size.")
        stretch = np.diag([*(declared.voxel_size_mm[::-1] / old.grid.spacing / MM_PER_UNIT[declared.unit]), 1])
        matrix = matrix @ old.grid.index_to_ras @ stretch @ np.linalg.inv(old.grid.index_to_ras)
    if declared.flip:
        matrix[FLIPS.index(declared.flip)] *= -1
    if np.allclose(matrix, np.eye(4), atol=1e-6):
        return case

    def moved(grid: Grid) -> Grid:
        return Grid(grid.shape, matrix @ grid.index_to_ras)

    new = replace(
        old,
        masks={label: Volume(mask.voxels, moved(mask.grid)) for label, mask in old.masks.items()},
        grid=old.grid and moved(old.grid),
        meshes={label: mesh.transformed(matrix) for label, mesh in old.meshes.items()},
    )
    # The CT may share the labels' fault, or be right. Landmarks were placed on it.
    if case.ct and _agreement(case.ct, new) > _agreement(case.ct, old):
        return replace(case, segmentation=new)
    return replace(
        case,
        segmentation=new,
        ct=case.ct and Volume(case.ct.voxels, moved(case.ct.grid)),
        landmarks={name: transformed(point, matrix) for name, point in case.landmarks.items()},
    )


def _agreement(ct: Volume, segmentation: Segmentation) -> float:
    """The share of the labels that lies on CT numbers such as their structures have."""
    shares = [0.0]
    for region, labels in Regions(segmentation).labels.items():
        values = ct.at(np.concatenate([_probes(segmentation, label) for label in labels]), outside=-2000)
        low, high = (-1100, -400) if region.startswith(("lung", "trachea")) else (LEAST_HU.get(region, -200), np.inf)
        shares.append(float(np.mean((values > low) & (values < high))))
    return float(np.mean(shares))


def _probes(segmentation: Segmentation, label: str) -> Floats:
    """(n, 3) RAS points in a label, or on it."""
    if mask := segmentation.masks.get(label):
        index = np.unravel_index(evenly(np.flatnonzero(mask.voxels), PROBES), mask.voxels.shape)
        return transformed(np.transpose(index), mask.grid.index_to_ras)
    points = segmentation.meshes[label].points
    return points[evenly(np.arange(len(points)), PROBES)]
