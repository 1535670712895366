"""The panel of BOSS Registration."""

from typing import Any

import slicer

from bosslib.anatomy.patient import Patient
from bosslib.files.cases import CaseFiles
from bosslib.files.scene_content import FINDINGS_TABLE, STRUCTURES_TABLE, Kind
from bosslib.panels.body_sections import CohortSection, ColouringField, ExportSection, needed, volumes_shown
from bosslib.panels.check_section import CheckSection
from bosslib.panels.correction_fields import CorrectionFields
from bosslib.panels.fields import ChoiceField, NodeField, NumberField, PathField
from bosslib.panels.matching_section import (
    FILE_TOOLTIP,
    TABLE_TOOLTIP,
    MatchingSection,
    label_file_field,
    label_table_field,
)
from bosslib.panels.panel import Panel, Section, centre_views, fit_slices
from bosslib.panels.patient_fields import PatientFields
from bosslib.panels.table_view import TableView
from bosslib.panels.watch import Watch
from bosslib.scene.cases import CT_CLASS, SEGMENTATION_CLASS, Inputs, ct_of
from bosslib.scene.folders import find_folder
from bosslib.scene.jobs import Job
from bosslib.scene.registration import complete_job, register_job, surfaces_job
from bosslib.scene.results import bring_forward, summary
from bosslib.scene.scans import example_job, load_job
from bosslib.scene.tables import table_in
from bosslib.surfaces.corrections import Corrections

KINDS = Kind.REGISTERED, Kind.SURFACES
SOURCE_EVENTS = (
    slicer.vtkSegmentation.SegmentAdded,
    slicer.vtkSegmentation.SegmentRemoved,
    slicer.vtkSegmentation.SegmentModified,
    slicer.vtkMRMLNode.ReferenceAddedEvent,
)


class RegistrationPanel(Panel):
    def __init__(self, logic: Any) -> None:
        super().__init__(logic)
        self.watch = Watch(SOURCE_EVENTS, self.refresh)  # a segmentation joins the scene before its segments do
        self._owner: Any = None
        self._offered_ct: Any = None
        self._add_loading(Section(self, "Load from files", collapsed=True))
        self._add_inputs(Section(self, "Scan"))
        self.matching = MatchingSection(self, lambda: self.source)
        self._add_results(Section(self, "Results"))
        self.checks = CheckSection(self, self.inputs, lambda: self.patient.get(), lambda: self.model.path)
        self._add_completion(Section(self, "Complete to the whole body", collapsed=True))
        self.export = ExportSection(self, lambda: self.folder(Kind.REGISTERED), lambda: self.model.path)
        self.cohort = CohortSection(self, lambda: self.model.path)
        self._add_options(Section(self, "Advanced", collapsed=True))
        self.open()

    @property
    def source(self) -> Any:
        return self.models.get() or self.segmentation.get()

    def inputs(self) -> Inputs:
        return Inputs(self.source, self.ct.get(), self.landmarks.get(), self.corrections.get())

    def folder(self, kind: Kind | None) -> Any:
        return find_folder(kind, Inputs(self.source).owner) if kind else None

    def restored(self) -> None:
        self._owner = Inputs(self.source).owner
        self._offered_ct = ct_of(self.source) if any(map(self.folder, KINDS)) else None
        self.refresh()

    def reset(self) -> None:
        super().reset()
        self.watch.follow(None)

    def refresh(self) -> None:
        self.watch.follow(self.source)
        if self.ct.get() is None and (ct := ct_of(self.source)) not in (None, self._offered_ct):
            self._offered_ct = ct  # once, so that the user can do without it
            self.ct.set(ct)
        self.segmentation.widget.enabled = self.models.get() is None
        self.example_button.visible = self.hint.visible = self.source is None
        self.matching.refresh()
        folders = {kind: folder for kind in KINDS if (folder := self.folder(kind))}
        with self.settings.quietly():
            self.shown.offer({kind: kind.capitalize() for kind in folders})
            self.shown.set(next((kind for kind, folder in folders.items() if folder.GetVisibility()), None))
        folder = self.folder(self.shown.get())
        self.results.widget.visible = folder is not None
        self.colouring.refresh()
        self.checks.show(self.folder(Kind.CHECKED))
        self.summary.text = summary(folder) if folder else ""
        self.findings.show(table_in(folder, FINDINGS_TABLE))
        self.errors.show(table_in(folder, STRUCTURES_TABLE))

    def _add_loading(self, section: Section) -> None:
        """For what Slicer does not load as one segmentation."""

        def job(_progress: Any) -> Job:
            source = self.load_file.path or needed(self.load_folder, "folder or file")
            labels = self.load_table.get() or self.load_labels.get()
            return load_job(
                CaseFiles(source, self.load_ct.path, labels, corrections=Corrections(self.load_frame.get()))
            )

        def loaded(inputs: Inputs) -> str:
            section.widget.collapsed = True
            for field in section.fields:  # or this scan's CT would go with the next one's labels
                field.set(field.default)
            return self._loaded(inputs)

        tooltip = "A folder of masks, as TotalSegmentator writes it; of meshes or DICOM files; or a case folder."
        self.load_folder = section.add("Folder", PathField(), tooltip, keep=False)
        tooltip = "A label map, a .seg.nrrd, a DICOM SEG or an RTSTRUCT. It goes before the folder."
        self.load_file = section.add("or file", PathField("All files (*)"), tooltip, keep=False)
        tooltip = "Optional. An image file, or any one file of a DICOM series. A case folder brings its own."
        self.load_ct = section.add("CT", PathField("All files (*)"), tooltip, keep=False)
        self.load_labels = section.add("Label table", label_table_field(), TABLE_TOOLTIP, keep=False)
        self.load_table = section.add("or its file", label_file_field(), FILE_TOOLTIP, keep=False)
        frames = ChoiceField({None: "As the files say", "LPS": "LPS", "RAS": "RAS"})
        self.load_frame = section.add(
            "Mesh frame", frames, "The coordinates of mesh files that do not say.", keep=False
        )
        self.load_button = section.job_button("Load", "Read them as boss register does, into the scene.", job, loaded)
        section.add_row(self.load_button)

    def _add_inputs(self, section: Section) -> None:
        self.scan = section
        self.segmentation = section.add(
            "Segmentation",
            NodeField(SEGMENTATION_CLASS, optional=False),
            "Bones and organs, such as TotalSegmentator makes. Segments are recognised by terminology, ID or name.",
            self._source_changed,
        )
        self.models = section.add(
            "or models",
            NodeField("vtkMRMLModelNode"),
            "In place of a segmentation: choose one model, and all those in its folder are used.",
            self._source_changed,
        )
        self.ct = section.add("CT", NodeField(CT_CLASS), "Optional. The skin is taken from it if no segment has it.")
        self.landmarks = section.add(
            "Landmarks",
            NodeField("vtkMRMLMarkupsFiducialNode"),
            "Optional. Points named after a structure mark its centre; others are named like xiphoid or asis_left.",
        )
        self.example_button = section.job_button(
            "Load a synthetic example",
            "A made-up torso with its CT, to try BOSS on. Nothing is downloaded.",
            lambda _: example_job(),
            lambda inputs: self._loaded(inputs) or "The scan is synthetic. Press Register.",
        )
        self.surfaces_button = section.job_button(
            "Create surface models",
            "Make a smooth model of each structure that BOSS knows.",
            lambda progress: surfaces_job(self.inputs(), progress),
            self._made,
        )
        self.register_button = section.job_button(
            "Register",
            "Fit the whole body to the segmentation. Structures outside the scan follow it.",
            lambda progress: register_job(self.inputs(), self.patient.get(), self.model.path, progress),
            self._made,
        )
        self.register_button.styleSheet = "font-weight: bold"
        self.hint = section.add_text(
            "The scene has no segmentation. Use Load from files, or drop its file on Slicer and choose "
            "Segmentation under Description."
        )
        section.add_row(self.example_button)
        section.add_row(self.surfaces_button, self.register_button)

    def _add_results(self, section: Section) -> None:
        self.results = section
        self.shown = section.add("Show", ChoiceField([]), "Which result of this scan to show.", self._show, keep=False)
        self.colouring = ColouringField(section, lambda: self.folder(self.shown.get()))
        self.summary = section.add_text()
        self.findings = TableView("What you should know about this case. Click one to see it in the views.", 3)
        self.errors = TableView("Each structure's mean distance to the scan. Click one to see it in the views.")
        for widget in (self.findings.widget, self.errors.widget):
            section.form.addRow(widget)

    def _add_completion(self, section: Section) -> None:
        self.completion = section
        self.completion_spacing = section.add(
            "Voxel size",
            NumberField(None, 0.4, 10, "mm", 1, lowest="As the scan"),
            "At the scan's own size, its voxels stay exactly as they are. A whole body may then take gigabytes.",
        )
        self.completion_folder = section.add("Folder", PathField(), "Optional. Also write the volumes there, as NIfTI.")
        self.complete_button = section.job_button(
            "Complete",
            "Extend the labels and the CT by the registered body, and mark what was measured.",
            lambda progress: complete_job(
                self.inputs(), self.completion_spacing.get(), self.completion_folder.path, self.model.path, progress
            ),
            volumes_shown,
        )
        section.add_row(self.complete_button)

    def _add_options(self, section: Section) -> None:
        self.patient = PatientFields(section)
        self.model = section.add_model()
        self.corrections = CorrectionFields(section)

    def _source_changed(self) -> None:
        """What was said of the last scan is not true of this one."""
        last, self._owner = self._owner, Inputs(self.source).owner
        if last not in (None, self._owner):
            self._offered_ct = None
            with self.settings.quietly():
                self.ct.set(None)
                self.landmarks.set(None)
                self.patient.set(Patient())
                self.corrections.clear()
            self.matching.forget_table()
            for section in self.sections:
                section.say("")
        self.refresh()

    def _loaded(self, inputs: Inputs) -> str:
        self.models.set(None)
        self.segmentation.set(inputs.source)
        self.ct.set(inputs.ct)
        fit_slices()
        return ""

    def _made(self, _folder: Any) -> str:
        centre_views()
        return ""

    def _show(self) -> None:
        bring_forward(self.folder(self.shown.get()))
        self.refresh()
