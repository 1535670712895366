"""The panel of BOSS Model."""

from typing import Any

import ctk

from bosslib.errors import InputError
from bosslib.files.study import Study
from bosslib.panels.fields import node_selector, path_in
from bosslib.panels.panel import Panel
from bosslib.progress import Progress
from bosslib.scene.folders import FOLDER_CLASS, KIND_ATTRIBUTE, Kind


class ModelPanel(Panel):
    def __init__(self, logic: Any) -> None:
        super().__init__()
        self.logic = logic
        self.study = self.add_field(
            "Study:", ctk.ctkPathLineEdit(), "The folder of your cases and their model. A new one is made if need be."
        )
        self.study.filters = ctk.ctkPathLineEdit.Dirs
        self.body = self.add_field(
            "Registered body:",
            node_selector(FOLDER_CLASS, attribute=(KIND_ATTRIBUTE, Kind.REGISTERED.value)),
            "A result of BOSS Registration.",
        )
        self.add_to_study_button = self.add_button(
            "Add to study", self._add, "Store the body in the study, and learn the study's model again."
        )
        self.average_button = self.add_button(
            "Show average body", self._show_average, "Of the study's model, or of BOSS's own if no study is chosen."
        )

    def _add(self, progress: Progress) -> str:
        study = path_in(self.study)
        if study is None:
            raise InputError("No study is chosen. Choose its folder, or an empty folder to start one.")
        result = self.logic.addToStudy([self.body.currentNode()], study, progress=progress)
        if reason := result.held_back.get(result.added[0]):
            return f"{result.added[0]} is in the study, but held back from its model. {reason}"
        return f"Added {result.added[0]}. Cases in the study: {result.cases}. Its model is {result.model_path}."

    def _show_average(self, progress: Progress) -> str:
        study = path_in(self.study)
        model = Study(study).model_path if study else None
        self.logic.showAverageBody(model, progress=progress)
        return f"Showing the average body of {model or 'the model that comes with BOSS'}."
