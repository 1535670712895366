"""What a user may declare about a scan whose header, or whose anatomy, is not as usual."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Corrections:
    mesh_frame: str | None = None  # LPS or RAS, for mesh files that do not say
