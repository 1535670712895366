"""Refusing a segmentation whose header gives the body an impossible size."""

from collections.abc import Collection, Mapping

import numpy as np

from bosslib.anatomy.structures import BONES
from bosslib.errors import InputError
from bosslib.geometry.arrays import Floats
from bosslib.geometry.moments import Moments
from bosslib.surfaces.label_blobs import Labels
from bosslib.surfaces.layout import play_mm, usual_blobs
from bosslib.surfaces.segmentation import Case

AXES = ("from left to right", "from front to back", "from head to foot")
METRES_MM, GIANT_MM = 0.7, 2000.0  # the spread of all the labels: a whole body's is 500
OF_BONES, OF_ORGANS, OF_ANY = (0.77, 1.35), (0.55, 1.6), (0.4, 2.5)
"""Adult sizes along an axis, as multiples of the usual. The first two hold where the spacing may be a placeholder."""
FLATTEST = 0.55  # a lone organ's size across the slices, if it has the usual size within them
BASELINE = 2.5  # times their play: two structures this far apart measure a length


def refuse_wrong_size(case: Case, moments: Mapping[str, Moments], cut: Collection[str], labels: Labels | None) -> None:
    """The labels are those of the moments."""
    grid = case.segmentation.grid if case.segmentation.masks else None
    spread = float(np.sqrt(np.trace(Moments.joined(list(moments.values())).covariance)))
    if spread < METRES_MM and not (grid and grid.spacing.max() > 0.05):
        raise InputError(
            f"{case.name} shows a body under 2 mm across: it is in metres, not millimetres. Give --unit m."
        )
    if spread > GIANT_MM:
        raise InputError(
            f"{case.name} shows a body over {spread / 1000:.0f} m across. Its coordinates are not in the unit that "
            f"was taken ({case.corrections.unit}). Correct --unit, or give the true spacing with --voxel-size I J K."
        )
    if not labels:
        return
    axes = (grid.index_to_ras[:3, :3] / grid.spacing).T if grid else np.eye(3)
    is_one = np.isclose(grid.spacing, 1, atol=1e-4) if grid else np.zeros(3, bool)
    may_be_placeholder = is_one & (case.corrections.voxel_size_mm is None)
    sizes, resized = np.array([_size_along(labels, axis) for axis in axes]), labels
    if len(labels.whole) < 3:
        across = int(np.abs(axes[:, 2]).argmax())
        is_flat = sizes[across] < FLATTEST and np.delete(sizes, across).min() > 0.8
        wrong = may_be_placeholder & (np.arange(3) == across) & is_flat
    else:
        has_bones = np.isin(labels.blobs.names, BONES)[labels.whole].sum() >= 3
        low, high = np.where(may_be_placeholder[:, None], OF_BONES if has_bones else OF_ORGANS, OF_ANY).T
        # A squashed body is matched by a tilted layout, which hides some of the fault until that is undone.
        for _ in range(2 if ((sizes < 1.2 * low) | (sizes > high / 1.2)).any() else 0):
            undo = axes.T @ np.diag(1 / sizes) @ np.linalg.inv(axes.T)
            resized = Labels.of({name: own.stretched(undo) for name, own in moments.items()}, cut) or resized
            sizes *= [_size_along(resized, axis) for axis in axes]
        wrong = ((sizes < low) | (sizes > high)) & resized.best.is_lifelike
    if wrong.any():
        raise InputError(_message(case, sizes[wrong], axes[wrong], bool(may_be_placeholder[wrong].all())))


def _size_along(labels: Labels, axis: Floats) -> float:
    """As a multiple of the usual, by both the structures' own spreads and their distances: the milder of the two."""
    reading, blobs, whole = labels.best, labels.blobs, labels.whole
    way = axis @ reading.turn
    spreads = np.sqrt((blobs.covariances @ axis @ axis).clip(0) / (usual_blobs(blobs.names).covariances @ way @ way))
    counted = whole | (abs(way[2]) < 0.5)  # a part still tells where its structure lies within the slices
    theirs, ours = (np.subtract.outer(x[counted], x[counted]) for x in (blobs.centres @ axis, reading.due @ way))
    play = play_mm(blobs.names)[counted]
    apart = ours > BASELINE * np.add.outer(play, play) / 2
    measures = [np.median(spreads[whole])] if whole.sum() >= min(3, len(whole)) else []
    measures += [np.median(theirs[apart] / ours[apart])] if apart.sum() >= 3 else []
    return max(float(min(measures, key=lambda size: abs(size - 1), default=1.0)), 1e-6)


def _message(case: Case, sizes: Floats, axes: Floats, is_placeholder: bool) -> str:
    ways = " and ".join(f"{s:.0%} {AXES[np.abs(axis).argmax()]}" for s, axis in zip(sizes, axes, strict=True))
    evidence = f"{case.name} shows no adult body: of the usual size, it has {ways}."
    if len(sizes) == 3 and ((sizes > 0.07) & (sizes < 0.14)).all() and not is_placeholder:
        return f"{evidence} It is in centimetres, not millimetres. Give --unit cm."
    if not (case.segmentation.grid and case.segmentation.masks):
        return (
            f"{evidence} The meshes have the wrong scale. Correct --unit, or make them again with the scan's spacing."
        )
    stated = " x ".join(f"{size:.3g}" for size in case.segmentation.grid.spacing[::-1])
    return (
        f"{evidence} Its spacing of {stated} mm is {'a placeholder' if is_placeholder else 'wrong'}. "
        "Give the true one, which the CT's header has, with --voxel-size I J K."
    )
