"""A progress bar for terminals, and a line a step for logs."""

from typing import Self, TextIO

WIDTH = 30


class ProgressBar:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._step = stream, ""

    def __call__(self, share: float, step: str) -> None:
        done = round(share * WIDTH)
        line = f"[{'#' * done}{'.' * (WIDTH - done)}] {share:4.0%} {step}"
        if self._stream.isatty():
            print(f"\r{line:79}", end="", file=self._stream, flush=True)
        elif step != self._step:
            print(line, file=self._stream, flush=True)
        self._step = step

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._stream.isatty():
            print(f"\r{'':79}\r", end="", file=self._stream, flush=True)
