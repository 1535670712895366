"""Names for a study's cases that are safe as file names on Windows, macOS and Linux."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import groupby

MOST_BYTES = 100  # in UTF-8
DEVICE = re.compile(r"(?i)^(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³])(?=\.|$)")  # to Windows, with any suffix


def composed(name: str) -> str:
    """macOS may spell an accent as a character of its own."""
    return unicodedata.normalize("NFC", name)


class FreeNames:
    """Hands out names that differ even where the file system ignores case and how accents are spelled."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken, self._tries = set(map(_folded, taken)), Counter[str]()

    def take(self, wanted: str) -> str:
        name = stem = _safe(wanted)
        while _folded(name) in self._taken:
            self._tries[stem] += 1
            name = f"{stem}-{self._tries[stem] + 1}"
        self._taken.add(_folded(name))
        return name


def _safe(wanted: str) -> str:
    """Letters of any script, digits, dots, hyphens and underscores; the last three never come first or last."""
    runs = groupby(composed(wanted), lambda letter: letter in "._-" or unicodedata.category(letter)[0] in "LMN")
    name = "".join("".join(run) if is_kept else "_" for is_kept, run in runs).lstrip("._-")
    name = name.encode()[:MOST_BYTES].decode(errors="ignore").rstrip("._-")
    return DEVICE.sub(r"\1_case", name) or "case"


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).upper().casefold()
