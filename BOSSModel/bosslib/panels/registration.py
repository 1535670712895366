"""The panel of BOSS Registration."""

from typing import Any

from bosslib.panels.fields import PatientFields, add_model_field, node_selector, path_in
from bosslib.panels.panel import Panel
from bosslib.progress import Progress
from bosslib.scene.summaries import summary


class RegistrationPanel(Panel):
    def __init__(self, logic: Any) -> None:
        super().__init__()
        self.logic = logic
        self.segmentation = self.add_field(
            "Segmentation:",
            node_selector("vtkMRMLSegmentationNode"),
            "Bones and organs, such as TotalSegmentator makes. Segments are recognised by terminology, ID or name.",
        )
        self.ct = self.add_field(
            "CT:",
            node_selector("vtkMRMLScalarVolumeNode", optional=True),
            "Optional. The skin is taken from it if no segment has it.",
        )
        self.landmarks = self.add_field(
            "Landmarks:",
            node_selector("vtkMRMLMarkupsFiducialNode", optional=True),
            "Optional. Points named after a structure mark its centre; others are named like xiphoid or asis_left.",
        )
        self.patient = PatientFields(self)
        self.model = add_model_field(self)
        self.surfaces_button = self.add_button(
            "Create surface models", self._create_surfaces, "Make a smooth model of each structure that BOSS knows."
        )
        self.register_button = self.add_button(
            "Register", self._register, "Fit the whole body to the segmentation. Structures outside the scan follow it."
        )

    def _create_surfaces(self, progress: Progress) -> str:
        return summary(
            self.logic.createSurfaces(self.segmentation.currentNode(), self.ct.currentNode(), progress=progress)
        )

    def _register(self, progress: Progress) -> str:
        nodes = self.segmentation.currentNode(), self.ct.currentNode()
        given = {"landmarksNode": self.landmarks.currentNode(), "modelPath": path_in(self.model)}
        return summary(self.logic.register(*nodes, **given, **self.patient.arguments(), progress=progress))
