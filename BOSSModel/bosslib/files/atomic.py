"""Writing so that a failure leaves nothing half done, and nothing of the user's is overwritten."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bosslib.errors import InputError

MANIFEST = ".boss-files.json"  # what BOSS wrote in a folder, and so may replace


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the file's place when the block ends well."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_results(folder: Path) -> Iterator[Path]:
    """An empty draft folder, whose files replace BOSS's earlier ones in the folder when the block ends well."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the results.")
    home = folder if folder.exists() else next(parent for parent in folder.resolve().parents if parent.exists())
    draft = home / f".{uuid.uuid4().hex}.part"
    draft.mkdir()
    try:
        yield draft
        _publish(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _publish(draft: Path, folder: Path) -> None:
    names = {file.relative_to(draft).as_posix() for file in draft.rglob("*") if file.is_file()} - {MANIFEST}
    (draft / MANIFEST).write_text(json.dumps(sorted(names)))
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft.rename(folder)
        return
    listed = json.loads((folder / MANIFEST).read_bytes()) if (folder / MANIFEST).exists() else []
    ours = {name for name in listed if (folder / name).resolve().is_relative_to(folder.resolve())}
    if foreign := sorted(name for name in names - ours if (folder / name).exists()):
        raise InputError(f"{folder / foreign[0]} exists, and BOSS did not write it. Give another output folder.")
    with replacing_file(folder / MANIFEST) as both:  # so that a run after a kill knows all these files for its own
        both.write_text(json.dumps(sorted(names | ours)))
    for name in ours:
        (folder / name).unlink(missing_ok=True)
    for name in [*sorted(names, key=lambda name: name.endswith("report.json")), MANIFEST]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
