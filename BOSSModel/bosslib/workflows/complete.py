"""Extending a partial or truncated scan to the whole body."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bosslib.errors import InputError
from bosslib.files.atomic import replacing_results
from bosslib.files.body_file import read_body
from bosslib.files.images import read_volume, write_nifti
from bosslib.files.kept_scan import read_kept_scan
from bosslib.files.model_file import read_model
from bosslib.geometry.volume import Volume
from bosslib.model.body import Body
from bosslib.parallel import thread_map
from bosslib.phantoms.completion import Completion, completed
from bosslib.phantoms.phantom import present_meshes
from bosslib.progress import Progress, silent, span
from bosslib.registration.pipeline import register_scan
from bosslib.registration.situs import model_for
from bosslib.surfaces.segmentation import Case
from bosslib.workflows.surfaces import SurfacesOptions, make_surfaces


@dataclass(frozen=True)
class CompleteOptions:
    body: Body | Path  # a registered body, or the result folder that holds one
    case: Case | None = None  # what it was registered to; a result folder keeps its own
    ct: Path | None = None  # in place of the case's
    output: Path | None = None  # the folder to write, if any
    spacing_mm: float | None = None  # resamples the scan; by default its voxels stay as they are
    model: Path | None = None  # in place of the shipped one


@dataclass(frozen=True)
class CompleteResult:
    completion: Completion

    @property
    def summary(self) -> str:
        done = self.completion
        body = done.labels.voxels > 0
        whole, measured = np.count_nonzero(body), np.count_nonzero(body & done.measured.voxels)
        size = " x ".join(map(str, body.shape[::-1]))
        return f"Completed to {size} voxels. The scan shows {measured / whole:.0%} of the body; the rest is inferred."


def complete(options: CompleteOptions, progress: Progress = silent) -> CompleteResult:
    if options.spacing_mm is not None and not 0 < options.spacing_mm < np.inf:
        raise InputError(f"{options.spacing_mm:g} mm is no voxel size. Give a spacing above 0.")
    progress(0.0, "Reading the scan")
    model = read_model(options.model)
    body = read_body(options.body, model.template, meshes_only=True) if isinstance(options.body, Path) else options.body
    given = make_surfaces(SurfacesOptions(_case_of(options)), span(progress, 0.05, 0.2))
    case, scan = given.case, given.scan
    if options.ct and any(finding.code == "ct_mismatch" for finding in scan.findings):
        raise InputError(f"{options.ct} does not match the labels of {case.name}. Give the CT that was segmented.")
    # An estimate, a model fit, or a body that has not met this CT's skin would leave a step at the seam.
    if options.ct or body.scan != scan.fingerprint or ("skin" in scan.surfaces and "skin" not in body.errors_mm):
        body = register_scan(model_for(model, case), scan, body.patient, span(progress, 0.2, 0.6))
    progress(0.6, "Completing the scan")
    completion = completed(present_meshes(model.template, body), case, scan, options.spacing_mm)
    if options.output:
        progress(0.8, "Writing the volumes")
        _write(options.output, completion, [_folder_of(options.body), options.ct, options.model])
    progress(1.0, "Completed")
    return CompleteResult(completion)


def _folder_of(body: Body | Path) -> Path | None:
    return None if isinstance(body, Body) else body.parent if body.is_file() else body


def _case_of(options: CompleteOptions) -> Case:
    folder = _folder_of(options.body)
    case = options.case or (read_kept_scan(folder) if folder else None)
    if not case:
        raise InputError("A body in memory does not hold its scan. Give the case that it was registered to.")
    return replace(case, ct=read_volume(options.ct)) if options.ct else case


def _write(folder: Path, done: Completion, inputs: list[Path | None]) -> None:
    volumes = {"ct": done.ct} if done.ct else {}
    volumes |= {"labels": done.labels, "measured": Volume(done.measured.voxels.view(np.uint8), done.measured.grid)}
    with replacing_results(folder, inputs) as draft:
        thread_map(lambda name: write_nifti(draft / f"{name}.nii.gz", volumes[name]), volumes)
        (draft / "labels.json").write_text(json.dumps(done.names, indent=2), encoding="utf-8")
