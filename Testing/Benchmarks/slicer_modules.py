"""The speed of the Slicer modules, on Slicer's real core libraries and the harness's widgets. No view is drawn.

python Testing/Benchmarks/slicer_modules.py CASE SCORER [--only start surfaces panels]

Each time is wall-clock, with the CPU time in brackets. On a busy machine, trust the latter.
"""

import argparse
import os
import runpy
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

TESTING = Path(__file__).parents[1]
sys.path.insert(0, str(TESTING))


os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import slicer
from PySide6 import QtCore

from SlicerHarness.application import MODULES, start
from SlicerHarness.user import ModuleWindow, choose, pause, press, wait_until

START = f"""
import importlib, time
from SlicerHarness.application import start
start()
began = time.perf_counter(), time.process_time()
for name in {MODULES}:
    importlib.import_module(name)
print(time.perf_counter() - began[0], time.process_time() - began[1])
"""


def timed(action):
    began = np.array([time.perf_counter(), time.process_time()])
    action()
    return np.array([time.perf_counter(), time.process_time()]) - began


def report(what, seconds, target=""):
    print(f"{what:<58}{1000 * seconds[0]:7.0f} ms ({1000 * seconds[1]:5.0f})  {target}", flush=True)


def starting(_given):
    printed = subprocess.run([sys.executable, "-c", START], cwd=TESTING, capture_output=True, check=True).stdout
    report("importing the three module files", list(map(float, printed.split()[-2:])), "at most 50")


def surfaces(given):
    """Slicer converts only the segments that BOSS uses, with its default smoothing."""
    from bosslib.files.meshes import write_mesh
    from bosslib.geometry.polydata import from_polydata
    from bosslib.scene.matching import matches
    from bosslib.scene.models import models_in
    from BOSSRegistration import BOSSRegistrationLogic

    logic = BOSSRegistrationLogic()
    node, _ = logic.loadCase(given.case)
    segments = node.GetSegmentation()
    for match in matches(node):
        if not match.structure:
            segments.RemoveSegment(match.key)
    window = ModuleWindow("BOSSRegistration")
    window.panel.ct.set(None)
    clicked = timed(lambda: press(window.panel, window.panel.surfaces_button))
    window.close()
    folders = []
    ours = timed(lambda: folders.append(logic.createSurfaces(node)))
    theirs = timed(node.CreateClosedSurfaceRepresentation)
    report(f"Slicer's closed surfaces, {segments.GetNumberOfSegments()} segments", theirs)
    report(
        "BOSS's surface models, from a script",
        ours,
        f"{theirs[0] / ours[0]:.1f} ({theirs[1] / ours[1]:.1f}) times as fast; at least 2",
    )
    report(
        "BOSS's surface models, from the click (CPU: Slicer's own)",
        clicked,
        f"{theirs[0] / clicked[0]:.1f} times as fast",
    )

    scorer = runpy.run_path(str(given.scorer), run_name="score")
    truth, errors = scorer["read_truth"](given.case), []
    with TemporaryDirectory() as scratch:

        def error_of(name, surface):
            write_mesh(Path(scratch, "mesh.ply"), from_polydata(surface))
            row = scorer["compare"](name, scorer["read_mesh"](Path(scratch, "mesh.ply")), truth, None)
            return row["mm"] if row else np.nan

        for name, model in models_in(folders[0]).items():
            if name in truth.surfaces and name not in scorer["PART_OF"].values() and segments.GetSegment(name):
                surface = node.GetClosedSurfaceInternalRepresentation(name)
                errors.append([error_of(name, model.GetPolyData()), error_of(name, surface)])
    errors = np.array(errors)[np.isfinite(errors).all(axis=1)]
    print(
        "surface error over {} structures: BOSS {:.3f} mm, Slicer {:.3f} mm".format(len(errors), *errors.mean(axis=0))
    )


class Heartbeat:
    """The longest that the event loop has had to wait."""

    def __init__(self):
        self.timer = QtCore.QTimer(interval=5, timeout=self.beat)
        self.timer.start()

    def beat(self):
        now = np.array([time.perf_counter(), time.thread_time()])
        self.longest, self.last = np.maximum(self.longest, now - self.last), now

    def during(self, what, action):
        self.longest, self.last = np.zeros(2), np.array([time.perf_counter(), time.thread_time()])
        action()
        pause()
        report(f"longest block: {what}", self.longest, "at most 1500")
        assert not start().dialogs, start().dialogs


def dragging(what, slider, values):
    times = [timed(lambda value=value: setattr(slider, "value", float(value))) for value in values]
    report(
        f"slider to meshes, median of {len(times)}: {what}",
        [median(each) for each in np.transpose(times)],
        "at most 30",
    )


def panels(given):
    from bosslib.scene import results
    from bosslib.scene.registration import show
    from BOSSRegistration import BOSSRegistrationLogic

    heart, windows = Heartbeat(), []
    for name in MODULES[::-1]:
        heart.during(f"opening {name}", lambda name=name: windows.append(ModuleWindow(name)))
    registration, model, estimator = (window.panel for window in windows)
    heart.timer.stop()
    source, _ = BOSSRegistrationLogic().loadCase(given.case)
    heart.timer.start()

    contents = []
    sys.modules["bosslib.scene.registration"].show = lambda content, source: (
        contents.append(content) or show(content, source)
    )
    heart.during("Register", lambda: press(registration, registration.register_button))
    heart.during("colouring", lambda: choose(registration.colouring, "Distance"))
    report("a registered body into the scene, again", timed(lambda: results.show(contents[0], source)), "at most 1500")
    other = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Other")
    report("a registered body into the scene, new", timed(lambda: results.show(contents[0], other)), "at most 1500")

    def rest(panel, timer):
        wait_until(lambda: not timer.active and not panel.working)

    explorer, height = model.explorer, estimator.patient.fields["height_cm"].widget
    heart.during("the first body of BOSS Model", explorer.average_button.click)
    dragging("mode", explorer.modes[0].widget, np.linspace(0.1, 2, 30))
    dragging("joint", explorer.sliders[0].widget, np.arange(1, 31))
    heart.during("a mode's slider comes to rest", lambda: rest(model, explorer.settling))
    heart.during("the first default patient", lambda: setattr(height, "value", 160.0))
    dragging("height", height, np.arange(161, 191))
    heart.during("the height comes to rest", lambda: rest(estimator, estimator.settling))
    estimator.segmentation.set(source)
    heart.during("Place on scan", lambda: press(estimator, estimator.estimate_button))
    dragging("weight, on the scan", estimator.patient.fields["weight_kg"].widget, np.arange(61, 91))
    heart.during("the weight comes to rest", lambda: rest(estimator, estimator.settling))
    estimator.segmentation.set(None)
    estimator.ct.set(None)
    for method in ("Linear", "Kernel PCA, Gaussian", "Active"):
        heart.during(f"choosing the method {method}", lambda method=method: choose(estimator.method, method))
    dragging("height, with the last of those", height, np.arange(161, 191))
    for window in windows:
        window.close()


def main():
    parts = {"start": starting, "panels": panels, "surfaces": surfaces}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("scorer", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    given = parser.parse_args()
    start()
    for name in given.only:
        slicer.mrmlScene.Clear()
        parts[name](given)


if __name__ == "__main__":
    main()
