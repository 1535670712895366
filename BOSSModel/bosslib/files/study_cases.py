"""The registered bodies of a study, each with a cache of what the shape space takes from it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bosslib import __version__
from bosslib.errors import InputError
from bosslib.files.archive import opened_archive, require, typed, within, write_archive
from bosslib.files.atomic import copy_file, replacing_file
from bosslib.files.body_file import scan_in, write_body
from bosslib.files.case_names import FreeNames
from bosslib.learning.samples import Sample
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel

CASES, SAMPLES, REPLACED = "cases", "samples", "replaced"
MOST_CASES = 10_000


@dataclass(frozen=True)
class HeldBack:
    reason: str


Contribution = Sample | HeldBack
"""What a case gives to the model."""


class StudyCases:
    """Change them only within `Study.editing`."""

    def __init__(self, study: Path, base: BodyModel, base_checksum: str) -> None:
        self.base, self.base_checksum = base, base_checksum
        self._study = study
        self._headers: dict[str, tuple[str, str]] = {}

    def path(self, name: str) -> Path:
        return self._study / CASES / f"{name}.boss"

    def names(self) -> list[str]:
        return sorted(path.stem for path in (self._study / CASES).glob("[!.]*.boss"))

    def scan(self, name: str) -> str:
        return self._header(name)[0]

    @cached_property
    def by_scan(self) -> dict[str, str]:
        """The name of each case, by the fingerprint of its scan."""
        return {self.scan(name): name for name in self.names()}

    def check_room(self, scans: Collection[str]) -> None:
        if (count := len(self.by_scan) + sum(scan not in self.by_scan for scan in scans)) > MOST_CASES:
            raise InputError(f"{self._study} would have {count:,} cases, and holds {MOST_CASES:,}. Start another.")

    def put(self, name: str, body: Body, supersedes: str | None = None) -> str:
        """Store a case in place of one of the same scan, or else of the scan that it supersedes. Returns its name."""
        replaced = body.scan if body.scan in self.by_scan else supersedes or ""
        if replaced not in self.by_scan:
            self.check_room([body.scan])
        name = self.by_scan.pop(replaced, "") or self._free_names.take(name)
        with replacing_file(self.path(name)) as draft:
            write_body(draft, body)
        self._headers.pop(name, None)
        self.by_scan[body.scan] = name
        return name

    def keep_copy(self, name: str) -> Path:
        """Before another scan takes its place: that may be a correction, or another patient under the same name."""
        copy = self._study / REPLACED / f"{name}.{self.scan(name)}.boss"
        copy.parent.mkdir(exist_ok=True)
        copy_file(self.path(name), copy)
        return copy

    def drop(self, name: str) -> None:
        self._cache_path(name).unlink(missing_ok=True)
        self.path(name).unlink()

    def cached(self, name: str) -> Contribution | None:
        origin, space, template = self._origin(name), self.base.space, self.base.template
        try:
            with opened_archive(self._cache_path(name), "sample") as (header, arrays):
                require(header["origin"] == origin, "it is stale")
                if "held_back" in header:
                    return HeldBack(typed("the reason", header["held_back"], str))
                traits = arrays.shaped("traits", "f", space.trait_mean.shape)
                within("traits", traits[~np.isnan(traits)])
                return Sample(
                    arrays.checked("coefficients", "f", space.mean.shape),
                    arrays.shaped("observed", "b", [len(space.mean) // 4]),
                    traits,
                    arrays.checked("rotations", "f", [len(template.skeleton.names), 3]),
                )
        except InputError:  # missing, damaged or stale: the body gives it again
            return None

    def cache(self, name: str, given: Contribution) -> None:
        header, arrays = ({"held_back": given.reason}, {}) if isinstance(given, HeldBack) else ({}, vars(given))
        with replacing_file(self._cache_path(name)) as draft:
            write_archive(draft, "sample", {"origin": self._origin(name), **header}, arrays, compress=False)

    def _cache_path(self, name: str) -> Path:
        return self._study / SAMPLES / f"{name}.boss"

    def _origin(self, name: str) -> str:
        """All that a contribution depends on."""
        return f"{__version__} {self.base_checksum} {self._header(name)[1]}"

    def _header(self, name: str) -> tuple[str, str]:
        """A case's scan, and the digest of its file."""
        if name not in self._headers:
            try:
                with opened_archive(self.path(name), "body") as (header, arrays):
                    self._headers[name] = scan_in(header), arrays.digest
            except InputError as error:
                raise InputError(f"{error} Or take it out: boss remove {name} --study {self._study}") from error
        return self._headers[name]

    @cached_property
    def _free_names(self) -> FreeNames:
        return FreeNames(path.stem for path in (self._study / CASES).iterdir())
