"""The arguments that choose an export format."""

from argparse import ArgumentParser, Namespace

from bosslib.errors import InputError
from bosslib.files.exports import DEFAULT_SPACING_MM, FORMATS


def add_format(parser: ArgumentParser, default: str | None = None, **more: str) -> None:
    """Without a default it is required. `more` describes further formats."""
    described = {name: each.description for name, each in FORMATS.items()} | more
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=described,
        default=default,
        required=not default,
        metavar="FORMAT",
        help="; ".join(f"{name}: {text}{' (default)' * (name == default)}" for name, text in described.items()),
    )
    parser.add_argument("--spacing", type=float, metavar="MM", help=f"of the voxels (default: {DEFAULT_SPACING_MM:g})")


def spacing_of(given: Namespace) -> float:
    if given.spacing is None:
        return DEFAULT_SPACING_MM
    if not FORMATS[given.format].voxels:
        raise InputError(f"The format {given.format} has no voxels. Leave out --spacing, or give another --format.")
    return given.spacing
