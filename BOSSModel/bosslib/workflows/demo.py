"""The whole chain on a synthetic scan, which is made from the model itself."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bosslib.anatomy.patient import FACTS, Patient
from bosslib.files.atomic import replacing_results
from bosslib.files.cases import CaseFiles
from bosslib.files.images import write_nifti
from bosslib.files.model_file import read_model
from bosslib.phantoms.synthetic import synthetic_scan
from bosslib.phantoms.voxels import LABELS
from bosslib.progress import Progress, silent, span
from bosslib.workflows.add import AddOptions, AddResult, add
from bosslib.workflows.estimate import EstimateOptions, EstimateResult, estimate
from bosslib.workflows.register import RegisterOptions, RegisterResult, register
from bosslib.workflows.surfaces import SurfacesOptions, make_surfaces

PATIENT = Patient("F", 166, 68)


@dataclass(frozen=True)
class DemoOptions:
    output: Path
    model: Path | None = None  # in place of the shipped one


@dataclass(frozen=True)
class DemoResult:
    registered: RegisterResult
    added: AddResult
    estimated: EstimateResult


def demo(options: DemoOptions, progress: Progress = silent) -> DemoResult:
    folder, model = options.output, options.model
    progress(0.0, "Making a synthetic scan")
    write_synthetic_case(folder / "synthetic-scan", model)
    files = CaseFiles(folder / "synthetic-scan")
    case = make_surfaces(SurfacesOptions(files, folder / "surfaces"), span(progress, 0.1, 0.2)).case
    registered = register(RegisterOptions(case, folder / "registered", model=model), span(progress, 0.2, 0.65))
    added = add(AddOptions([folder / "registered"], folder / "study", model), span(progress, 0.65, 0.8))
    placing = EstimateOptions(PATIENT, case, folder / "default-patient", added.model_path)
    return DemoResult(registered, added, estimate(placing, span(progress, 0.8, 1.0)))


def write_synthetic_case(folder: Path, model: Path | None = None) -> None:
    """A case folder with a synthetic torso's labels and CT."""
    labels, ct = synthetic_scan(read_model(model), PATIENT, np.random.default_rng(7))
    names = {value: name for value, name in LABELS.items() if name != "skin"}
    with replacing_results(folder) as draft:
        write_nifti(draft / "labels.nii.gz", labels)
        write_nifti(draft / "ct.nii.gz", ct)
        (draft / "labels.json").write_text(json.dumps(names, indent=2))
        (draft / "patient.json").write_text(
            json.dumps({"synthetic": True, **{fact: getattr(PATIENT, fact) for fact in FACTS[:4]}}, indent=2)
        )
