"""BOSS Estimator: a default patient from sex, height and weight, laid over a CT.

Slicer imports this file at every start, so bosslib is imported only where it is used.
"""

from __future__ import annotations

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


class BOSSEstimator(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "BOSS Estimator"
        parent.categories = ["BOSS"]
        parent.dependencies = ["BOSSModel", "Segmentations"]
        parent.contributors = ["The BOSS contributors"]
        parent.helpText = (
            "Estimates the skin, bones and organs of a patient from sex, height and weight. Given a segmentation, "
            "it poses that body on the scan, and shows it as contours on the slices."
        )
        parent.acknowledgementText = "After the BOSS model of Shetty et al. (2023). For research, not for clinical use."


class BOSSEstimatorWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from bosslib.panels.estimator import EstimatorPanel

        super().setup()
        self.logic = BOSSEstimatorLogic()
        self.panel = EstimatorPanel(self.logic)
        self.layout.addWidget(self.panel.widget)


class BOSSEstimatorLogic(ScriptedLoadableModuleLogic):
    def estimate(
        self,
        segmentationNode: Any = None,
        ctNode: Any = None,
        *,
        sex: str | None = None,
        heightCm: float | None = None,
        weightKg: float | None = None,
        modelPath: Path | str | None = None,
        progress: Progress | None = None,
    ) -> Any:
        """The folder of a default patient's models, posed on the segmentation if one is given. `sex` is F or M.

        A later call for the same segmentation node updates it. Bad input raises `bosslib.errors.InputError`.
        """
        from bosslib.anatomy.patient import Patient
        from bosslib.errors import InputError
        from bosslib.progress import silent
        from bosslib.scene.cases import case_from_nodes
        from bosslib.scene.folders import Kind
        from bosslib.scene.models import show_body
        from bosslib.workflows.estimate import EstimateOptions, estimate

        if ctNode and not segmentationNode:
            raise InputError(f"The body is placed by a segmentation of {ctNode.GetName()}. Choose one, or no CT.")
        options = EstimateOptions(
            Patient(sex, heightCm, weightKg),
            on=case_from_nodes(segmentationNode, ctNode) if segmentationNode else None,
            model=Path(modelPath) if modelPath else None,
        )
        result = estimate(options, progress or silent)
        return show_body(result.template, result.body, Kind.PLACED if options.on else Kind.UNPLACED, segmentationNode)


class BOSSEstimatorTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_the_body_has_the_height_asked_for(self) -> None:
        from bosslib.scene.models import models_in

        for heightCm in (160, 185):
            folder = BOSSEstimatorLogic().estimate(sex="M", heightCm=heightCm, weightKg=75)
            bottom, top = models_in(folder)["skin"].GetPolyData().GetBounds()[4:]
            assert abs((top - bottom) / 10 - heightCm) < 10  # the toes point away when lying

    def test_the_body_lies_on_a_synthetic_scan(self) -> None:
        from bosslib.scene.loading import load_synthetic_scan
        from bosslib.scene.summaries import errors_mm
        from bosslib.workflows.demo import PATIENT

        folder = BOSSEstimatorLogic().estimate(
            *load_synthetic_scan(), sex=PATIENT.sex, heightCm=PATIENT.height_cm, weightKg=PATIENT.weight_kg
        )
        for name in ("skin", "liver", "vertebrae_L2"):
            assert errors_mm(folder)[name] < 15.0, name
