"""The jobs of BOSS Registration, and those that make something of any body."""

from functools import partial
from pathlib import Path
from typing import Any

from bosslib.anatomy.patient import Patient
from bosslib.files.cases import CaseFiles
from bosslib.files.scene_content import Kind, Table
from bosslib.progress import Progress, silent
from bosslib.scene import tasks
from bosslib.scene.cases import Inputs
from bosslib.scene.folders import find_folder, folder_for
from bosslib.scene.jobs import Job
from bosslib.scene.results import show, show_voxels, stored_body
from bosslib.scene.tables import put_table


def surfaces_job(inputs: Inputs, progress: Progress = silent) -> Job:
    return Job(partial(tasks.surfaces, inputs.snapshot(progress)), partial(show, source=inputs.owner))


def register_job(inputs: Inputs, patient: Patient, model: Path | None, progress: Progress = silent) -> Job:
    return Job(partial(tasks.register, inputs.snapshot(progress), patient, model), partial(show, source=inputs.owner))


def check_job(inputs: Inputs, patient: Patient, model: Path | None, progress: Progress = silent) -> Job:
    """It puts its tables in a folder of their own, and gives the `CaseCheck`."""
    task, owner = partial(tasks.check, inputs.snapshot(progress), patient, model), inputs.owner

    def finish(outcome: tuple[Any, dict[str, Table]]) -> Any:
        checked, tables = outcome
        for title, table in tables.items():
            put_table(folder_for(Kind.CHECKED, owner), title, table)
        return checked

    return Job(task, finish)


def check_folder_job(cases: Path, output: Path, labels: str | None, model: Path | None) -> Job:
    """It gives the `CheckResult`."""
    from bosslib.workflows.check import CheckOptions, check

    return Job(
        partial(check, CheckOptions(CaseFiles(cases, labels=labels), output, model=model)), starts_processes=True
    )


def complete_job(
    inputs: Inputs, spacing_mm: float | None, output: Path | None, model: Path | None, progress: Progress = silent
) -> Job:
    """It gives the new nodes by title, and a summary."""
    snapshot, folder = inputs.snapshot(progress), find_folder(Kind.REGISTERED, inputs.owner)
    task = partial(tasks.complete, stored_body(folder, Kind.REGISTERED), snapshot, spacing_mm, output, model)
    return Job(task, lambda voxels: (show_voxels(folder, voxels), voxels.summary))


def phantom_job(folder: Any, spacing_mm: float, model: Path | None) -> Job:
    """It gives the new nodes by title, and a summary."""
    task = partial(tasks.phantom, stored_body(folder), spacing_mm, model)
    return Job(task, lambda voxels: (show_voxels(folder, voxels), voxels.summary))


def export_job(folder: Any, form: str, output: Path, spacing_mm: float, model: Path | None) -> Job:
    """It gives a summary."""
    return Job(partial(tasks.export, stored_body(folder), form, output, spacing_mm, model))


def sample_job(**options: Any) -> Job:
    """With the fields of `SampleOptions`. It gives each body's measures, by its name."""
    from bosslib.workflows.sample import SampleOptions

    return Job(partial(tasks.sample, SampleOptions(**options, jobs=None)), starts_processes=True)
