"""The registered bodies of a study, each with a cache of what the shape space takes from it."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bosslib.errors import InputError
from bosslib.files.archive import opened_archive, write_archive
from bosslib.files.atomic import replacing_file
from bosslib.files.body_file import write_body
from bosslib.model.body import Body

CASES, SAMPLES = "cases", "samples"
MOST_CASES = 10_000


@dataclass(frozen=True, eq=False)
class Contribution:
    """What a case gives to the model: the fields of its sample, or the reason why it gives nothing."""

    scan: str
    method: str  # what computed it; a cache from another method is stale
    held_back: str | None
    sample: dict[str, np.ndarray]


class StudyCases:
    """Change them only within `Study.editing`."""

    def __init__(self, study: Path) -> None:
        self._study = study

    def path(self, name: str) -> Path:
        return self._study / CASES / f"{name}.boss"

    def names(self) -> list[str]:
        return sorted(path.stem for path in (self._study / CASES).glob("[!.]*.boss"))

    def scan(self, name: str) -> str:
        with opened_archive(self.path(name), "body") as (header, _):
            return str(header["scan"])

    @cached_property
    def by_scan(self) -> dict[str, str]:
        """The name of each case, by the fingerprint of its scan."""
        return {self.scan(name): name for name in self.names()}

    def put(self, name: str, body: Body, supersedes: str | None = None) -> str:
        """Store a case in place of one of the same scan, or else of the scan that it supersedes. Returns its name."""
        name = self.by_scan.get(body.scan) or self.by_scan.pop(supersedes or "", None) or self._free_name(name)
        self._cache_path(name).unlink(missing_ok=True)  # first, so that it never outlives its body
        with replacing_file(self.path(name)) as draft:
            write_body(draft, body)
        self.by_scan[body.scan] = name
        return name

    def drop(self, name: str) -> None:
        self._cache_path(name).unlink(missing_ok=True)
        self.path(name).unlink()

    def cached(self, name: str) -> Contribution | None:
        try:
            with opened_archive(self._cache_path(name), "sample") as (header, arrays):
                sample = {field: arrays[field] for field in header["fields"]}
                return Contribution(header["scan"], header["method"], header["held_back"], sample)
        except InputError:  # missing or damaged: the body gives it again
            return None

    def cache(self, name: str, given: Contribution) -> None:
        header = {"scan": given.scan, "method": given.method, "held_back": given.held_back, "fields": [*given.sample]}
        with replacing_file(self._cache_path(name)) as draft:
            write_archive(draft, "sample", header, given.sample, compress=False)

    def _cache_path(self, name: str) -> Path:
        return self._study / SAMPLES / f"{name}.boss"

    def _free_name(self, wanted: str) -> str:
        """Safe in a path and in a spreadsheet cell, and unique where the file system ignores case."""
        if len(self.by_scan) >= MOST_CASES:
            raise InputError(f"{self._study} has {MOST_CASES:,} cases, the most that a study holds. Start another.")
        name = stem = re.sub(r"[^\w.-]+", "_", wanted).strip("._-")[:60] or "case"
        taken, number = {known.casefold() for known in self.by_scan.values()}, 1
        while name.casefold() in taken:
            number += 1
            name = f"{stem}-{number}"
        return name
