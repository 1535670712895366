"""Processor time and peak memory of a study's commands at 1,000 and 10,000 cases. It takes about three minutes.

The bodies are tiny and synthetic, and are made up instead of registered, so this measures the bookkeeping.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
sys.path.insert(0, str(Path(__file__).parents[1]))

from bosslib.files.body_file import write_body
from bosslib.files.model_file import write_model
from bosslib.workflows import cohort, study_model
from bosslib.workflows.add import AddOptions, add
from bosslib.workflows.remove import RemoveOptions, remove
from tiny_model import tiny_body, tiny_model, tiny_workers


def measured(action):
    """Seconds, and MB beyond those at its start, in a process of its own."""
    results = multiprocessing.RawArray("d", 2)

    def run():
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        action()
        results[:] = time.process_time(), (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join()
    assert process.exitcode == 0
    return tuple(results)


def measure_all(folder, count):
    base, cases, study = folder / "tiny.boss", folder / "cases", folder / "study"
    write_model(base, tiny_model())
    cases.mkdir()
    for seed in range(count):
        (cases / f"{seed}.nii").write_text(str(seed))
    write_body(folder / "0.boss", tiny_body(0))
    options = cohort.CohortOptions(cases, study, model=base)
    actions = {
        "cohort": partial(cohort.cohort, options),
        "cohort, all done before": partial(cohort.cohort, options),
        "remove one": partial(remove, RemoveOptions(["0"], study)),
        "add one": partial(add, AddOptions([folder / "0.boss"], study)),
        "add all": lambda: add(AddOptions(list(study.glob("cases/*.boss")), folder / "other", base)),
    }
    return {name: measured(action) for name, action in actions.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000, help="the smaller number; the other is ten times that")
    parser.add_argument("--learn", action="store_true", help="include learning the shape space")
    given = parser.parse_args()
    cohort.run_locally = tiny_workers
    if not given.learn:
        study_model.updated = lambda template, space, samples: space
    figures = []
    for count in (given.cases, 10 * given.cases):
        with TemporaryDirectory() as folder:
            figures.append(measure_all(Path(folder), count))
    print(f"| command | {given.cases:,} cases | {10 * given.cases:,} cases |\n| --- | --- | --- |")
    for name in figures[0]:
        print(f"| {name} |", *(f"{own[name][0]:.2f} s, {own[name][1]:.0f} MB |" for own in figures))


if __name__ == "__main__":
    main()
