"""The `boss` command: its arguments, and how it ends."""

import argparse
import gc
import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path

from bosslib import __version__
from bosslib.cli import commands
from bosslib.cli.progress_bar import ProgressBar
from bosslib.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    # BOSS threads its own work, and the idle threads of BLAS would spin on the same cores. Set before numpy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # the default spends a sixth of the imports on collections that find nothing
    given = _parser().parse_args(arguments)
    try:
        with ProgressBar(sys.stderr) as progress:
            summary = given.run(given, progress)
    except InputError as error:
        print(f"boss: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"boss: {error}. Check the path, its permissions and the free space.", file=sys.stderr)
        return 2
    except MemoryError:
        print("boss: There is not enough memory for this input. Crop or resample it.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot hold every letter of a case's name
        sys.stdout.reconfigure(errors="backslashreplace")
    print(summary)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="boss", description="A shape model of bones, organs and skin, for CT.")
    parser.add_argument("--version", action="version", version=__version__)
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in sorted(module.name for module in pkgutil.iter_modules(commands.__path__)):
        command = importlib.import_module(f"{commands.__name__}.{name}")
        own = choices.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(own)
        own.add_argument("--model", type=Path, help="a study or a model file, in place of the shipped model")
        own.set_defaults(run=command.run)
    return parser
