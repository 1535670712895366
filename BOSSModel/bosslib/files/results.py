"""What a result folder holds: meshes, `body.boss`, `scan.boss`, `report.json` and `overlay.png`."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from bosslib import __version__
from bosslib.files.atomic import replacing_results
from bosslib.files.body_file import BODY_FILE, write_body
from bosslib.files.kept_scan import keep_scan
from bosslib.files.meshes import write_mesh
from bosslib.geometry.mesh import Mesh
from bosslib.model.body import Body
from bosslib.model.template import Template
from bosslib.surfaces.scan import Scan
from bosslib.surfaces.segmentation import Case


def write_surfaces(folder: Path, scan: Scan, case: Case) -> None:
    report = {
        "structures": {
            name: {
                "status": "partial" if surface.partial or surface.cut.any() else "observed",
                "volume_ml": round(surface.mesh.volume_ml, 2),
            }
            for name, surface in scan.surfaces.items()
        },
        "findings": [finding.entry for finding in scan.findings],
        "unused_labels": scan.unused_labels,
    }
    with replacing_results(folder, _inputs(case)) as draft:
        (draft / "meshes").mkdir()
        for name, surface in scan.surfaces.items():
            write_mesh(draft / "meshes" / f"{name}.ply", surface.mesh, cut=surface.cut)
        _write_summary(draft, report, {name: surface.mesh for name, surface in scan.surfaces.items()}, case, "Surfaces")


def write_result(folder: Path, template: Template, body: Body, title: str, case: Case | None, **details: Any) -> None:
    """A registered or estimated body. The details are further entries of its report."""
    with writing_result(folder, template, body, title, case, **details) as draft:
        if case:
            keep_scan(draft, case)


@contextmanager
def writing_result(
    folder: Path, template: Template, body: Body, title: str, case: Case | None, **details: Any
) -> Iterator[Path]:
    """As `write_result`, without the scan. Further files may be written in the draft folder."""
    meshes, values = (
        template.parts(body.vertices),
        {"observed": body.observed, "residual": np.nan_to_num(body.residuals, nan=-1)},
    )
    if body.deviations is not None:
        values["deviation"] = np.linalg.norm(body.deviations, axis=1)
    report = {
        "patient": asdict(body.patient),
        "structures": {
            name: {
                "status": body.status[name],
                "volume_ml": round(mesh.volume_ml, 2),
                "error_mm": round(body.errors_mm[name], 3) if name in body.errors_mm else None,
                **(
                    {"deviation_mm": round(values["deviation"][template.span(name)].mean(), 2)}
                    if "deviation" in values
                    else {}
                ),
            }
            for name, mesh in meshes.items()
        },
        "findings": [finding.entry for finding in body.findings],
        **details,
    }
    with replacing_results(folder, _inputs(case)) as draft:
        (draft / "meshes").mkdir()
        for name, mesh in meshes.items():
            write_mesh(
                draft / "meshes" / f"{name}.ply", mesh, **{key: v[template.span(name)] for key, v in values.items()}
            )
        write_body(draft / BODY_FILE, body)
        _write_summary(
            draft, report, {n: mesh for n, mesh in meshes.items() if body.status[n] != "absent"}, case, title
        )
        yield draft


def _inputs(case: Case | None) -> list[Path]:
    """A case that was read from files is named by its path."""
    return [Path(case.name)] if case and Path(case.name).exists() else []


def _write_summary(
    folder: Path, report: dict[str, Any], meshes: Mapping[str, Mesh], case: Case | None, title: str
) -> None:
    (folder / "report.json").write_text(json.dumps({"boss_version": __version__, **report}, indent=2), encoding="utf-8")
    if case and (case.ct or case.segmentation.masks):
        from bosslib.files.overlay import draw_overlay  # an estimate without a scan need not wait for pillow

        draw_overlay(case, meshes, title).save(folder / "overlay.png", compress_level=2)
