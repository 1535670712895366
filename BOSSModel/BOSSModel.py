"""BOSS Model: the shape space, and the studies that it learns from.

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
    from collections.abc import Sequence

    from bosslib.progress import Progress
    from bosslib.workflows.add import AddResult


class BOSSModel(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "BOSS Model"
        parent.categories = ["BOSS"]
        parent.dependencies = []
        parent.contributors = ["The BOSS contributors"]
        parent.helpText = (
            "Adds registered bodies to a study, which is a folder of cases with the shape model learned from them. "
            "BOSS Registration and BOSS Estimator can then use that model."
        )
        parent.acknowledgementText = "After the BOSS model of Shetty et al. (2023). For research, not for clinical use."


class BOSSModelWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from bosslib.panels.model import ModelPanel

        super().setup()
        self.logic = BOSSModelLogic()
        self.panel = ModelPanel(self.logic)
        self.layout.addWidget(self.panel.widget)


class BOSSModelLogic(ScriptedLoadableModuleLogic):
    """Bad input raises `bosslib.errors.InputError`."""

    def addToStudy(
        self,
        folders: Sequence[Any],
        studyPath: Path | str,
        *,
        modelPath: Path | str | None = None,
        progress: Progress | None = None,
    ) -> AddResult:
        """Add results of `BOSSRegistrationLogic.register` to a study. A new study starts from `modelPath`."""
        from bosslib.progress import silent
        from bosslib.scene.stored_bodies import body_files
        from bosslib.workflows.add import AddOptions, add

        with body_files(folders) as results:
            return add(AddOptions(results, Path(studyPath), Path(modelPath) if modelPath else None), progress or silent)

    def showAverageBody(self, modelPath: Path | str | None = None, *, progress: Progress | None = None) -> Any:
        """The folder of the models of a shape space's average body, lying supine. A later call updates it."""
        from bosslib.anatomy.patient import Patient
        from bosslib.progress import silent
        from bosslib.scene.folders import Kind
        from bosslib.scene.models import show_body
        from bosslib.workflows.estimate import EstimateOptions, estimate

        result = estimate(EstimateOptions(Patient(), model=Path(modelPath) if modelPath else None), progress or silent)
        return show_body(result.template, result.body, Kind.AVERAGE)


class BOSSModelTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_a_synthetic_case_changes_the_average_body(self) -> None:
        from tempfile import TemporaryDirectory

        from bosslib.scene.loading import load_synthetic_scan
        from bosslib.scene.models import models_in
        from BOSSRegistration import BOSSRegistrationLogic

        logic = BOSSModelLogic()
        liver = models_in(logic.showAverageBody())["liver"]
        before = slicer.util.arrayFromModelPoints(liver).copy()
        segmentationNode, _ = load_synthetic_scan()
        with TemporaryDirectory() as study:
            result = logic.addToStudy([BOSSRegistrationLogic().register(segmentationNode)], study)
            logic.showAverageBody(result.model_path)
        assert result.added == ("Synthetic_labels",)
        shiftMm = abs(slicer.util.arrayFromModelPoints(liver) - before).max()
        assert 0.001 < shiftMm < 50, f"the liver moved {shiftMm} mm"
