"""Sections that several panels have: a body's colouring, its export, and virtual cohorts."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from bosslib.errors import InputError
from bosslib.files.exports import DEFAULT_SPACING_MM, FORMATS
from bosslib.model.postures import POSTURES
from bosslib.panels.fields import ChoiceField, NumberField, PathField
from bosslib.panels.panel import Panel, Section, fit_slices
from bosslib.panels.patient_fields import PatientFields
from bosslib.scene.colouring import ANATOMY, colour_by, colouring_of, colourings_for
from bosslib.scene.jobs import Job
from bosslib.scene.registration import export_job, phantom_job, sample_job


class ColouringField(ChoiceField):
    def __init__(self, section: Section, folder: Callable[[], Any]) -> None:
        super().__init__([ANATOMY])
        self._settings, self._folder = section.panel.settings, folder
        tooltip = "What the colours of the models show. A legend appears in the views."
        section.add("Colour by", self, tooltip, lambda: colour_by(folder(), self.get()), keep=False)

    def refresh(self) -> None:
        folder = self._folder()
        self.widget.enabled = folder is not None
        with self._settings.quietly():
            self.offer(colourings_for(folder) if folder else [ANATOMY])
            self.set(folder and colouring_of(folder))


class FormatFields:
    """Where to write bodies, and how."""

    def __init__(self, section: Section, default: str) -> None:
        formats = {name: f"{name}: {FORMATS[name].description}" for name in (default, *FORMATS)}
        self.format = section.add("Format", ChoiceField(formats), "The kind of files to write.")
        self.spacing = section.add(
            "Voxel size", NumberField(DEFAULT_SPACING_MM, 0.5, 10, "mm", 1), "For the formats that have voxels."
        )
        self.folder = section.add("Folder", PathField(), "Where to write. BOSS replaces no file but its own.")


def posture_field() -> ChoiceField:
    return ChoiceField({name: name.replace("_", " ").capitalize() for name in POSTURES})


def needed(field: PathField, what: str) -> Path:
    if field.path is None:
        raise InputError(f"No {what} is chosen. Choose one.")
    return field.path


def volumes_shown(made: tuple[Any, str]) -> str:
    """What to say of a job that gives nodes and a summary."""
    fit_slices()
    return made[1]


class ExportSection(Section):
    def __init__(self, panel: Panel, folder: Callable[[], Any], model: Callable[[], Path | None]) -> None:
        super().__init__(panel, "Export", collapsed=True)
        self.files = own = FormatFields(self, "nifti")
        self.export_button = self.job_button(
            "Export body",
            "Write the body as a phantom or as meshes.",
            lambda _: export_job(folder(), own.format.get(), needed(own.folder, "folder"), own.spacing.get(), model()),
        )
        self.phantom_button = self.job_button(
            "Add phantom to scene",
            "Make a label map and a CT-like volume of the body, at this voxel size.",
            lambda _: phantom_job(folder(), own.spacing.get(), model()),
            volumes_shown,
        )
        self.add_row(self.export_button, self.phantom_button)


class CohortSection(Section):
    def __init__(self, panel: Panel, model: Callable[[], Path | None]) -> None:
        super().__init__(panel, "Virtual cohort", collapsed=True)
        self._model = model
        self.count = self.add(
            "Bodies", NumberField(10, 1, 9999), "How many to draw. What is left unknown below varies."
        )
        self.seed = self.add("Seed", NumberField(0, 0, 999_999), "The same seed gives the same bodies.")
        self.patient = PatientFields(self)
        self.posture = self.add("Posture", posture_field(), "How the bodies lie.")
        self.files = FormatFields(self, "meshes")
        self.sample_button = self.job_button(
            "Write cohort",
            "Draw random bodies from the model, and write each to a subfolder, with a manifest.",
            lambda _: self._job(),
            lambda bodies: f"Wrote {len(bodies)} synthetic bodies. manifest.csv lists them.",
        )
        self.add_row(self.sample_button)

    def _job(self) -> Job:
        return sample_job(
            count=int(self.count.get()),
            seed=int(self.seed.get()),
            patient=self.patient.get(),
            posture=self.posture.get(),
            output=needed(self.files.folder, "folder"),
            format=self.files.format.get(),
            spacing_mm=self.files.spacing.get(),
            model=self._model(),
        )
