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
    from bosslib.surfaces.corrections import Corrections


class BOSSEstimator(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "BOSS Estimator"
        parent.categories = ["BOSS"]
        parent.dependencies = ["BOSSModel", "BOSSRegistration"]
        parent.contributors = ["The BOSS contributors"]
        parent.helpText = (
            "Estimates the skin, bones and organs of a patient from sex, height and weight."
            "<p>The body follows the sliders. Choose a CT, with or without its segmentation, and press <b>Place on "
            "scan</b> to see it as contours on the slices and to compare it with the patient. <b>Move by hand</b> "
            "shifts and turns it. Colour it by <b>Uncertainty</b> to see how far off it may be."
        )
        parent.acknowledgementText = "After the BOSS model of Shetty et al. (2023). For research, not for clinical use."


class BOSSEstimatorWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from bosslib.panels.estimator import EstimatorPanel

        super().setup()
        self.logic = BOSSEstimatorLogic()
        self.panel = EstimatorPanel(self.logic)
        self.layout.addWidget(self.panel.widget)

    def enter(self) -> None:
        self.panel.enter()

    def cleanup(self) -> None:
        self.panel.close()


class BOSSEstimatorLogic(ScriptedLoadableModuleLogic):
    """Bad input raises `bosslib.errors.InputError`. docs/slicer.md has examples."""

    def estimate(
        self,
        segmentationNode: Any = None,
        ctNode: Any = None,
        *,
        sex: str | None = None,
        heightCm: float | None = None,
        weightKg: float | None = None,
        ageYears: float | None = None,
        waistCm: float | None = None,
        chestCm: float | None = None,
        hipCm: float | None = None,
        sagittalDiameterCm: float | None = None,
        method: str = "posterior",
        posture: str = "arms_down",
        inPlace: bool = False,
        corrections: Corrections | None = None,
        modelPath: Path | str | None = None,
        progress: Progress | None = None,
    ) -> Any:
        """The folder of a default patient, posed on the segmentation or the CT if one is given. `sex` is F or M.

        What is left unknown is taken from the CT's DICOM files. A later call for the same scan updates the folder.
        With `inPlace` that call keeps the body's pose and `positionNode`, and compares it there.
        """
        from bosslib.anatomy.patient import Patient
        from bosslib.scene.cases import Inputs
        from bosslib.scene.estimates import Wish, estimate_job

        patient = Patient(sex, heightCm, weightKg, ageYears, waistCm, chestCm, hipCm, sagittalDiameterCm)
        wish = Wish(patient, method, posture, Path(modelPath) if modelPath else None)
        return estimate_job(wish, Inputs(segmentationNode, ctNode, None, corrections), inPlace).run(progress)

    def positionNode(self, folder: Any) -> Any:
        """The linear transform node that moves a default patient."""
        from bosslib.scene.estimates import motion_of

        return motion_of(folder)

    def comparison(self, folder: Any) -> dict[str, dict[str, Any]]:
        """The table Comparison: by structure, then by the title of each column."""
        from bosslib.scene.estimate_content import COMPARISON_TABLE
        from bosslib.scene.tables import table_in

        columns, rows = table_in(folder, COMPARISON_TABLE)
        return {str(row[0]): dict(zip(columns[1:], row[1:], strict=True)) for row in rows}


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
        from bosslib.workflows.demo import PATIENT
        from BOSSRegistration import BOSSRegistrationLogic

        logic, nodes = BOSSEstimatorLogic(), BOSSRegistrationLogic().loadExample()
        folder = logic.estimate(*nodes, sex=PATIENT.sex, heightCm=PATIENT.height_cm, weightKg=PATIENT.weight_kg)
        for name in ("skin", "liver", "vertebrae_L2"):
            assert logic.comparison(folder)[name]["Distance (mm)"] < 15.0, name
        assert logic.comparison(folder)["liver"]["Dice"] > 0.5
