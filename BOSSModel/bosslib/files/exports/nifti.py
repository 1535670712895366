"""`labels.nii.gz` and `labels.json`, as in a case folder."""

import json
from pathlib import Path

from bosslib.files.exports.masses import write_masses
from bosslib.files.images import stem_of, write_nifti
from bosslib.phantoms.phantom import Phantom


def write(path: Path, phantom: Phantom) -> None:
    stem = stem_of(path)
    write_nifti(path, phantom.labels)
    path.with_name(f"{stem}.json").write_text(json.dumps(phantom.names, indent=2), encoding="utf-8")
    write_masses(path.with_name(f"{stem}_masses.csv"), phantom)
