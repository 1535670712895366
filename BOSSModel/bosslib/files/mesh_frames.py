"""Placing mesh files that do not say whether they are LPS or RAS. The two differ by a half turn about the body."""

from collections.abc import Mapping
from pathlib import Path

from bosslib.anatomy.findings import Finding
from bosslib.errors import InputError
from bosslib.files.meshes import StoredMesh
from bosslib.geometry.volume import Volume
from bosslib.surfaces.ct_agreement import agreement
from bosslib.surfaces.segmentation import Segmentation

CLEARLY_BETTER = 0.15


def placed_meshes(path: Path, stored: Mapping[str, StoredMesh], frame: str | None, ct: Volume | None) -> Segmentation:
    """Those without a tag are in the declared frame. Else they are LPS, unless the CT says otherwise."""
    meshes = {label: each.in_ras(frame) for label, each in stored.items()}
    untagged = [label for label, each in stored.items() if not each.frame]
    if not untagged:
        return Segmentation(meshes=meshes)
    if ct:
        taken, other = ("RAS", "LPS") if frame == "RAS" else ("LPS", "RAS")
        shares = [agreement({label: stored[label].in_ras(x) for label in untagged}, ct) for x in (taken, other)]
        if shares[1] > max(shares[0] + CLEARLY_BETTER, 0.5):
            raise InputError(
                f"{path} does not match the CT in {taken} coordinates, but would in {other}: {shares[0]:.0%} against "
                f"{shares[1]:.0%} of the surface lies on the right tissue. Give --mesh-frame {other}."
            )
        if shares[0] > shares[1] + CLEARLY_BETTER:
            return Segmentation(meshes=meshes)
    message = (
        f"{len(untagged)} of the mesh files do not say whether they are LPS or RAS, and were taken as LPS. "
        "If they are RAS, the body is turned face down: give --mesh-frame RAS."
    )
    return Segmentation(meshes=meshes, findings=() if frame else (Finding("mesh_frame_assumed", (), message),))
