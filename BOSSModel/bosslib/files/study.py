"""A study: a folder of registered cases, with the model learned from them. docs/studies.md describes its files."""

import filecmp
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bosslib.errors import InputError
from bosslib.files.archive import opened_archive, write_archive
from bosslib.files.atomic import DRAFT, replacing_file
from bosslib.files.lock import locked
from bosslib.files.model_file import SHIPPED_MODEL, read_model, write_model
from bosslib.files.study_cases import CASES, SAMPLES, StudyCases
from bosslib.files.tables import write_table
from bosslib.model.body_model import BodyModel

SETTINGS, BASE, MODEL, LISTING = "study.boss", "base.boss", "model.boss", "cases.csv"
SOURCES, LOG = "sources", "cohort.log"


@dataclass(frozen=True)
class Study:
    folder: Path

    @property
    def model_path(self) -> Path:
        return self.folder / MODEL

    @property
    def base_path(self) -> Path:
        return self.folder / BASE

    @property
    def exists(self) -> bool:
        """The folder of cases is made last, so a study that was killed while it was made is still new."""
        return (self.folder / SETTINGS).is_file() and (self.folder / CASES).is_dir()

    @property
    def from_scratch(self) -> bool:
        with opened_archive(self.folder / SETTINGS, "study") as (header, _):
            return bool(header["from_scratch"])

    def base_file(self, start_from: Path | None) -> Path:
        """The study's own base, or the model that it would start from if it is new. Nothing is written."""
        if not self.exists:
            taken = any((self.folder / name).exists() for name in (BASE, MODEL, LISTING, CASES, SAMPLES, SOURCES, LOG))
            if self.folder.is_file() or (taken and not (self.folder / SETTINGS).exists()):
                raise InputError(
                    f"{self.folder} is no BOSS study, and holds files that one would replace. Give a new folder."
                )
            return start_from or SHIPPED_MODEL
        if start_from and not any(
            start_from.is_file() and own.is_file() and filecmp.cmp(start_from, own, shallow=False)
            for own in (self.base_path, self.model_path)
        ):
            raise InputError(
                f"{self.folder} started from another model than {start_from}. Leave out --model, or start a new study."
            )
        return self.base_path

    def base(self, start_from: Path | None) -> BodyModel:
        return read_model(self.base_file(start_from))

    @contextmanager
    def editing(self, start_from: Path | None, from_scratch: bool | None = None) -> Iterator[StudyCases]:
        """The cases, for one writer at a time. A new study is made. `from_scratch` is kept as it is if None."""
        self.base_file(start_from)
        self.folder.mkdir(parents=True, exist_ok=True)
        with locked(self.folder / ".lock") as held:
            if not held:
                raise InputError(f"{self.folder} is on a file system without file locks. Keep the study on another.")
            base = self.base_file(start_from)  # another writer may have made the study meanwhile
            known = (self.folder / SETTINGS).exists()
            before = known and self.from_scratch
            if not known or from_scratch not in (None, before):
                with replacing_file(self.folder / SETTINGS) as draft:
                    write_archive(draft, "study", {"from_scratch": bool(from_scratch)}, {}, compress=False)
            if not self.exists:
                _copy(base, self.base_path)
                self.restore_base()
            for name in (SAMPLES, SOURCES, CASES):
                (self.folder / name).mkdir(exist_ok=True)
            for name in (".", SAMPLES, SOURCES, CASES):
                for left in filter(Path.is_file, (self.folder / name).glob(DRAFT)):
                    left.unlink()
            yield StudyCases(self.folder)

    def write_model(self, model: BodyModel) -> None:
        with replacing_file(self.model_path) as draft:
            write_model(draft, model)

    def restore_base(self) -> None:
        _copy(self.base_path, self.model_path)

    def write_listing(self, reasons: Mapping[str, str | None]) -> None:
        """Each case by name, with the reason why it is held back, if it is."""
        with replacing_file(self.folder / LISTING) as draft:
            rows = [(name, "held back" if reason else "admitted", reason) for name, reason in sorted(reasons.items())]
            write_table(draft, ("case", "status", "reason"), rows)


def _copy(source: Path, target: Path) -> None:
    with replacing_file(target) as draft:
        shutil.copyfile(source, draft)
