"""Progress reports, as plain callbacks."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Takes the share of the work that is done (0 to 1) and the name of the current step."""


def silent(share: float, step: str) -> None:
    """Report nothing."""


def span(progress: Progress, start: float, end: float) -> Progress:
    """The callback for a step that takes up `start` to `end` of the whole."""
    return lambda share, step: progress(start + share * (end - start), step)
