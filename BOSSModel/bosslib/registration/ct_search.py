"""Which part of the body an unlabelled CT shows, and which way round: a search over blurred bone, lung and flesh.

People are nearly symmetric, so the scan's mirror plane gives its roll. That leaves four ways to lie, and the level,
depth and size to try. One matrix product compares every slice of the scan with every slice of the model.
"""

from collections.abc import Mapping
from itertools import product

import numpy as np
from scipy import ndimage

from bosslib.geometry.arrays import Floats, unit
from bosslib.geometry.mesh import joined
from bosslib.geometry.runs import filled
from bosslib.geometry.transforms import affine, transformed
from bosslib.geometry.volume import Grid, Volume
from bosslib.model.template import Template

CELL_MM, BLUR_MM = 10.0, 9.0
HALF_WIDTH, HALF_DEPTH, MOST_SHIFT = 21, 17, 8  # cells
SIZES = (0.88, 0.94, 1.0, 1.07)
ROLLS = np.radians(np.arange(0, 180, 6))
LUNG_WEIGHT, FLESH_WEIGHT = 2.0, 0.4  # of their mismatch, against the correlation of the bones
LYING_OTHERWISE = 0.03  # a patient who does not lie as the header says has to correlate this much better


def search(template: Template, vertices: Floats, masks: Mapping[str, Volume]) -> tuple[Floats, Floats]:
    """The (3, 3) rotation and (3,) offset that lay a supine body's (V, 3) vertices over a scan.

    The masks are `skin`, `bone` and `lung`, whole and on one axial grid.
    """
    scan, atlas = _Blurred(masks), _atlas(template, vertices)
    frame, centre = scan.mirror_plane()
    best = -np.inf, np.eye(3), np.zeros(3)
    for size in SIZES:
        stack = scan.sampled(frame, centre, size, HALF_DEPTH + MOST_SHIFT)
        for upwards, forwards in product((1, -1), repeat=2):
            signs = np.array([upwards * forwards, forwards, upwards])
            turned = stack[:, :: signs[2], :: signs[1], :: signs[0]]
            rotation = frame * signs
            handicap = LYING_OTHERWISE * (np.trace(rotation) < 2)
            for shift in range(0, 2 * MOST_SHIFT + 1, 2):
                scores = _scores(turned[:, :, shift : shift + 2 * HALF_DEPTH + 1], atlas.voxels) - handicap
                if scores.max() > best[0]:
                    # The middle of the window, in the model and in the scan.
                    level = scores.argmax() - (stack.shape[1] - 1) / 2
                    ours = transformed(np.array([level, HALF_DEPTH, HALF_WIDTH]), atlas.grid.index_to_ras)
                    theirs = centre + rotation[:, 1] * (shift - MOST_SHIFT) * CELL_MM * size
                    best = scores.max(), rotation, theirs - rotation @ ours
    return best[1:]


class _Blurred:
    """Bone, lung, flesh and the field of view, which can be sampled in any frame."""

    def __init__(self, masks: Mapping[str, Volume]) -> None:
        grid = masks["skin"].grid
        steps = np.maximum(1, (0.7 * CELL_MM / grid.spacing).astype(int))
        every = [slice(None, None, step) for step in steps]
        self.channels = []
        for name in ("bone", "lung", "skin"):
            shares = Volume(ndimage.uniform_filter(masks[name].voxels.astype(np.float32), steps | 1), grid).part(every)
            self.channels.append(ndimage.gaussian_filter(shares.voxels, BLUR_MM / shares.grid.spacing).clip(0))
        self.grid, self.channels[0] = shares.grid, np.sqrt(self.channels[0])
        self.channels.append(np.ones_like(shares.voxels))

    def sampled(self, frame: Floats, centre: Floats, size: float, half_depth: int) -> Floats:
        """(4, z, y, x) around a (3,) RAS centre, along a (3, 3) frame's columns."""
        half_length = int((self.grid.shape[0] - 1) * self.grid.spacing[0] / 2 / (CELL_MM * size))
        halves, linear = np.array([half_length, half_depth, HALF_WIDTH]), frame[:, ::-1] * CELL_MM * size
        to_index = np.linalg.solve(self.grid.index_to_ras, affine(linear, centre - linear @ halves))
        shape = tuple(2 * halves + 1)
        return np.array([ndimage.affine_transform(c, to_index, output_shape=shape, order=1) for c in self.channels])

    def mirror_plane(self) -> tuple[Floats, Floats]:
        """A right-handed (3, 3) frame, with x across the plane and z along the table, and a (3,) point on it."""
        along, sideways = unit(self.grid.index_to_ras[:3, 0]), self.grid.index_to_ras[:3, 1]
        first = unit(np.cross(along, sideways))
        middle = [(self.grid.shape[0] - 1) / 2, *ndimage.center_of_mass(self.channels[2].sum(axis=0))]
        centre, best = transformed(np.array(middle), self.grid.index_to_ras), (-np.inf, 0.0, 0.0)
        upright = np.column_stack([first, np.cross(along, first), along])
        bone, _, flesh, _ = self.sampled(upright, centre, 1.0, HALF_WIDTH)
        detail = bone - ndimage.uniform_filter(bone, (1, 7, 7)) + 0.1 * flesh
        detail = detail[:: max(1, len(detail) // 24)]
        for roll in ROLLS:
            turned = ndimage.rotate(detail, np.degrees(roll), (1, 2), reshape=False, order=1)
            # A row convolved with itself peaks at twice the place of its mirror.
            matches = np.fft.irfft(np.square(np.fft.rfft(turned, 4 * HALF_WIDTH + 2)).sum(axis=(0, 1)))
            best = max(best, (matches.max() / np.square(turned).sum(), roll, matches.argmax() / 2 - HALF_WIDTH))
        _, roll, offset = best
        across = upright @ [np.cos(roll), np.sin(roll), 0]
        return np.column_stack([across, np.cross(along, across), along]), centre + across * offset * CELL_MM


def _atlas(template: Template, vertices: Floats) -> Volume:
    """(3, z, y, x) bone, lung and flesh. The arms are left out, since they may be anywhere."""
    trunk = template.skin_weights @ template.skeleton.below("humerus_left", "humerus_right") < 0.5
    low, high = vertices[trunk].min(axis=0), vertices[trunk].max(axis=0)
    corner = np.array(
        [-HALF_WIDTH * CELL_MM, vertices[template.span("liver"), 1].mean() - HALF_DEPTH * CELL_MM, low[2]]
    )
    shape = int((high[2] - low[2]) / CELL_MM) + 2, 2 * HALF_DEPTH + 1, 2 * HALF_WIDTH + 1
    grid = Grid.from_ijk(shape, affine(np.eye(3) * CELL_MM, corner))

    # What passes a threshold is mostly the cortex, so bone counts by its surface.
    bone = trunk & template.layer("bone") & ~template.within("costal_cartilages")
    edges = [np.arange(count + 1) - 0.5 for count in shape]
    cortex = np.histogramdd(grid.index(vertices[bone]), edges, weights=template.mesh.point_areas[bone])[0]
    lungs = filled(joined([template.part(vertices, f"lung_{side}") for side in ("left", "right")]), grid).voxels
    channels = np.array([cortex, lungs, filled(template.part(vertices, "skin"), grid).voxels], np.float32)
    channels = ndimage.gaussian_filter(channels, BLUR_MM / CELL_MM, axes=(1, 2, 3))
    channels[0] = np.sqrt(channels[0])
    return Volume(channels, grid)


def _scores(scan: Floats, atlas: Floats) -> Floats:
    """(z + n - 1,) for each level of the last of the scan's n slices: (4, n, y, x) against (3, z, y, x)."""
    count, (*theirs, view) = scan.shape[1], scan.reshape(4, scan.shape[1], -1)
    view, ours = view[count // 2], atlas.reshape(3, atlas.shape[1], -1)
    levels = (np.arange(ours.shape[1]) + np.arange(count)[::-1, None]).ravel()

    def products(channel: int) -> Floats:
        return np.bincount(levels, (theirs[channel] @ ours[channel].T).ravel()).astype(float)

    def sums(values: Floats) -> Floats:
        return np.convolve(values @ view, np.ones(count))

    def mismatch(channel: int) -> Floats:
        return (np.square(theirs[channel]).sum() - 2 * products(channel) + sums(ours[channel] ** 2)) / theirs[2].sum()

    cells, our_sums, their_sum = count * view.sum() + 1e-6, sums(ours[0]), theirs[0].sum()
    spreads = (sums(ours[0] ** 2) - our_sums**2 / cells) * (np.square(theirs[0]).sum() - their_sum**2 / cells)
    correlation = (products(0) - our_sums * their_sum / cells) / np.sqrt(np.maximum(spreads, 1e-6))
    return np.nan_to_num(correlation - LUNG_WEIGHT * mismatch(1) - FLESH_WEIGHT * mismatch(2), nan=-np.inf)
