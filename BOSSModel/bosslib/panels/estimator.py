"""The panel of BOSS Estimator."""

from typing import Any

from bosslib.panels.fields import PatientFields, add_model_field, node_selector, path_in
from bosslib.panels.panel import Panel
from bosslib.progress import Progress
from bosslib.scene.summaries import summary


class EstimatorPanel(Panel):
    def __init__(self, logic: Any) -> None:
        super().__init__()
        self.logic = logic
        self.patient = PatientFields(self)
        self.segmentation = self.add_field(
            "Place on:",
            node_selector("vtkMRMLSegmentationNode", optional=True),
            "The segmentation that gives the position and pose. With None, the body lies supine with straight legs.",
        )
        self.ct = self.add_field(
            "CT:",
            node_selector("vtkMRMLScalarVolumeNode", optional=True),
            "Optional. The segmentation's CT, whose skin helps to place the body.",
        )
        self.model = add_model_field(self)
        self.estimate_button = self.add_button(
            "Estimate", self._estimate, "Make the most likely body of this sex, height and weight."
        )

    def _estimate(self, progress: Progress) -> str:
        folder = self.logic.estimate(
            self.segmentation.currentNode(),
            self.ct.currentNode(),
            **self.patient.arguments(),
            modelPath=path_in(self.model),
            progress=progress,
        )
        return summary(folder)
