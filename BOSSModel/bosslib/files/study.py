"""A study: a folder of registered cases, with the model learned from them.

base.boss         the model that the study started from, so that later releases do not change it
cases/NAME.boss   the registered bodies
model.boss        the base, updated with the cases
"""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bosslib.errors import InputError
from bosslib.files.archive import opened_archive
from bosslib.files.atomic import replacing_file
from bosslib.files.body_file import read_body, write_body
from bosslib.files.model_file import SHIPPED_MODEL, read_model, write_model
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel
from bosslib.model.template import Template


@dataclass(frozen=True)
class Study:
    folder: Path

    @property
    def model_path(self) -> Path:
        return self.folder / "model.boss"

    @property
    def base_path(self) -> Path:
        return self.folder / "base.boss"

    def base(self, start_from: Path | None) -> BodyModel:
        """The study's own base, or the model that it would start from if it is new. Nothing is written."""
        if not self.base_path.exists():
            if self.folder.is_file() or self.model_path.exists() or (self.folder / "cases").exists():
                raise InputError(
                    f"{self.folder} is no BOSS study, and holds files that one would replace. Give a new folder."
                )
            return read_model(start_from)
        if start_from and not any(
            start_from.exists() and start_from.read_bytes() == own.read_bytes() for own in self.folder.glob("*.boss")
        ):
            raise InputError(
                f"{self.folder} started from another model than {start_from}. Leave out --model, or start a new study."
            )
        return read_model(self.base_path)

    def create(self, start_from: Path | None) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        if not self.base_path.exists():
            with replacing_file(self.base_path) as draft:
                shutil.copyfile(start_from or SHIPPED_MODEL, draft)
        (self.folder / "cases").mkdir(exist_ok=True)

    def scans(self) -> dict[str, str]:
        """The name of each case, by the fingerprint of its scan."""
        scans = {}
        for path in sorted(self.folder.glob("cases/*.boss")):
            with opened_archive(path, "body") as (header, _):
                scans[header["scan"]] = path.stem
        return scans

    def put(self, name: str, body: Body) -> str:
        """Store a case, in place of any earlier one of the same scan. Returns the name that it got."""
        scans = self.scans()
        name = re.sub(r"[^\w.-]+", "_", name).strip("._")[:80] or "case"
        if name.casefold() in map(str.casefold, scans.values()):
            name = f"{name}-{body.scan[:6]}"
        name = scans.get(body.scan, name)
        with replacing_file(self.folder / "cases" / f"{name}.boss") as draft:
            write_body(draft, body)
        return name

    def bodies(self, template: Template) -> Iterator[Body]:
        """In an order that does not depend on their names, or on when they were added."""
        return (read_body(self.folder / "cases" / f"{name}.boss", template) for _, name in sorted(self.scans().items()))

    def write_model(self, model: BodyModel) -> None:
        with replacing_file(self.model_path) as draft:
            write_model(draft, model)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """One writer at a time; others wait. The system drops the lock if its process dies."""
        with (self.folder / ".lock").open("a+b") as file:
            if sys.platform == "win32":
                import msvcrt

                while True:
                    with suppress(OSError):  # raised after ten seconds of waiting
                        msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
                        break
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX)
            yield
