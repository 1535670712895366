"""The panel of BOSS Estimator."""

from typing import Any

import slicer

from bosslib.anatomy.patient import Patient
from bosslib.errors import InputError
from bosslib.estimation.default_patient import Estimate
from bosslib.estimation.methods import METHODS
from bosslib.estimation.uncertainty import COVERAGE
from bosslib.files.model_file import model_file
from bosslib.files.scene_content import FINDINGS_TABLE, Kind
from bosslib.model.skeleton import Pose
from bosslib.panels.body_sections import ColouringField, ExportSection, posture_field
from bosslib.panels.correction_fields import CorrectionFields
from bosslib.panels.explorer import SETTLING_MS
from bosslib.panels.fields import CheckField, ChoiceField, NodeField
from bosslib.panels.panel import Panel, Section, centre_views
from bosslib.panels.patient_fields import FURTHER, PatientFields
from bosslib.panels.pytorch import offer_torch
from bosslib.panels.settings import timer
from bosslib.panels.table_view import TableView
from bosslib.panels.watch import Watch
from bosslib.progress import Progress
from bosslib.scene.cases import CT_CLASS, SEGMENTATION_CLASS, Inputs, ct_of
from bosslib.scene.estimate_content import (
    COMPARISON_TABLE,
    DISTANCE_COLUMN,
    MEASURES_TABLE,
    ORGANS_TABLE,
    estimate_content,
)
from bosslib.scene.estimates import Wish, body_in, drop_comparison, estimate_job, motion_of, rough_vertices, undo_motion
from bosslib.scene.folders import find_folder
from bosslib.scene.jobs import Job
from bosslib.scene.live import move
from bosslib.scene.results import MOTION_ROLE, bring_forward, distances, show
from bosslib.scene.tables import column_of, table_in
from bosslib.surfaces.corrections import Corrections
from bosslib.workflows.estimate import EstimateResult

NETWORK = "network"  # importing torch takes seconds, so this method runs in the worker alone


class EstimatorPanel(Panel):
    """While a slider moves, only the models' points follow. The rest, and the comparison, do once it rests."""

    def __init__(self, logic: Any) -> None:
        super().__init__(logic)
        self.settling = timer(SETTLING_MS, self._settle)
        self.motion = Watch([slicer.vtkMRMLTransformableNode.TransformModifiedEvent], self._moved, SETTLING_MS)
        self._pose: Pose | None = None
        self._last_scan: Any = None
        self._add_patient(Section(self, "Patient"))
        self.patient.add(Section(self, "Further measurements", collapsed=True), FURTHER)
        self._add_scan(Section(self, "Scan"))
        self._add_results(Section(self, "Results"))
        self._add_intervals(Section(self, "Expected ranges", collapsed=True))
        self.export = ExportSection(self, self.folder, lambda: self.model.path)
        advanced = Section(self, "Advanced", collapsed=True)
        self.model, self.corrections = advanced.add_model(self._model_changed), CorrectionFields(advanced)
        self.open()
        # Once the panel is drawn, so that the first touch of a slider need not wait for the model.
        self._warming = timer(SETTLING_MS, lambda: Wish(Patient()).shape())
        self._warming.start()

    def inputs(self) -> Inputs:
        return Inputs(self.segmentation.get(), self.ct.get(), corrections=self.corrections.get())

    def placed(self) -> Any:
        """The folder of the default patient on the chosen scan, if it has been placed."""
        return (owner := self.inputs().owner) and find_folder(Kind.ESTIMATED, owner)

    def folder(self) -> Any:
        return self.placed() or find_folder(Kind.ESTIMATED, None)

    def wish(self) -> Wish:
        return Wish(self.patient.get(), self.method.get(), self.posture.get(), self.model.path)

    def restored(self) -> None:
        self._last_scan = self.ct.get() or self.segmentation.get()
        if self.folder() and all(field.get() is None for field in self.patient.fields.values()):
            self._fill(body_in(self.folder(), self.model.path).patient)  # a scene from the command line
        self.refresh()

    def refresh(self) -> None:
        folder, placed, self._pose = self.folder(), self.placed(), None
        motion = placed and placed.GetNodeReference(MOTION_ROLE)
        self.motion.follow(motion)
        self.estimate_button.text = "Place on scan" if self.inputs().owner else "Show default patient"
        self.posture.widget.enabled = not placed
        self.by_hand.widget.visible, self.undo_button.visible = bool(placed), bool(motion)
        with self.settings.quietly():
            self.by_hand.set(bool(motion and motion.GetDisplayNode() and motion.GetDisplayNode().GetEditorVisibility()))
        self.colouring.refresh()
        for title, view in self.tables.items():
            view.show(table_in(folder, title))
        self.summary.text = distances(column_of(self.tables[COMPARISON_TABLE].table, DISTANCE_COLUMN))
        self.summary.visible = bool(self.summary.text)
        self.results.widget.visible = folder is not None
        self.intervals.widget.visible = bool(self.tables[ORGANS_TABLE].table.rows)

    def reset(self) -> None:
        super().reset()
        self.settling.stop()
        self.motion.follow(None)

    def _add_patient(self, section: Section) -> None:
        self.patient_section, self.patient = section, PatientFields(section, self._follow)
        self.posture = section.add(
            "Posture", posture_field(), "How the body lies. On a scan, it takes the patient's pose.", self._settle
        )
        self.method = section.add(
            "Method",
            ChoiceField(METHODS),
            "How the body is estimated. Only the first uses further measurements, and says how sure it is.",
            self._method_changed,
        )

    def _add_scan(self, section: Section) -> None:
        self.scan = section
        self.ct = section.add(
            "CT",
            NodeField(CT_CLASS),
            "The CT to lay the body over. If it came from DICOM, what that says of the patient is filled in.",
            self._scan_changed,
        )
        self.segmentation = section.add(
            "Segmentation",
            NodeField(SEGMENTATION_CLASS),
            "Optional. It places the body more exactly, and each of its structures is compared with the default one.",
            self._segmentation_changed,
        )
        self.estimate_button = section.job_button(
            "Show default patient",
            "Make the most likely body, and pose it on the scan if one is chosen.",
            self._job,
            self._made,
        )
        self.estimate_button.styleSheet = "font-weight: bold"
        section.add_row(self.estimate_button)
        self.by_hand = CheckField("Move by hand")
        self.by_hand.widget.toolTip = "Show handles in the views that shift and turn the body."
        self.settings.watch(self.by_hand, None, self._handles)
        self.undo_button = section.button(
            "Undo move", "Put the body back where BOSS placed it.", lambda: undo_motion(self.placed())
        )
        section.add_row(self.by_hand.widget, self.undo_button)

    def _add_results(self, section: Section) -> None:
        self.results, self.colouring = section, ColouringField(section, self.folder)
        self.summary = section.add_text()
        self.tables = {
            FINDINGS_TABLE: TableView("What you should know about this estimate.", 3),
            COMPARISON_TABLE: TableView(
                "The default patient against the scan, as far as that reaches. Click a row to see it."
            ),
        }
        for view in self.tables.values():
            section.form.addRow(view.widget)

    def _add_intervals(self, section: Section) -> None:
        self.intervals = section
        section.add_text(f"The model expects {COVERAGE:.0%} of such patients within these bounds.")
        for title, tooltip in {
            ORGANS_TABLE: "Each organ's volume, and how far off its centre may be. Click a row to see it.",
            MEASURES_TABLE: "Girths and lengths of the body.",
        }.items():
            self.tables[title] = TableView(tooltip)
            section.form.addRow(self.tables[title].widget)

    def _placed_pose(self) -> Pose | None:
        if self._pose is None and (placed := self.placed()):
            self._pose = body_in(placed, self.model.path).pose
        return self._pose

    def _follow(self) -> None:
        self._stop_estimating()
        if (now := self._now()) and not move(self.folder(), now[0].model.template, rough_vertices(*now)):
            self._show(*now)
        self.settling.start()

    def _settle(self) -> None:
        self.settling.stop()
        self._stop_estimating()
        if now := self._now():
            self._show(*now)
        if not self.patient_section.message.text and (self.placed() or not now):
            self._update_in_worker()

    def _now(self) -> tuple[Estimate, Pose] | None:
        """None if only the worker can make it, or if a slider passes through values that the model does not cover."""
        self.patient_section.say("")
        try:
            wish = self.wish()
            if wish.method == NETWORK or (self.placed() and self.corrections.get() != Corrections()):
                return None
            shape = wish.shape()
            return shape, self._placed_pose() or shape.posture(wish.posture)
        except InputError as error:
            self.patient_section.say(str(error))
            return None

    def _show(self, shape: Estimate, pose: Pose) -> None:
        is_new = self.folder() is None
        result = EstimateResult(shape.model.template, shape.body(pose), shape.uncertainty())
        show(estimate_content(result), self.inputs().owner if self.placed() else None)
        self.refresh()
        if is_new:
            centre_views()

    def _update_in_worker(self) -> None:
        """A job that the user started, such as an export, goes first."""
        if self.working:
            self.settling.start()
            return
        self.results.widget.visible = True  # it shows the progress
        inputs, in_place = (self.inputs(), True) if self.placed() else (Inputs(None), False)
        self.run(self.results, lambda progress: estimate_job(self.wish(), inputs, in_place, progress), lambda _: "")

    def _stop_estimating(self) -> None:
        if (working := self.working) and working in (self.results, self.scan):
            self.cancel()
            if working is self.results:
                working.say("")

    def _moved(self) -> None:
        if placed := self.placed():
            self._stop_estimating()
            drop_comparison(placed)
            self.refresh()
            self._update_in_worker()

    def _job(self, progress: Progress) -> Job:
        self.settling.stop()
        return estimate_job(self.wish(), self.inputs(), progress=progress)

    def _made(self, _folder: Any) -> str:
        self.motion.timer.stop()  # the job has undone any move
        centre_views()
        return ""

    def _handles(self) -> None:
        motion_of(self.placed()).GetDisplayNode().SetEditorVisibility(self.by_hand.get())
        self.refresh()

    def _method_changed(self) -> None:
        if self.method.get() == NETWORK and not offer_torch():
            self.method.set(self.method.default)
        elif self.folder():
            self._settle()

    def _model_changed(self) -> None:
        if self.folder() and (self.model.path is None or model_file(self.model.path).is_file()):
            self.settling.start()

    def _segmentation_changed(self) -> None:
        if ct := ct_of(self.segmentation.get()):
            with self.settings.quietly():
                self.ct.set(ct)
        self._scan_changed()

    def _scan_changed(self) -> None:
        """The fields take what is known of this scan's patient."""
        self.settling.stop()
        self._stop_estimating()
        self.scan.say("")
        last, scan = self._last_scan, self.ct.get() or self.segmentation.get()
        self._last_scan = scan
        if last not in (None, scan) and last is not self.segmentation.get():
            with self.settings.quietly():
                self.corrections.clear()
                self.patient.set(Patient())
        if placed := self.placed():
            self._fill(body_in(placed, self.model.path).patient)
            bring_forward(placed)
        elif scan is not last and (stated := self.inputs().stated):
            self._fill(Patient())  # so it stays if the files are refused
            self._fill(patient := Patient().completed_by(stated, strict=False))
            self.scan.say(f"From the scan's files: {patient}.")
        self.refresh()

    def _fill(self, patient: Patient) -> None:
        with self.settings.quietly():
            self.patient.set(patient)
