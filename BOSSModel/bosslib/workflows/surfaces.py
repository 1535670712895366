"""Surface models from a segmentation."""

from dataclasses import dataclass, replace
from pathlib import Path

from bosslib.files.cases import CaseFiles, read_case
from bosslib.files.model_file import read_model
from bosslib.files.results import write_surfaces
from bosslib.model.body_model import BodyModel
from bosslib.parallel import meanwhile
from bosslib.progress import Progress, silent, span
from bosslib.surfaces.extraction import extract_surfaces
from bosslib.surfaces.plausibility import plausible_case
from bosslib.surfaces.scan import Scan
from bosslib.surfaces.segmentation import Case


@dataclass(frozen=True)
class SurfacesOptions:
    case: Case | CaseFiles
    output: Path | None = None  # the folder to write, if any


@dataclass(frozen=True)
class SurfacesResult:
    case: Case  # as corrected
    scan: Scan


def make_surfaces(options: SurfacesOptions, progress: Progress = silent) -> SurfacesResult:
    progress(0.0, "Reading the scan")
    case, findings = plausible_case(read_case(options.case) if isinstance(options.case, CaseFiles) else options.case)
    scan = extract_surfaces(case, span(progress, 0.4, 0.8))
    scan = replace(scan, findings=(*findings, *scan.findings))
    if options.output:
        progress(0.8, "Writing the surfaces")
        write_surfaces(options.output, scan, case)
    progress(1.0, "Made the surfaces")
    return SurfacesResult(case, scan)


def model_and_surfaces(
    path: Path | None, case: Case | CaseFiles, progress: Progress
) -> tuple[BodyModel, SurfacesResult]:
    """What a fit starts from, read side by side. The path is that of a model in place of the shipped one."""

    def prepared() -> BodyModel:
        model = read_model(path)
        _ = model.template.basis.matrix, model.template.mesh.normals, model.template.mesh.point_areas  # cached
        return model

    with meanwhile(prepared) as model:
        given = make_surfaces(SurfacesOptions(case), progress)
    return model.result(), given
