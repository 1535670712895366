"""A scan as the fit sees it: oriented points on its surfaces, and the template vertices that each may match."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy.spatial import cKDTree

from bosslib.geometry.arrays import Bools, Floats, Ints, length, unit
from bosslib.model.template import Template
from bosslib.parallel import thread_map
from bosslib.registration.landmarks import landmarks_on
from bosslib.surfaces.field_of_view import CUT_DEPTH_MM
from bosslib.surfaces.scan import Scan, Surface

POINTS_PER_VERTEX = 2.0
RAS = np.eye(3)
FEWEST_POINTS = 20
GROUP_VERTICES = 16000
REGION_GAP_MM = 1e4  # regions are set this far apart, so that one tree searches them all and never mixes them


@dataclass(frozen=True, eq=False)
class Cloud:
    """Oriented points, each in one region of the scan."""

    points: Floats  # (n, 3) RAS mm
    normals: Floats  # (n, 3)
    regions: Ints  # (n,), -1 for a model vertex that the scan has no surface for
    loose: Bools  # (n,) where one surface may go on although the other ends

    def __getitem__(self, rows: Ints | Bools) -> Cloud:
        """`take` is several times as fast as indexing."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Cloud(*(values.take(rows, axis=0) for values in vars(self).values()))

    def every(self, stride: int) -> Cloud:
        """Of a cloud that is sorted by region. Small regions are thinned less, so that each keeps a say."""
        sizes = np.bincount(self.regions)
        places = np.arange(len(self.regions)) - (np.cumsum(sizes) - sizes)[self.regions]
        return self[places % np.clip(sizes // FEWEST_POINTS, 1, stride)[self.regions] == 0]

    @staticmethod
    def joined(clouds: Sequence[Cloud]) -> Cloud:
        return Cloud(*map(np.concatenate, zip(*(vars(cloud).values() for cloud in clouds), strict=True)))

    def keys(self, facing_mm: float, frame: Floats = RAS) -> Floats:
        """(n, 6) coordinates in which near points lie close together, face the same way and share a region."""
        keys = np.empty((len(self.points), 6))
        np.matmul(self.points, frame, out=keys[:, :3])
        np.matmul(self.normals, facing_mm * frame, out=keys[:, 3:])
        keys[:, 0] += REGION_GAP_MM * self.regions
        return keys

    def tree(self, facing_mm: float, frame: Floats = RAS) -> cKDTree:
        return tree_of(self.keys(facing_mm, frame))


def tree_of(keys: Floats) -> cKDTree:
    return cKDTree(keys, leafsize=24, balanced_tree=False, compact_nodes=False)


class Targets:
    """Each structure belongs to at most one region of the scan: the most specific that covers it."""

    def __init__(self, template: Template, scan: Scan) -> None:
        self.template, self.scan, self.landmarks = template, scan, landmarks_on(template, scan.landmarks)
        # Searches are approximate. Made along the scan's own axes, they find the same however the scan is placed.
        left, _, right = np.linalg.svd(scan.view.ras_to_scan[:3, :3].T)
        self.frame = left @ right
        claimed: dict[str, str] = {}
        for name in sorted(scan.surfaces, key=lambda name: (len(scan.surfaces[name].covers), name)):
            claimed = dict.fromkeys(scan.surfaces[name].covers, name) | claimed
        self.names = sorted(set(claimed.values()))
        self.surfaces = [scan.surfaces[name] for name in self.names]
        self.region_of_structure = np.array(
            [self.names.index(claimed[n]) if n in claimed else -1 for n in template.names]
        )
        self.regions = self.region_of_structure[template.owners]  # (V,)

        matched = self.regions >= 0
        areas = np.bincount(self.regions[matched], template.mesh.point_areas[matched])
        self.spacings = np.sqrt(areas / np.bincount(self.regions[matched]))  # (R,) mm between the template's vertices
        # Organs differ from the model by far more than bones do, so a larger gap is still no outlier.
        self.leeway = np.where(np.bincount(self.regions[matched], template.layer("organ")[matched]) > 0, 2.5, 1.0)
        self.cut = np.array([surface.view.cuts(surface.mesh.points[surface.cut]).any() for surface in self.surfaces])
        self.shared = np.array([len(surface.covers) > 1 for surface in self.surfaces])
        clouds = thread_map(lambda i: _sampled(self.surfaces[i], self.spacings[i]), range(len(self.names)))
        regions = np.repeat(np.arange(len(clouds)), [len(cloud.points) for cloud in clouds])
        self.cloud = replace(Cloud.joined(clouds), regions=regions)

    @cached_property
    def whole(self) -> Bools:
        """(R,) the regions that the scan shows all of."""
        return np.array([not surface.partial and surface.cut.mean() < 0.02 for surface in self.surfaces])

    def groups(self) -> list[Targets]:
        """Each with some of the regions. No match crosses between regions, so groups can be fitted side by side."""
        numbers = np.cumsum(np.bincount(self.regions[self.regions >= 0])) // GROUP_VERTICES
        return [self._only(numbers == number) for number in np.unique(numbers)]

    def _only(self, chosen: Bools) -> Targets:
        group = copy(self)
        group.regions = np.where(chosen[self.regions], self.regions, -1)
        group.cloud = self.cloud[chosen[self.cloud.regions]]
        return group

    def model_cloud(self, vertices: Ints, points: Floats, normals: Floats) -> Cloud:
        """The template's (n,) vertices, placed at (n, 3) points."""
        return Cloud(points, normals, self.regions[vertices], self.template.often_unlabelled[vertices])

    def depths(self, points: Floats, regions: Ints) -> Floats:
        """(n,) mm by which (n, 3) points lie within their region's view; minus infinity if they have no region."""
        depths = np.full(len(points), -np.inf)
        for view in {surface.view for surface in self.surfaces}:
            own = np.flatnonzero(np.array([surface.view is view for surface in self.surfaces] + [False])[regions])
            depths[own] = view.depth(points.take(own, axis=0))
        return depths

    def in_view(self, model: Cloud) -> Bools:
        """(n,) the model points that the scan has a surface for, and would show."""
        return self.depths(model.points, model.regions) > CUT_DEPTH_MM


_SAMPLED: WeakKeyDictionary[Surface, dict[float, Cloud]] = WeakKeyDictionary()


def _sampled(surface: Surface, spacing_mm: float) -> Cloud:
    """Kept while the surface lives, since a review of the labels changes few of them."""
    known = _SAMPLED.setdefault(surface, {})
    if spacing_mm not in known:
        known[spacing_mm] = _spread_over(surface, spacing_mm)
    return known[spacing_mm]


def _spread_over(surface: Surface, spacing_mm: float) -> Cloud:
    """Evenly by area, leaving out the cut faces."""
    mesh, (first, second, third) = surface.mesh, surface.mesh.faces.T
    reach = np.cumsum(length(mesh.face_vectors))
    count = max(3 * FEWEST_POINTS, int(POINTS_PER_VERTEX * reach[-1] / spacing_mm**2))
    along, u, v = (np.arange(count)[:, None] * [0.6180340, 0.7548777, 0.5698403] % 1).T
    faces = np.searchsorted(reach, (np.arange(count) + along) * reach[-1] / count).clip(max=len(reach) - 1)
    faces, u, v = (
        x[~(surface.cut[first[faces]] & surface.cut[second[faces]] & surface.cut[third[faces]])] for x in (faces, u, v)
    )
    shares = np.column_stack([1 - np.sqrt(u), np.sqrt(u) * (1 - v), np.sqrt(u) * v])
    points, normals = (
        np.einsum("nk,nkd->nd", shares, values.take(mesh.faces[faces], axis=0))
        for values in (mesh.points, mesh.normals)
    )
    cloud = Cloud(points, unit(normals), np.zeros(len(points), int), np.full(len(points), surface.partial))
    return cloud[~surface.view.cuts(points)]
