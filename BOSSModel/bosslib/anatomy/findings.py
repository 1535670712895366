"""Things about a case that its user should know."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    code: str  # docs/registration.md lists them
    structures: tuple[str, ...]
    message: str
