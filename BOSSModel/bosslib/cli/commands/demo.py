"""Run the whole chain on a synthetic scan."""

from argparse import ArgumentParser, Namespace

from bosslib.cli.arguments import add_output
from bosslib.cli.summaries import distances
from bosslib.progress import Progress


def add_arguments(parser: ArgumentParser) -> None:
    add_output(parser)


def run(given: Namespace, progress: Progress) -> str:
    from bosslib.workflows.demo import DemoOptions, demo

    result, folder = demo(DemoOptions(given.output, given.model), progress), given.output
    return "\n".join(
        [
            f"Made a synthetic scan in {folder / 'synthetic-scan'} and its surfaces in {folder / 'surfaces'}.",
            f"Registered it in {folder / 'registered'}. {distances(result.registered.body)}",
            f"Added it to the study {folder / 'study'}.",
            f"Placed a default patient on it. {distances(result.estimated.body)}",
            f"Look at {folder / 'registered' / 'overlay.png'} and {folder / 'default-patient' / 'overlay.png'}.",
        ]
    )
