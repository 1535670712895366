"""`body.boss`: a registered or estimated body."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.patient import Patient
from bosslib.errors import InputError
from bosslib.files.archive import opened_archive, write_archive
from bosslib.model.body import Body
from bosslib.model.skeleton import Pose
from bosslib.model.template import Template

BODY_FILE = "body.boss"


def write_body(path: Path, body: Body) -> None:
    header = {
        "template": body.template,
        "scan": body.scan,
        "status": body.status,
        "errors_mm": body.errors_mm,
        "patient": asdict(body.patient),
        "findings": [asdict(finding) for finding in body.findings],
    }
    arrays = {
        "vertices": body.vertices.astype(np.float32),
        "rotations": body.pose.rotations,
        "translation": body.pose.translation,
        "observed": body.observed,
        "residuals": body.residuals.astype(np.float16),
    }
    if body.deviations is not None:
        arrays["deviations"] = body.deviations.astype(np.float16)
    write_archive(path, "body", header, arrays, compress=False)


def read_body(path: Path, template: Template) -> Body:
    """From a body file, or from the result folder that holds one."""
    path = path / BODY_FILE if path.is_dir() else path
    with opened_archive(path, "body") as (header, arrays):
        if header["template"] != template.fingerprint:
            raise InputError(f"{path} was made with another template. Register its scan again with this model.")
        return Body(
            template=header["template"],
            vertices=arrays["vertices"].reshape(template.mesh.points.shape).astype(float),
            pose=Pose(arrays["rotations"], arrays["translation"]),
            observed=arrays["observed"],
            residuals=arrays["residuals"].astype(float),
            status=header["status"],
            errors_mm=header["errors_mm"],
            patient=Patient(**header["patient"]),
            findings=tuple(
                Finding(row["code"], tuple(row["structures"]), row["message"]) for row in header["findings"]
            ),
            scan=header["scan"],
            deviations=arrays["deviations"].astype(float) if "deviations" in arrays else None,
        )
