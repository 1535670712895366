"""`body.boss`: a registered or estimated body."""

import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.patient import Patient
from bosslib.errors import InputError
from bosslib.files.archive import amount, opened_archive, require, typed, within, write_archive
from bosslib.model.body import Body
from bosslib.model.skeleton import Pose
from bosslib.model.template import Template

BODY_FILE = "body.boss"
STORED_TYPES = {"vertices": np.float32, "residuals": np.float16, "deviations": np.float16}
STATUSES = {"observed", "partial", "inferred", "absent"}


def write_body(path: Path, body: Body) -> None:
    header = {
        "template": body.template,
        "scan": body.scan,
        "status": body.status,
        "errors_mm": body.errors_mm,
        "patient": asdict(body.patient),
        "has_deviations": body.deviations is not None,
        "findings": [finding.entry for finding in body.findings],
    }
    pose = {"rotations": body.pose.rotations, "translation": body.pose.translation}
    write_archive(path, "body", header, {**_rounded(body), **pose, "observed": body.observed}, compress=False)


def as_stored(body: Body) -> Body:
    """What reading its file would give."""
    fields: dict[str, Any] = {name: array.astype(float) for name, array in _rounded(body).items()}
    return replace(body, **fields)


def _rounded(body: Body) -> dict[str, np.ndarray]:
    fields = {name: getattr(body, name) for name in STORED_TYPES}
    return {name: array.astype(STORED_TYPES[name]) for name, array in fields.items() if array is not None}


def read_body(path: Path, template: Template, meshes_only: bool = False) -> Body:
    """From a body file, or from the result folder that holds one.

    If only its meshes will be used, the template needs no more than the same triangles.
    """
    path = path / BODY_FILE if path.is_dir() else path
    with opened_archive(path, "body") as (header, arrays):
        made_with = typed("template", header["template"], str)
        if not (made_with.startswith(template.topology) if meshes_only else made_with == template.fingerprint):
            raise InputError(
                f"{path} was made with another template. Give the --model that made it, or register its scan "
                "again, with the study that it is for as --model."
            )
        count, status, errors = len(template.mesh.points), header["status"], header["errors_mm"]
        require(status.keys() == set(template.names) >= errors.keys(), "it names other structures")
        require(set(status.values()) <= STATUSES, "a status is unknown")
        residuals = arrays.shaped("residuals", "f", [count]).astype(float)
        within("residuals", residuals[~np.isnan(residuals)], 0)
        has_deviations = typed("has_deviations", header.get("has_deviations", False), bool)
        return Body(
            template=made_with,
            vertices=arrays.checked("vertices", "f", [count, 3]).astype(float),
            pose=Pose(
                arrays.checked("rotations", "f", [len(template.skeleton.names), 3]).astype(float),
                arrays.checked("translation", "f", [3]).astype(float),
            ),
            observed=arrays.shaped("observed", "b", [count]),
            residuals=residuals,
            status=status,
            errors_mm={name: amount("an error", error) for name, error in errors.items()},
            patient=_patient(header["patient"]),
            findings=tuple(map(_finding, typed("findings", header["findings"], list))),
            scan=scan_in(header),
            deviations=arrays.checked("deviations", "f", [count, 3], 0).astype(float) if has_deviations else None,
        )


def scan_in(header: dict[str, Any]) -> str:
    """The fingerprint of a scan, which is safe in a file name."""
    require(re.fullmatch(r"[\w-]{0,64}", header["scan"], re.ASCII), "its scan has no fingerprint")
    return header["scan"]


def _patient(fields: dict[str, Any]) -> Patient:
    try:
        patient = Patient(**fields)
    except InputError as error:
        raise ValueError(error) from error
    require(all(isinstance(source, str) for source in patient.sources.values()), "a source is no text")
    return patient


def _finding(row: dict[str, Any]) -> Finding:
    structures = tuple(typed("a structure", name, str) for name in typed("structures", row["structures"], list))
    return Finding(typed("a code", row["code"], str), structures, typed("a message", row["message"], str))
