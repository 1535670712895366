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
    from collections.abc import Mapping, Sequence

    from bosslib.progress import Progress
    from bosslib.workflows.add import AddResult
    from bosslib.workflows.cohort import CohortResult
    from bosslib.workflows.remove import RemoveResult


class BOSSModel(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "BOSS Model"
        parent.categories = ["BOSS"]
        parent.dependencies = []
        parent.contributors = ["The BOSS contributors"]
        parent.helpText = (
            "Explores a statistical model of skin, bones and organs, and teaches it your own cases."
            "<p>Move the sliders under <b>Shape</b> and <b>Pose</b> to see how bodies vary. A <b>study</b> is a folder "
            "of registered cases with the model learned from them: choose a folder, and add a result of BOSS "
            "Registration or a whole folder of cases. The other modules can then use the study's model.boss."
        )
        parent.acknowledgementText = "After the BOSS model of Shetty et al. (2023). For research, not for clinical use."


class BOSSModelWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from bosslib.panels.model import ModelPanel

        super().setup()
        self.logic = BOSSModelLogic()
        self.panel = ModelPanel(self.logic)
        self.layout.addWidget(self.panel.widget)

    def enter(self) -> None:
        self.panel.enter()

    def cleanup(self) -> None:
        self.panel.close()


class BOSSModelLogic(ScriptedLoadableModuleLogic):
    """Bad input raises `bosslib.errors.InputError`. docs/slicer.md has examples.

    A study is made if it does not exist, and then starts from `modelPath` or the model that comes with BOSS.
    """

    def addToStudy(
        self,
        folders: Sequence[Any],
        studyPath: Path | str,
        *,
        modelPath: Path | str | None = None,
        progress: Progress | None = None,
    ) -> AddResult:
        """Add results of `BOSSRegistrationLogic.register`."""
        from bosslib.scene.studies import add_job

        return add_job(folders, Path(studyPath), Path(modelPath) if modelPath else None).run(progress)

    def addCases(
        self,
        casesPath: Path | str,
        studyPath: Path | str,
        *,
        labels: str | None = None,
        modelPath: Path | str | None = None,
        progress: Progress | None = None,
    ) -> CohortResult:
        """Register a folder of cases into a study on every core, as `boss cohort` does."""
        from bosslib.scene.studies import cohort_job

        return cohort_job(Path(casesPath), Path(studyPath), labels, Path(modelPath) if modelPath else None).run(
            progress
        )

    def removeCases(
        self, names: Sequence[str], studyPath: Path | str, *, progress: Progress | None = None
    ) -> RemoveResult:
        from bosslib.scene.studies import remove_job

        return remove_job(names, Path(studyPath)).run(progress)

    def listCases(self, studyPath: Path | str) -> dict[str, str]:
        """Why each case is held back; empty for those that the model learns from."""
        from bosslib.scene.studies import cases_in
        from bosslib.scene.tables import column_of

        return column_of(cases_in(Path(studyPath)), "Reason")

    def showBody(
        self,
        modes: Sequence[float] = (),
        *,
        seed: int | None = None,
        posture: str = "arms_down",
        angles: Mapping[str, Sequence[float]] | None = None,
        modelPath: Path | str | None = None,
    ) -> Any:
        """The folder of a body of the shape space, which a later call updates. By default it is the average one.

        The first modes are in standard deviations, and a seed draws the others. The angles are degrees of flexion,
        abduction and twist, as in `{"left knee": (-40, 0, 0)}`.
        """
        from bosslib.scene.live import Setting, model_at, show_shape

        return show_shape(model_at(Path(modelPath) if modelPath else None), Setting(modes, seed, posture, angles or {}))

    def plotVariance(self, studyPath: Path | str | None = None) -> Any:
        """The plot chart node of the variance that the first modes explain."""
        from bosslib.scene.studies import VARIANCE_PLOT, plot_job

        return plot_job(VARIANCE_PLOT, Path(studyPath) if studyPath else None).run()

    def plotCases(self, studyPath: Path | str, modes: Sequence[int] = (1, 2)) -> Any:
        """The plot chart node of a study's cases along two modes."""
        from bosslib.scene.studies import CASES_PLOT, plot_job

        return plot_job(CASES_PLOT, Path(studyPath), modes).run()


class BOSSModelTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def test_a_synthetic_case_changes_the_average_body(self) -> None:
        from tempfile import TemporaryDirectory

        from bosslib.scene.models import models_in
        from BOSSRegistration import BOSSRegistrationLogic

        logic, registration = BOSSModelLogic(), BOSSRegistrationLogic()
        liver = models_in(logic.showBody())["liver"]
        before = slicer.util.arrayFromModelPoints(liver).copy()
        segmentationNode, _ = registration.loadExample()
        for segmentId in set(segmentationNode.GetSegmentation().GetSegmentIDs()) - {"liver"}:
            registration.takeFor(segmentationNode, segmentId, "left out")  # one organ is quicker
        with TemporaryDirectory() as study:
            result = logic.addToStudy([registration.register(segmentationNode)], study)
            assert logic.listCases(study) == {"Synthetic_torso": ""}
            logic.showBody(modelPath=result.model_path)
        shiftMm = abs(slicer.util.arrayFromModelPoints(liver) - before).max()
        assert 0.001 < shiftMm < 50, f"the liver moved {shiftMm} mm"
