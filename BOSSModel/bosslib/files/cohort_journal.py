"""What `boss cohort` has registered into a study, so that it can resume, and its log."""

import hashlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

from bosslib.errors import InputError
from bosslib.files.archive import opened_archive, typed, write_archive
from bosslib.files.atomic import replacing_file
from bosslib.files.body_file import scan_in
from bosslib.files.cases import CaseFiles
from bosslib.files.cohorts import own_label_table
from bosslib.files.study import LOG, SOURCES


@dataclass(frozen=True)
class Source:
    """A case as it lies in its cohort's folder."""

    name: str
    place: str  # a digest of its path
    state: str  # a digest of all that its registration reads

    @classmethod
    def of(cls, name: str, files: CaseFiles) -> "Source":
        path = files.segmentation
        read = [path, *sorted(path.rglob("[!.]*")), own_label_table(path), Path(files.labels) if files.labels else None]
        stats = [(file.name, file.stat()) for file in read if file and file.is_file()]
        stamps = [(file, stat.st_size, stat.st_mtime_ns) for file, stat in stats]
        return cls(name, _digest(str(path)), _digest((stamps, files)))


class Journal:
    """One small file a source, so that the cost of a record does not grow with the cohort."""

    def __init__(self, study: Path) -> None:
        self.log_path, self._folder = study / LOG, study / SOURCES
        self._records: dict[str, tuple[Source, str]] = {}  # by place
        self._sources: dict[str, set[Source]] = defaultdict(set)  # by scan
        for path in self._folder.glob("[!.]*.boss"):
            # The case of a damaged record is registered again.
            with suppress(InputError), opened_archive(path, "source") as (header, _):
                source = Source(**{key: typed(key, text, str) for key, text in header["source"].items()})
                self._remember(source, scan_in(header))

    def scan_at(self, source: Source) -> str | None:
        """The scan that was last registered from this source's place, even if its files have changed since."""
        return self._records[source.place][1] if source.place in self._records else None

    def sources_of(self, scan: str | None) -> set[Source]:
        return self._sources.get(scan or "", set())

    def record(self, source: Source, scan: str) -> None:
        with replacing_file(self._folder / f"{source.place}.boss") as draft:
            write_archive(draft, "source", {"source": asdict(source), "scan": scan}, {}, compress=False)
        self._remember(source, scan)

    def log(self, name: str, event: str, trace: str = "") -> None:
        line = " ".join(f"{name}: {event}".splitlines())
        with self.log_path.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(f"{datetime.now():%Y-%m-%d %H:%M:%S} {line}\n{trace}")

    def _remember(self, source: Source, scan: str) -> None:
        if source.place in self._records:
            old_source, old_scan = self._records[source.place]
            self._sources[old_scan].remove(old_source)
        self._records[source.place] = source, scan
        self._sources[scan].add(source)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:24]
