"""Draw a virtual cohort: seeded synthetic bodies, in any export format."""

from argparse import ArgumentParser, Namespace

from bosslib.cli.arguments import add_output, add_patient, patient_of
from bosslib.cli.phantom_arguments import add_format, spacing_of
from bosslib.progress import Progress


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--count", type=int, default=1, metavar="N", help="how many bodies (default: 1)")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="the same gives the same bodies (default: 0)")
    add_patient(parser)
    parser.add_argument("--posture", default="arms_down", help="arms_down (default) or arms_up")
    add_format(parser, default="meshes")
    parser.add_argument("--jobs", type=int, metavar="N", help="how many bodies to make at once (default: all cores)")
    add_output(parser)


def run(given: Namespace, progress: Progress) -> str:
    from bosslib.workflows.sample import SampleOptions, sample

    options = SampleOptions(
        count=given.count,
        seed=given.seed,
        patient=patient_of(given),
        posture=given.posture,
        output=given.output,
        format=given.format,
        spacing_mm=spacing_of(given),
        model=given.model,
        jobs=given.jobs,
    )
    sample(options, progress)
    bodies = "1 synthetic body" if given.count == 1 else f"{given.count} synthetic bodies"
    return f"Wrote {bodies} as {given.format}, listed in {given.output / 'manifest.csv'}."
