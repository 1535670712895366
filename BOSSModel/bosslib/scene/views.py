"""Where the views look. This sets their nodes alone, so it needs no window."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
import slicer.util


def jump_to(point: Sequence[float]) -> None:
    """Centre the slices and the 3D views on a RAS point."""
    slicer.vtkMRMLSliceNode.JumpAllSlices(slicer.mrmlScene, *point, slicer.vtkMRMLSliceNode.CenteredJumpSlice)
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        camera.SetPosition(*(np.add(camera.GetPosition(), point) - camera.GetFocalPoint()))
        camera.SetFocalPoint(*point)
        camera.ResetClippingRange()


def show_on_slices(volume: Any) -> None:
    slicer.util.setSliceViewerLayers(background=volume)
