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
    from bosslib.checks.results import CaseCheck
    from bosslib.progress import Progress
    from bosslib.surfaces.corrections import Corrections
    from bosslib.workflows.check import CheckResult


class BOSSRegistration(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "BOSS Registration"
        parent.categories = ["BOSS"]
        parent.dependencies = ["BOSSModel", "Segmentations"]
        parent.contributors = ["The BOSS contributors"]
        parent.helpText = (
            "Fits an articulated model of skin, bones and organs to a CT segmentation, such as TotalSegmentator's. "
            "<p>Choose the segmentation and press <b>Register</b>. <b>Structures</b> shows what each segment is taken "
            "for, and corrects it. The result is a folder in the Data module. Click a finding to see it in the views."
            "<p>The other sections check the segmentation, extend the scan to the whole body, export dose phantoms "
            "and draw virtual cohorts."
        )
        parent.acknowledgementText = "After the BOSS model of Shetty et al. (2023). For research, not for clinical use."
        slicer.app.startupCompleted.connect(self.registerSampleData)

    def registerSampleData(self) -> None:
        import SampleData

        def load(_source: Any) -> None:
            from bosslib.panels.example import load_example

            load_example()

        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            "BOSS",
            "BOSSSyntheticTorso",
            uris=[],
            fileNames=[],
            customDownloader=load,
            thumbnailFileName=self.resourcePath("Icons/BOSSSyntheticTorso.png"),
        )


class BOSSRegistrationWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from bosslib.panels.registration import RegistrationPanel

        super().setup()
        self.logic = BOSSRegistrationLogic()
        self.panel = RegistrationPanel(self.logic)
        self.layout.addWidget(self.panel.widget)

    def enter(self) -> None:
        self.panel.enter()

    def cleanup(self) -> None:
        self.panel.close()


class BOSSRegistrationLogic(ScriptedLoadableModuleLogic):
    """Bad input raises `bosslib.errors.InputError`. docs/slicer.md has examples.

    A source is a segmentation node, or a model node that stands for all those in its folder. A result is a folder,
    which a later call for the same source updates. `bosslib.scene.models.models_in(folder)` gives its model nodes.
    """

    def loadCase(
        self,
        segmentationPath: Path | str,
        ctPath: Path | str | None = None,
        *,
        labels: str | None = None,
        meshFrame: str | None = None,
    ) -> tuple[Any, Any]:
        """A segmentation node and a CT node (or None), from whatever `boss register` reads."""
        from bosslib.files.cases import CaseFiles
        from bosslib.scene.scans import load_job
        from bosslib.surfaces.corrections import Corrections

        inputs = load_job(
            CaseFiles(Path(segmentationPath), _path(ctPath), labels, corrections=Corrections(meshFrame))
        ).run()
        return inputs.source, inputs.ct

    def loadExample(self) -> tuple[Any, Any]:
        """The segmentation node and the CT node of a synthetic torso."""
        from bosslib.scene.scans import example_job

        inputs = example_job().run()
        return inputs.source, inputs.ct

    def takeFor(self, sourceNode: Any, segmentId: str, structure: str | None) -> None:
        """Correct what a segment is taken for: a structure's name, "left out", or None to let BOSS decide."""
        from bosslib.scene.matching import take_for

        take_for(sourceNode, segmentId, structure)

    def createSurfaces(
        self,
        sourceNode: Any,
        ctNode: Any = None,
        *,
        corrections: Corrections | None = None,
        progress: Progress | None = None,
    ) -> Any:
        """A surface model of each structure, and of the skin if the CT is given."""
        from bosslib.scene.cases import Inputs
        from bosslib.scene.registration import surfaces_job

        return surfaces_job(Inputs(sourceNode, ctNode, None, corrections)).run(progress)

    def register(
        self,
        sourceNode: Any,
        ctNode: Any = None,
        *,
        landmarksNode: Any = None,
        sex: str | None = None,
        heightCm: float | None = None,
        weightKg: float | None = None,
        corrections: Corrections | None = None,
        modelPath: Path | str | None = None,
        progress: Progress | None = None,
    ) -> Any:
        """The whole body, fitted to the source. `sex` is F or M, and the landmarks are a point list."""
        from bosslib.anatomy.patient import Patient
        from bosslib.scene.cases import Inputs
        from bosslib.scene.registration import register_job

        inputs = Inputs(sourceNode, ctNode, landmarksNode, corrections)
        return register_job(inputs, Patient(sex, heightCm, weightKg), _path(modelPath)).run(progress)

    def check(
        self,
        sourceNode: Any,
        ctNode: Any = None,
        *,
        sex: str | None = None,
        heightCm: float | None = None,
        weightKg: float | None = None,
        corrections: Corrections | None = None,
        modelPath: Path | str | None = None,
        progress: Progress | None = None,
    ) -> CaseCheck:
        """Look for faults in a segmentation. The findings are also put in the scene, as tables."""
        from bosslib.anatomy.patient import Patient
        from bosslib.scene.cases import Inputs
        from bosslib.scene.registration import check_job

        inputs = Inputs(sourceNode, ctNode, None, corrections)
        return check_job(inputs, Patient(sex, heightCm, weightKg), _path(modelPath)).run(progress)

    def checkCases(
        self,
        casesPath: Path | str,
        outputPath: Path | str,
        *,
        labels: str | None = None,
        modelPath: Path | str | None = None,
        progress: Progress | None = None,
    ) -> CheckResult:
        """Check a folder of cases and write a report, as `boss check` does."""
        from bosslib.scene.registration import check_folder_job

        return check_folder_job(Path(casesPath), Path(outputPath), labels, _path(modelPath)).run(progress)

    def complete(
        self,
        sourceNode: Any,
        ctNode: Any = None,
        *,
        spacingMm: float | None = None,
        outputPath: Path | str | None = None,
        corrections: Corrections | None = None,
        modelPath: Path | str | None = None,
        progress: Progress | None = None,
    ) -> dict[str, Any]:
        """Extend a registered scan to the whole body: the nodes Completed labels, Measured region and Completed CT."""
        from bosslib.scene.cases import Inputs
        from bosslib.scene.registration import complete_job

        inputs = Inputs(sourceNode, ctNode, None, corrections)
        return complete_job(inputs, spacingMm, _path(outputPath), _path(modelPath)).run(progress)[0]

    def createPhantom(
        self,
        folder: Any,
        *,
        spacingMm: float = 2.0,
        modelPath: Path | str | None = None,
        progress: Progress | None = None,
    ) -> dict[str, Any]:
        """The nodes Phantom labels and Phantom CT, of the body in a folder of any of the three modules."""
        from bosslib.scene.registration import phantom_job

        return phantom_job(folder, spacingMm, _path(modelPath)).run(progress)[0]

    def export(
        self,
        folder: Any,
        formatName: str,
        outputPath: Path | str,
        *,
        spacingMm: float = 2.0,
        modelPath: Path | str | None = None,
        progress: Progress | None = None,
    ) -> str:
        """Write the body in a folder of any of the three modules, as `boss export` does. It returns a summary."""
        from bosslib.scene.registration import export_job

        return export_job(folder, formatName, Path(outputPath), spacingMm, _path(modelPath)).run(progress)

    def sampleCohort(
        self,
        count: int,
        outputPath: Path | str,
        *,
        seed: int = 0,
        sex: str | None = None,
        heightCm: float | None = None,
        weightKg: float | None = None,
        posture: str = "arms_down",
        formatName: str = "meshes",
        spacingMm: float = 2.0,
        modelPath: Path | str | None = None,
        progress: Progress | None = None,
    ) -> dict[str, Any]:
        """Write random bodies, as `boss sample` does. It returns the measures of each, by its name."""
        from bosslib.anatomy.patient import Patient
        from bosslib.scene.registration import sample_job

        people = {"count": count, "seed": seed, "patient": Patient(sex, heightCm, weightKg), "posture": posture}
        files = {"output": Path(outputPath), "format": formatName, "spacing_mm": spacingMm, "model": _path(modelPath)}
        return sample_job(**people, **files).run(progress)


def _path(given: Path | str | None) -> Path | None:
    return Path(given) if given else None


class BOSSRegistrationTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_the_body_fits_a_synthetic_scan(self) -> None:
        from bosslib.scene.models import models_in
        from bosslib.scene.results import errors_mm

        logic = BOSSRegistrationLogic()
        segmentationNode, _ = logic.loadExample()
        surfaces, body = logic.createSurfaces(segmentationNode), logic.register(segmentationNode)
        for name in ("liver", "vertebrae_L2", "hip_left"):
            assert errors_mm(body)[name] < 1.5, name
            given, fitted = (models_in(folder)[name].GetPolyData().GetCenter() for folder in (surfaces, body))
            assert math.dist(given, fitted) < 5.0, name
        assert models_in(body)["foot_left"].GetAttribute("BOSS.Status") == "inferred"
