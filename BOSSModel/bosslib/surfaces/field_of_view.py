"""The part of space that a scan shows. A surface that leaves it is cut there."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from bosslib.geometry.arrays import Bools, Floats, length
from bosslib.geometry.transforms import transformed
from bosslib.geometry.volume import Grid

CUT_DEPTH_MM = 0.3


@dataclass(frozen=True, eq=False)
class FieldOfView:
    """What lies behind some planes, and perhaps within a cylinder along the scan."""

    ras_to_scan: Floats  # (4, 4), to mm along the scan, up its slices and across them
    planes: Floats = field(default_factory=lambda: np.empty((0, 4)))  # (n, 4): `plane @ [*point, 1]` is depth in mm
    circle: tuple[float, float, float] | None = None  # centre within the slices, and radius, in mm

    @classmethod
    def without_grid(cls) -> FieldOfView:
        return cls(np.eye(4)[[2, 1, 0, 3]])

    @classmethod
    def of_grid(cls, grid: Grid) -> FieldOfView:
        """From the first voxel centre to the last of an axial grid."""
        ras_to_scan = np.diag([*grid.spacing, 1]) @ np.linalg.inv(grid.index_to_ras)
        far_sides = np.outer((np.array(grid.shape) - 1) * grid.spacing, [0, 0, 0, 1]) - ras_to_scan[:3]
        return cls(ras_to_scan, np.concatenate([ras_to_scan[:3], far_sides]))

    @property
    def has_grid(self) -> bool:
        return len(self.planes) >= 6

    def behind(self, planes: Floats) -> FieldOfView:
        return replace(self, planes=np.concatenate([self.planes, planes]))

    def depth(self, points: Floats) -> Floats:
        """(n,) mm by which (n, 3) RAS points lie within; negative outside."""
        depth = (self.planes[:, :3] @ points.T + self.planes[:, 3:]).min(axis=0, initial=np.inf)
        if self.circle:
            from_axis = length(transformed(points, self.ras_to_scan)[:, 1:] - self.circle[:2])
            depth = np.minimum(depth, self.circle[2] - from_axis)
        return depth

    def cuts(self, points: Floats) -> Bools:
        """(n,) which points of a surface lie on a cut face, or on its edge."""
        return self.depth(points) < CUT_DEPTH_MM
