"""A registered body's `body.boss`, kept in a text node so that it is saved with the scene.

The models lack the pose, and the user may edit or delete them, so a study learns from this copy.
"""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bosslib.errors import InputError
from bosslib.files.body_file import BODY_FILE, write_body
from bosslib.model.body import Body
from bosslib.scene.folders import add_member, source_of

BODY_ROLE = "BOSS.Body"


def store_body(folder: Any, body: Body) -> None:
    node = folder.GetNodeReference(BODY_ROLE) or add_member(folder, BODY_ROLE, "vtkMRMLTextNode", "BOSS body data")
    with TemporaryDirectory() as scratch:
        path = Path(scratch, BODY_FILE)
        write_body(path, body)
        node.SetText(b64encode(path.read_bytes()).decode())


@contextmanager
def body_files(folders: Sequence[Any]) -> Iterator[list[Path]]:
    """The stored bodies as temporary result folders, each named after its segmentation."""
    if not folders or None in folders:
        raise InputError("No registered body is chosen. Make one with BOSS Registration, and choose it.")
    with TemporaryDirectory() as scratch:
        yield [_write_stored(folder, Path(scratch, str(number))) for number, folder in enumerate(folders)]


def _write_stored(folder: Any, parent: Path) -> Path:
    node = folder.GetNodeReference(BODY_ROLE)
    if node is None:
        raise InputError(f"'{folder.GetName()}' holds no registration. Register the segmentation, and add that result.")
    try:
        content = b64decode(node.GetText())
    except ValueError as error:
        raise InputError(f"The body data of '{folder.GetName()}' is damaged. Register it again.") from error
    result = parent / (re.sub(r"[^\w-]+", "_", (source_of(folder) or folder).GetName())[:80] or "case")
    result.mkdir(parents=True)
    (result / BODY_FILE).write_bytes(content)
    return result
