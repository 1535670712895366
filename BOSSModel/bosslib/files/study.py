"""A study: a folder of registered cases, with the model learned from them. docs/studies.md describes its files."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from bosslib.errors import InputError
from bosslib.files.archive import opened_archive, typed, write_archive
from bosslib.files.atomic import DRAFT, check_replaceable, checksum, copy_file, replacing_file, replacing_output
from bosslib.files.lock import locked
from bosslib.files.model_file import MODEL, SHIPPED_MODEL, model_file, read_model, write_model
from bosslib.files.study_cases import CASES, REPLACED, SAMPLES, StudyCases
from bosslib.files.tables import write_table
from bosslib.model.body_model import BodyModel

SETTINGS, BASE, LISTING = "study.boss", "base.boss", "cases.csv"
SOURCES, LOG = "sources", "cohort.log"
FOLDERS = (SAMPLES, SOURCES, REPLACED, CASES)


@dataclass(frozen=True)
class Settings:
    from_scratch: bool
    base_checksum: str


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
    def settings(self) -> Settings:
        with opened_archive(self.folder / SETTINGS, "study") as (header, _):
            return Settings(
                typed("a setting", header["from_scratch"], bool), typed("base", header["base_checksum"], str)
            )

    def base_file(self, start_from: Path | None) -> Path:
        """The study's own base, or the model that it would start from if it is new. Nothing is written."""
        start_from = start_from and model_file(start_from)
        if not self.exists:
            taken = any(os.path.lexists(self.folder / name) for name in (BASE, MODEL, LISTING, LOG, *FOLDERS))
            if self.folder.is_file() or (taken and not (self.folder / SETTINGS).exists()):
                raise InputError(
                    f"{self.folder} is no BOSS study, and holds files that one would replace. Give a new folder."
                )
            return start_from or SHIPPED_MODEL
        if (base := checksum(self.base_path.resolve())) != self.settings.base_checksum:
            raise InputError(
                f"{self.base_path} is missing, damaged or replaced. Copy the model that the study started from there."
            )
        if start_from and (checksum(start_from.resolve()) or "") not in (base, checksum(self.model_path)):
            raise InputError(
                f"{self.folder} started from another model than {start_from}. Leave out --model, or start a new study."
            )
        return self.base_path

    @contextmanager
    def editing(self, start_from: Path | None, from_scratch: bool | None = None) -> Iterator[StudyCases]:
        """The cases, for one writer at a time. A new study is made. `from_scratch` is kept as it is if None."""
        self.base_file(start_from)
        self.folder.mkdir(parents=True, exist_ok=True)
        with locked(self.folder / ".lock") as held:
            if not held:
                raise InputError(f"{self.folder} is on a file system without file locks. Keep the study on another.")
            origin = self.base_file(start_from)  # another writer may have made the study meanwhile
            base = read_model(origin)
            for name in (MODEL, LISTING):
                check_replaceable(self.folder / name)
            for name in (".", *FOLDERS):
                for left in filter(Path.is_file, (self.folder / name).glob(DRAFT)):
                    left.unlink()
            if not self.exists:
                self._make(origin)
            for name in (SAMPLES, SOURCES, CASES):
                (self.folder / name).mkdir(exist_ok=True)
            if from_scratch not in (None, self.settings.from_scratch):
                self._write_settings(replace(self.settings, from_scratch=bool(from_scratch)))
            yield StudyCases(self.folder, base, self.settings.base_checksum)

    def publish(self, model: BodyModel | None, reasons: Mapping[str, str | None]) -> None:
        """The learned model, or the base if None, and each case by name with the reason why it is held back, if any."""
        rows = [(name, "held back" if reason else "admitted", reason) for name, reason in sorted(reasons.items())]
        with replacing_output(self.folder / LISTING) as listing, replacing_output(self.model_path) as draft:
            write_table(listing, ("case", "status", "reason"), rows)
            if model:
                write_model(draft, model)
            else:
                shutil.copyfile(self.base_path, draft)

    def _make(self, base: Path) -> None:
        """The settings come first: they mark the other files as BOSS's own."""
        if (self.folder / SETTINGS).exists() and checksum(self.base_path) not in (None, self.settings.base_checksum):
            raise InputError(f"{self.base_path} exists, and BOSS did not write it. Give a new folder.")
        self.base_path.unlink(missing_ok=True)
        self._write_settings(Settings(False, str(checksum(base.resolve()))))
        copy_file(base, self.base_path)
        self.publish(None, {})

    def _write_settings(self, settings: Settings) -> None:
        with replacing_file(self.folder / SETTINGS) as draft:
            write_archive(draft, "study", asdict(settings), {}, compress=False)
