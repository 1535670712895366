"""The jobs of BOSS Estimator, its live body, and the transform that moves it by hand."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import slicer.util

from bosslib.anatomy.patient import Patient
from bosslib.errors import InputError
from bosslib.estimation.default_patient import Estimate, estimated
from bosslib.estimation.methods import DEFAULT_METHOD
from bosslib.files.scene_content import TABLE_ROLE, Content, Kind
from bosslib.geometry.arrays import Floats
from bosslib.model.body import Body
from bosslib.model.skeleton import Pose
from bosslib.progress import Progress, silent
from bosslib.scene import tasks
from bosslib.scene.cases import Inputs
from bosslib.scene.estimate_content import COMPARISON_TABLE
from bosslib.scene.folders import add_member, find_folder, titled
from bosslib.scene.jobs import Job
from bosslib.scene.live import model_at
from bosslib.scene.models import models_in
from bosslib.scene.results import MOTION_ROLE, show, stored_body
from bosslib.scene.views import show_on_slices
from bosslib.surfaces.corrections import Corrections
from bosslib.workflows.estimate import EstimateOptions


@dataclass(frozen=True)
class Wish:
    """The default patient that is asked for."""

    patient: Patient
    method: str = DEFAULT_METHOD
    posture: str = "arms_down"  # unless it lies on a scan
    model: Path | None = None

    def shape(self) -> Estimate:
        return estimated(model_at(self.model), self.patient, self.method)


def rough_vertices(shape: Estimate, pose: Pose) -> Floats:
    """(V, 3) for a slider on its way: those of its body, before the skin is kept clear of the bones."""
    template = shape.model.template
    return template.posed(template.shaped(shape.coefficients + shape.model.space.correction(pose.rotations)), pose)


def estimate_job(wish: Wish, inputs: Inputs, in_place: bool = False, progress: Progress = silent) -> Job:
    """On the scan, if the inputs have one. `in_place` keeps its default patient where it is, and only compares."""
    owner = inputs.owner
    if owner and not inputs.source and inputs.corrections not in (None, Corrections()):
        raise InputError("A scan is corrected by its segmentation. Choose that too, or leave the corrections out.")
    snapshot = inputs.snapshot(progress, bare_ct=True) if owner else None
    placed = stored_body(find_folder(Kind.ESTIMATED, owner)) if in_place else None
    options = EstimateOptions(wish.patient, model=wish.model, method=wish.method, posture=wish.posture)

    def finish(content: Content) -> Any:
        folder = show(content, owner)
        if not in_place:
            undo_motion(folder)
        if inputs.ct and not in_place and not content.ct:
            show_on_slices(inputs.ct)
        return folder

    return Job(partial(tasks.estimate, options, snapshot, placed), finish)


def body_in(folder: Any, model: Path | None) -> Body:
    """As it was before the user moved it."""
    return stored_body(folder, moved=False).read(model_at(model).template)


def motion_of(folder: Any) -> Any:
    """The vtkMRMLLinearTransformNode above the folder's models. It is made when it is first asked for."""
    if not (motion := folder.GetNodeReference(MOTION_ROLE)):
        motion = add_member(folder, MOTION_ROLE, "vtkMRMLLinearTransformNode", f"Position ({folder.GetName()})")
        motion.CreateDefaultDisplayNodes()
        motion.GetDisplayNode().SetEditorScalingEnabled(False)
        for model in (models := models_in(folder)).values():
            model.SetAndObserveTransformNodeID(motion.GetID())
        if "vertebrae_L1" in models:
            motion.SetCenterOfTransformation(models["vertebrae_L1"].GetPolyData().GetCenter())
    return motion


def undo_motion(folder: Any) -> None:
    if motion := folder.GetNodeReference(MOTION_ROLE):
        slicer.util.updateTransformMatrixFromArray(motion, np.eye(4))


def drop_comparison(folder: Any) -> None:
    if node := titled(folder, TABLE_ROLE).get(COMPARISON_TABLE):
        slicer.mrmlScene.RemoveNode(node)
