"""The slow part of each job: a workflow, between what was taken from the scene and what is put into it."""

import re
from base64 import b64decode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from bosslib.anatomy.labels import REGIONS, meaning_of
from bosslib.anatomy.patient import Patient
from bosslib.errors import InputError
from bosslib.files.body_file import BODY_FILE, read_body
from bosslib.files.model_file import read_model
from bosslib.files.scene_content import (
    FINDINGS_TABLE,
    PLACE,
    STRUCTURES_TABLE,
    Content,
    Kind,
    Layer,
    Table,
    body_content,
    layers_of,
    surfaces_content,
)
from bosslib.geometry.arrays import Floats
from bosslib.geometry.transforms import transformed
from bosslib.geometry.volume import Volume
from bosslib.model.body import Body
from bosslib.model.skeleton import Pose
from bosslib.model.template import Template
from bosslib.progress import Progress
from bosslib.scene.snapshots import Snapshot
from bosslib.surfaces.corrections import Corrections
from bosslib.surfaces.segmentation import Case
from bosslib.workers.process import Task

# Each task imports its workflow itself, so that neither Slicer nor a worker loads what it does not run.


@dataclass(frozen=True, eq=False)
class StoredBody:
    name: str
    text: str  # as `Content.body`
    motion: Floats  # (4, 4): how the user has moved it

    @contextmanager
    def as_folder(self) -> Iterator[Path]:
        """A temporary result folder of this name."""
        try:
            content = b64decode(self.text)
        except ValueError as error:
            raise InputError(f"The body data of '{self.name}' is damaged. Make the body again.") from error
        with TemporaryDirectory() as scratch:
            folder = Path(scratch, re.sub(r"[^\w-]+", "_", self.name)[:80] or "case")
            folder.mkdir()
            (folder / BODY_FILE).write_bytes(content)
            yield folder

    def read(self, template: Template) -> Body:
        """Where it lies in the scene."""
        with self.as_folder() as folder:
            return _moved(template, read_body(folder, template, meshes_only=True), self.motion)


def _moved(template: Template, body: Body, motion: Floats) -> Body:
    """Under a rigid (4, 4) motion."""
    rotations, root = body.pose.rotations.copy(), (template.joint_regressor @ body.vertices)[0]
    rotations[0] = (Rotation.from_matrix(motion[:3, :3]) * Rotation.from_rotvec(rotations[0])).as_rotvec()
    pose = Pose(rotations, body.pose.translation + transformed(root, motion) - root)
    return replace(body, vertices=transformed(body.vertices, motion), pose=pose)


class Voxels(NamedTuple):
    """Volumes for the scene, by title."""

    segmentations: Mapping[str, Layer]
    cts: Mapping[str, Volume]
    summary: str


def surfaces(snapshot: Snapshot, progress: Progress) -> Content:
    from bosslib.workflows.surfaces import SurfacesOptions, make_surfaces

    case = snapshot.case()
    return _with_corrected_ct(surfaces_content(make_surfaces(SurfacesOptions(case), progress).scan), case)


def register(snapshot: Snapshot, patient: Patient, model: Path | None, progress: Progress) -> Content:
    from bosslib.workflows.register import RegisterOptions, register

    case = snapshot.case()
    result = register(RegisterOptions(case, patient=patient, model=model), progress)
    return _with_corrected_ct(body_content(Kind.REGISTERED, result.template, result.body), case)


def _with_corrected_ct(content: Content, case: Case) -> Content:
    """A result lies where the header should have put the scan, so the scene needs the CT there too."""
    from bosslib.surfaces.plausibility import plausible_case

    if case.ct is None or case.corrections == Corrections():
        return content
    ct = plausible_case(case)[0].ct
    return replace(content, ct=None if ct is case.ct else ct)


def estimate(options: Any, snapshot: Snapshot | None, placed: StoredBody | None, progress: Progress) -> Content:
    """From `EstimateOptions`, on the scan if there is one, and in the pose of `placed` if that is given."""
    from bosslib.scene.estimate_content import estimate_content
    from bosslib.workflows.estimate import estimate

    pose = placed and placed.read(read_model(options.model).template).pose
    case = snapshot.case() if snapshot else None
    result = estimate(replace(options, on=case, pose=pose), progress)
    content = estimate_content(result)
    if placed and not np.allclose(placed.motion, np.eye(4)):  # the models stay under the user's transform
        unmoved = _moved(result.template, result.body, np.linalg.inv(placed.motion))
        content = replace(body_content(Kind.ESTIMATED, result.template, unmoved), tables=content.tables)
    return _with_corrected_ct(content, case) if case else content


def add(bodies: Sequence[StoredBody], study: Path, model: Path | None, progress: Progress) -> Any:
    from bosslib.workflows.add import AddOptions, add

    with ExitStack() as stack:
        return add(AddOptions([stack.enter_context(body.as_folder()) for body in bodies], study, model), progress)


def complete(
    body: StoredBody,
    snapshot: Snapshot,
    spacing_mm: float | None,
    output: Path | None,
    model: Path | None,
    progress: Progress,
) -> Voxels:
    from bosslib.surfaces.plausibility import plausible_case
    from bosslib.workflows.complete import CompleteOptions, complete

    registered, (case, _) = body.read(read_model(model).template), plausible_case(snapshot.case())
    options = CompleteOptions(registered, case, output=output, spacing_mm=spacing_mm, model=model)
    result = complete(options, progress)
    done = result.completion
    measured = Layer(Volume(done.measured.voxels.view(np.uint8), done.measured.grid), {1: "measured"})
    segmentations = {"Completed labels": Layer(done.labels, done.names), "Measured region": measured}
    return Voxels(segmentations, {"Completed CT": done.ct} if done.ct else {}, result.summary)


def export(body: StoredBody, form: str, output: Path, spacing_mm: float, model: Path | None, progress: Progress) -> str:
    from bosslib.workflows.export import ExportOptions, export

    return export(
        ExportOptions(body.read(read_model(model).template), form, output, spacing_mm, model), progress
    ).summary


def phantom(body: StoredBody, spacing_mm: float, model: Path | None, progress: Progress) -> Voxels:
    from bosslib.workflows.export import ExportOptions, export

    options = ExportOptions(body.read(read_model(model).template), spacing_mm=spacing_mm, model=model)
    made = export(options, progress).phantom
    summary = f"The phantom has {' x '.join(map(str, made.grid.shape[::-1]))} voxels, and weighs {made.mass_kg:.1f} kg."
    return Voxels({"Phantom labels": Layer(made.labels, made.names)}, {"Phantom CT": made.hounsfield}, summary)


def check(snapshot: Snapshot, patient: Patient, model: Path | None, progress: Progress) -> tuple[Any, dict[str, Table]]:
    """The `CaseCheck`, and its tables."""
    from bosslib.surfaces.label_blobs import label_moments
    from bosslib.workflows.check import CheckOptions, check

    case = snapshot.case()
    (checked,) = check(CheckOptions(case, patient=patient, model=model), progress).cases.values()
    centres = {
        name: moments.centre.tolist()
        for label, moments in label_moments(case.segmentation)[0].items()
        if (meaning := meaning_of(label))
        for name in REGIONS[meaning.region]
    }

    def place(names: Sequence[str]) -> list[float]:
        return next((centres[name] for name in names if name in centres), [np.nan] * 3)

    findings = [(each.code, each.score, each.message, *place(each.structures)) for each in checked.findings]
    volumes = [
        (
            name,
            each.status,
            *np.array([each.volume_ml, each.expected_ml, each.volume_z], float).tolist(),
            *place([name]),
        )
        for name, each in sorted(checked.structures.items(), key=lambda item: -abs(item[1].volume_z or 0.0))
    ]
    return checked, {
        FINDINGS_TABLE: Table(("Finding", "Score", "Message", *PLACE), findings),
        STRUCTURES_TABLE: Table(("Structure", "Status", "Volume (ml)", "Expected", "z-score", *PLACE), volumes),
    }


def sample(options: Any, progress: Progress) -> dict[str, Any]:
    """From `SampleOptions` with an output. Each body's measures, by its name."""
    from bosslib.workflows.sample import sample

    return sample(options, progress).patients


def without_model(task: Task, progress: Progress) -> Any:
    """A `StudyResult` without its model, which is in the study's folder and cannot be pickled once it is used."""
    return replace(task(progress), model=None)


def load(files: Any, progress: Progress) -> tuple[Case, list[Layer]]:
    """From `CaseFiles`, with the masks packed into layers."""
    from bosslib.files.cases import read_case

    progress(0.5, "Reading the scan")
    case = read_case(files)
    return case, layers_of(case.segmentation)


def example(progress: Progress) -> tuple[Case, list[Layer]]:
    from bosslib.files.cases import CaseFiles
    from bosslib.workflows.demo import write_synthetic_case

    progress(0.0, "Making a synthetic scan")
    with TemporaryDirectory() as scratch:
        write_synthetic_case(Path(scratch, "case"))
        return load(CaseFiles(Path(scratch, "case")), progress)
