"""`labels.nii.gz` and `labels.json`, as in a case folder."""

import json
from pathlib import Path

from bosslib.files.images import write_nifti
from bosslib.phantoms.phantom import Phantom


def write(folder: Path, phantom: Phantom) -> None:
    write_nifti(folder / "labels.nii.gz", phantom.labels)
    (folder / "labels.json").write_text(json.dumps(phantom.names, indent=2), encoding="utf-8")
