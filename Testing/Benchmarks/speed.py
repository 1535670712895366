"""Time and peak memory of every feature through every interface, on synthetic scans, with the gaps ranked.

python Testing/Benchmarks/speed.py WORK [--sizes ...] [--interfaces ...] [--features ...]

WORK keeps the inputs for the next run. A cold call from a shell or from Python starts a new process. In Slicer it is
the feature's first use, with the scan loaded. A warm call repeats it; a shell has none, and tenfold inputs get none.
Memory is the sum over all the processes. The floor is the time to read the images and to copy the shell's output.
"""

import argparse
import json
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

import psutil
import SimpleITK

import speed_interfaces
from speed_inputs import SIZES, write_inputs
from speed_interfaces import IN_SLICER, NOT_IN_SLICER, command_lines

BOSS = [sys.executable, "-c", "from bosslib.cli.main import main; raise SystemExit(main())"]
INTERFACES = ("shell", "python", *IN_SLICER)
FEATURES = tuple(command_lines(Path(), Path(), SIZES["small"]._asdict()))
TARGETS_S = {  # on the large input
    "register": 5,
    "fit": 4,
    "estimate": 1,
    "place on labels": 5,
    "place on a CT": 5,
    "phantom": 3,
    "add": 5,
    "sample": 10,
}


class Watched(subprocess.Popen):
    """A child whose memory is sampled, with that of its own children."""

    def __init__(self, arguments):
        super().__init__(list(map(str, arguments)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.peak_gb, self.printed = 0.0, []
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self):
        while self.returncode is None:
            with suppress(psutil.Error):
                parent = psutil.Process(self.pid)
                total = sum(each.memory_info().rss for each in (parent, *parent.children(recursive=True)))
                self.peak_gb = max(self.peak_gb, total / 1e9)
            time.sleep(0.05)

    def __exit__(self, *error):
        super().__exit__(*error)
        if self.returncode:
            raise SystemExit(f"{self.args} failed:\n{''.join(self.printed)}")


def from_shell(arguments):
    start = time.perf_counter()
    with Watched([*BOSS, *arguments]) as child:
        child.printed += child.stdout
    return time.perf_counter() - start, child.peak_gb


def from_child(interface, calls, inputs, outputs, size):
    """Seconds and GB, by feature and run."""
    request, found = json.dumps([interface, calls, str(inputs), str(outputs), size]), {}
    with Watched([sys.executable, speed_interfaces.__file__, request]) as child:
        for line in child.stdout:
            if not line.startswith('["'):
                child.printed.append(line)
                continue
            feature, run, seconds = json.loads(line)
            if seconds is None:
                child.peak_gb = 0.0
            else:
                found[feature, run] = seconds, child.peak_gb
                shutil.rmtree(outputs / f"{feature} {run}", ignore_errors=True)
    return found


def floor_s(arguments, output):
    start = time.perf_counter()
    for given in (path for path in arguments if isinstance(path, Path) and path != output):
        for image in [given] if given.is_file() else given.rglob("*.nii.gz"):
            SimpleITK.ReadImage(image)
    with TemporaryDirectory() as copy:
        shutil.copytree(output, copy, dirs_exist_ok=True)
        return time.perf_counter() - start


def measure(work, name, interfaces, features):
    """Seconds and GB by feature, then by interface and run; and each feature's floor."""
    inputs, outputs, size = work / name, work / "outputs", SIZES[name]._asdict()
    runs, table, floors = ("cold",) if name == "tenfold" else ("cold", "warm"), {}, {}
    write_inputs(inputs, SIZES[name], list(SIZES).index(name))
    shutil.rmtree(outputs, ignore_errors=True)
    lines = command_lines(inputs, outputs, size)
    from_shell(command_lines(inputs, inputs / "registered", size)["register"])
    for interface in interfaces:
        found = {}
        if interface == "shell":
            for feature in features:
                found[feature, "cold"], floors[feature] = from_shell(lines[feature]), floor_s(lines[feature], outputs)
                shutil.rmtree(outputs)
        elif interface == "python":
            for feature in features:
                found |= from_child(interface, [(feature, run) for run in runs], inputs, outputs, size)
        else:
            offered = [each for each in FEATURES if each in (*features, "register") and each not in NOT_IN_SLICER]
            calls = [("load", "cold"), *((feature, run) for feature in offered for run in runs)]
            found = from_child(interface, calls, inputs, outputs, size)
        for (feature, run), figures in found.items():
            table.setdefault(feature, {}).setdefault(interface, {})[run] = figures
    return table, floors


def print_table(name, table, floors, interfaces):
    print(f"\n| {name}: cold, warm s (GB) | floor |", *(f"{each} |" for each in interfaces))
    print("| --- " * (2 + len(interfaces)) + "|")
    for feature, row in table.items():
        cells = [f"{floors[feature]:.2f}" if feature in floors else ""]
        for runs in (row.get(each, {}).values() for each in interfaces):
            times = ", ".join(f"{seconds:.1f}" for seconds, _ in runs)
            cells.append(times and f"{times} ({max(gb for _, gb in runs):.1f})")
        print(f"| {feature} |", *(f"{cell} |" for cell in cells), flush=True)


def print_gaps(measured):
    rows = [
        (name, feature, interface, runs["cold"][0], floors.get(feature))
        for name, (table, floors) in measured.items()
        for feature, row in table.items()
        for interface, runs in row.items()
    ]
    large = {(feature, interface): seconds for name, feature, interface, seconds, _ in rows if name == "large"}
    rankings = {
        "times the target": {key: s / TARGETS_S[key[0]] for key, s in large.items() if key[0] in TARGETS_S},
        "seconds over the floor": {(f, i, name): s - floor for name, f, i, s, floor in rows if floor and i == "shell"},
        "times the shell": {(f, i): s / large[f, "shell"] for (f, i), s in large.items() if (f, "shell") in large},
        "growth at ten times the size": {
            (f, i): s / large[f, i] for name, f, i, s, _ in rows if name == "tenfold" and (f, i) in large
        },
    }
    for title, gaps in rankings.items():
        print(f"\nThe worst, in {title}:")
        for key in sorted(gaps, key=gaps.get, reverse=True)[:8]:
            print(f"{gaps[key]:6.1f}  {', '.join(key)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    for option, choices in {"sizes": SIZES, "interfaces": INTERFACES, "features": FEATURES}.items():
        parser.add_argument(f"--{option}", nargs="+", choices=choices, default=list(choices))
    given, measured = parser.parse_args(), {}
    for name in given.sizes:
        measured[name] = measure(given.work.resolve(), name, given.interfaces, given.features)
        print_table(name, *measured[name], given.interfaces)
    print_gaps(measured)


if __name__ == "__main__":
    main()
