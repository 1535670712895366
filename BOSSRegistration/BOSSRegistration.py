"""BOSS Registration: from a segmentation to surface models and a registered body.

Slicer imports this file at every start, so bosslib is imported only where it is used.
"""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

if TYPE_CHECKING:
    from bosslib.progress import Progress


class BOSSRegistration(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "BOSS Registration"
        parent.categories = ["BOSS"]
        parent.dependencies = ["BOSSModel", "Segmentations"]
        parent.contributors = ["The BOSS contributors"]
        parent.helpText = (
            "Makes surface models from a CT segmentation, and fits an articulated model of skin, bones and organs "
            "to it. Choose a segmentation and press Register. The results are folders in the Data module."
        )
        parent.acknowledgementText = "After the BOSS model of Shetty et al. (2023). For research, not for clinical use."


class BOSSRegistrationWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from bosslib.panels.registration import RegistrationPanel

        super().setup()
        self.logic = BOSSRegistrationLogic()
        self.panel = RegistrationPanel(self.logic)
        self.layout.addWidget(self.panel.widget)


class BOSSRegistrationLogic(ScriptedLoadableModuleLogic):
    """Each method returns a folder of models, which a later call for the same segmentation node updates.

    `bosslib.scene.models.models_in(folder)` gives the model nodes. Bad input raises `bosslib.errors.InputError`.
    """

    def createSurfaces(self, segmentationNode: Any, ctNode: Any = None, *, progress: Progress | None = None) -> Any:
        """A surface model of each structure, and of the skin if the CT is given."""
        from bosslib.progress import silent
        from bosslib.scene.cases import case_from_nodes
        from bosslib.scene.models import show_surfaces
        from bosslib.workflows.surfaces import SurfacesOptions, make_surfaces

        result = make_surfaces(SurfacesOptions(case_from_nodes(segmentationNode, ctNode)), progress or silent)
        return show_surfaces(result.scan, segmentationNode)

    def register(
        self,
        segmentationNode: Any,
        ctNode: Any = None,
        *,
        landmarksNode: Any = None,
        sex: str | None = None,
        heightCm: float | None = None,
        weightKg: float | None = None,
        modelPath: Path | str | None = None,
        progress: Progress | None = None,
    ) -> Any:
        """The whole body, fitted to the segmentation. `sex` is F or M, and the landmarks are a point list."""
        from bosslib.anatomy.patient import Patient
        from bosslib.progress import silent
        from bosslib.scene.cases import case_from_nodes
        from bosslib.scene.folders import Kind
        from bosslib.scene.models import show_body
        from bosslib.scene.stored_bodies import store_body
        from bosslib.workflows.register import RegisterOptions, register

        options = RegisterOptions(
            case_from_nodes(segmentationNode, ctNode, landmarksNode),
            patient=Patient(sex, heightCm, weightKg),
            model=Path(modelPath) if modelPath else None,
        )
        result = register(options, progress or silent)
        folder = show_body(result.template, result.body, Kind.REGISTERED, segmentationNode)
        store_body(folder, result.body)
        return folder


class BOSSRegistrationTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_the_body_fits_a_synthetic_scan(self) -> None:
        from bosslib.scene.loading import load_synthetic_scan
        from bosslib.scene.models import models_in
        from bosslib.scene.summaries import errors_mm

        nodes, logic = load_synthetic_scan(), BOSSRegistrationLogic()
        surfaces, body = logic.createSurfaces(*nodes), logic.register(*nodes)
        for name in ("liver", "vertebrae_L2", "hip_left"):
            assert errors_mm(body)[name] < 1.5, name
            given, fitted = (models_in(folder)[name].GetPolyData().GetCenter() for folder in (surfaces, body))
            assert math.dist(given, fitted) < 5.0, name
        assert models_in(body)["foot_left"].GetAttribute("BOSS.Status") == "inferred"
