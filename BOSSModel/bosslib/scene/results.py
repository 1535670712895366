"""Putting results in the scene, and taking bodies back out of it."""

from collections import Counter
from contextlib import nullcontext
from math import isfinite
from statistics import fmean
from typing import Any

import numpy as np
import slicer.util

from bosslib.anatomy.labels import REGIONS
from bosslib.anatomy.structures import STRUCTURES
from bosslib.errors import InputError
from bosslib.files.scene_content import (
    BODY_ROLE,
    ERROR_COLUMN,
    KIND_ATTRIBUTE,
    STATUS_ATTRIBUTE,
    STRUCTURES_TABLE,
    TABLE_ROLE,
    Content,
    Kind,
)
from bosslib.geometry.arrays import Floats
from bosslib.geometry.transforms import nearest_rotations
from bosslib.scene.cases import CT_CLASS, SEGMENTATION_CLASS
from bosslib.scene.colouring import ANATOMY, colour_by, colouring_of, colourings_for, update_legend
from bosslib.scene.folders import (
    SOURCELESS,
    add_member,
    batch,
    find_folder,
    folder_for,
    result_folders,
    source_of,
    titled,
    titled_member,
)
from bosslib.scene.models import models_in, put_models
from bosslib.scene.scans import fill_ct, fill_with_layers, fill_with_surfaces
from bosslib.scene.tables import column_of, put_table, table_in
from bosslib.scene.tasks import StoredBody, Voxels
from bosslib.scene.views import show_on_slices

VOXELS_ROLE, MOTION_ROLE = "BOSS.Voxels", "BOSS.Motion"
SEGMENTATION = "Segmentation"


def show(content: Content, source: Any = None) -> Any:
    """The result's folder, made or updated, and shown in place of the others."""
    follows_sliders = content.kind in SOURCELESS and find_folder(content.kind, source)  # it adds hardly any node
    with nullcontext() if follows_sliders else batch():
        folder = folder_for(content.kind, source)
        put_models(folder, content.kind, content.parts)
        _put_data(folder, content)
        bring_forward(folder)
    motion = folder.GetNodeReference(MOTION_ROLE)
    for model in models_in(folder).values():
        model.SetAndObserveTransformNodeID(motion.GetID() if motion else None)
    colour_by(folder, colouring_of(folder) if colouring_of(folder) in colourings_for(folder) else ANATOMY)
    if content.ct:
        show_voxels(folder, Voxels({}, {"Corrected CT": content.ct}, ""))
    return folder


def _put_data(folder: Any, content: Content) -> None:
    outdated = [node for title, node in titled(folder, TABLE_ROLE).items() if title not in content.tables]
    outdated += [node for title, node in titled(folder, VOXELS_ROLE).items() if title != SEGMENTATION]
    for node in outdated:
        slicer.mrmlScene.RemoveNode(node)
    for title, table in content.tables.items():
        put_table(folder, title, table)
    if content.body:
        text = folder.GetNodeReference(BODY_ROLE) or add_member(folder, BODY_ROLE, "vtkMRMLTextNode", "BOSS body data")
        text.SetText(content.body)
    if content.kind not in SOURCELESS:
        models = models_in(folder)
        surfaces = {name: models[name].GetPolyData() for name, part in content.parts.items() if part.status != "absent"}
        fill_with_surfaces(_segmentation_node(folder, SEGMENTATION), surfaces, like=source_of(folder))


def bring_forward(folder: Any) -> None:
    """Bodies that lie in one place hide each other, so one is shown at a time. The Data module can show more."""
    if changing := [each for each in result_folders() if bool(each.GetVisibility()) != (each is folder)]:
        with batch():
            for each in changing:
                each.SetVisibility(each is folder)
        for each in changing:
            update_legend(each)


def show_voxels(folder: Any, voxels: Voxels) -> dict[str, Any]:
    """The segmentation and volume nodes, by title."""
    if not slicer.mrmlScene.IsNodePresent(folder):
        raise InputError(f"{folder.GetName()} was deleted meanwhile. Make it again.")
    nodes = {}
    with batch():
        for title, layer in voxels.segmentations.items():
            nodes[title] = _segmentation_node(folder, title)
            fill_with_layers(nodes[title], [layer])
    for title, ct in voxels.cts.items():
        nodes[title] = titled_member(folder, VOXELS_ROLE, CT_CLASS, title)
        fill_ct(nodes[title], ct)
    if voxels.cts:
        show_on_slices(nodes[next(iter(voxels.cts))])
    else:
        nodes[next(iter(voxels.segmentations))].SetDisplayVisibility(True)
    return nodes


def segmentation_in(folder: Any) -> Any:
    """Of surface models or a registered body: the same surfaces as a vtkMRMLSegmentationNode."""
    return titled(folder, VOXELS_ROLE).get(SEGMENTATION)


def stored_body(folder: Any, kind: Kind | None = None, moved: bool = True) -> StoredBody:
    """The body as it was made, whatever has become of its models since. A kind may be required."""
    if folder is None:
        raise InputError(f"There is no {kind or 'body'} yet. Make one first.")
    text, motion = folder.GetNodeReference(BODY_ROLE), folder.GetNodeReference(MOTION_ROLE)
    if text is None or kind not in (None, folder.GetAttribute(KIND_ATTRIBUTE)):
        raise InputError(
            f"'{folder.GetName()}' holds no {kind or 'body'}. Register a segmentation, and use that result."
        )
    matrix = _rigid_matrix(motion) if motion and moved else np.eye(4)
    return StoredBody((source_of(folder) or folder).GetName(), text.GetText(), matrix)


def errors_mm(folder: Any) -> dict[str, float]:
    """The mean distance to the scan of each structure that it shows."""
    errors = column_of(table_in(folder, STRUCTURES_TABLE), ERROR_COLUMN)
    return {name: error for name, error in errors.items() if isfinite(error)}


def summary(folder: Any) -> str:
    statuses = Counter(model.GetAttribute(STATUS_ATTRIBUTE) for model in models_in(folder).values())
    counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    return f"Structures: {counts}. {distances(errors_mm(folder))}".strip()


def distances(errors: dict[str, float]) -> str:
    by_layer: dict[str, list[float]] = {}
    for name, error in errors.items():
        if isfinite(error) and name in REGIONS:
            by_layer.setdefault(STRUCTURES[REGIONS[name][0]].layer, []).append(error)
    means = ", ".join(f"{layer} {fmean(own):.1f} mm" for layer, own in sorted(by_layer.items()))
    return means and f"Mean distance to the scan: {means}."


def _rigid_matrix(motion: Any) -> Floats:
    matrix = slicer.util.arrayFromTransformMatrix(motion, toWorld=True) if motion.IsTransformToWorldLinear() else None
    if matrix is None or not np.allclose(matrix[:3, :3], nearest_rotations(matrix[:3, :3]), atol=1e-3):
        raise InputError(f"{motion.GetName()} does more than shift and turn the body. Undo the move.")
    return matrix


def _segmentation_node(folder: Any, title: str) -> Any:
    """A new one is hidden, since the models show the same."""
    node = titled_member(folder, VOXELS_ROLE, SEGMENTATION_CLASS, title)
    if not node.GetDisplayNode():
        node.CreateDefaultDisplayNodes()
        node.SetDisplayVisibility(False)
    return node
