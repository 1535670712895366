"""The speed of the Slicer modules, on Slicer's real core libraries and the harness's widgets.

python Testing/Benchmarks/slicer_modules.py CASE SCORER [--only start sliders showing surfaces panels]

Each time is wall-clock, with the CPU time in brackets. On a busy machine, trust the latter.
Three slice views and a 3D view follow the scene, but are not drawn: that depends on the graphics card.
"""

import argparse
import os
import runpy
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

TESTING = Path(__file__).parents[1]
sys.path.insert(0, str(TESTING))


os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import slicer
from PySide6 import QtCore

from SlicerHarness.application import MODULES, start
from SlicerHarness.user import ModuleWindow, choose, pause, press, wait_until
from SlicerHarness.views import NAMES, FrontView, SliceView, close_views

start()

from bosslib.anatomy.patient import Patient
from BOSSRegistration import BOSSRegistrationLogic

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

    def beat(self):
        now = np.array([time.perf_counter(), time.thread_time()])
        self.longest, self.last = np.maximum(self.longest, now - self.last), now

    def during(self, what, action):
        self.longest, self.last = np.zeros(2), np.array([time.perf_counter(), time.thread_time()])
        self.timer.start()
        action()
        pause()
        self.timer.stop()
        report(f"longest block: {what}", self.longest, "at most 1500")
        assert not start().dialogs, start().dialogs


def dragging(what, slider, values, views):
    times = [
        (timed(lambda value=value: setattr(slider, "value", float(value))), timed(lambda: cut_contours(views)))
        for value in values
    ]
    moving, cutting = np.median(times, axis=0)
    report(f"slider to meshes, median of {len(times)}: {what}", moving, "at most 30")
    report("  then Slicer cuts the contours, as it draws", cutting)


def cut_contours(views):
    for view in views:
        for actor in view.renderer.GetActors2D():
            if actor.GetVisibility() and actor.GetMapper().IsA("vtkPolyDataMapper2D"):
                actor.GetMapper().GetInputAlgorithm().Update()


def rest(panel, timer):
    wait_until(lambda: not timer.active and not panel.working)


def open_views():
    """Their displayable managers follow the scene, as in the application."""
    FrontView()
    return [SliceView(None, orientation) for orientation in NAMES]


def sliders(given):
    drag = partial(dragging, views=open_views())
    heart, windows = Heartbeat(), []
    for name in MODULES:
        heart.during(f"opening {name}", lambda name=name: windows.append(ModuleWindow(name)))
    estimator, model, _ = (window.panel for window in windows)
    explorer, height = model.explorer, estimator.patient.fields["height_cm"].widget
    heart.during("the first body of BOSS Model", explorer.average_button.click)
    drag("mode", explorer.modes[0].widget, np.linspace(0.1, 2, 30))
    drag("joint", explorer.sliders[0].widget, np.arange(1, 31))
    heart.during("a mode's slider comes to rest", lambda: rest(model, explorer.settling))
    heart.during("the first default patient", lambda: setattr(height, "value", 160.0))
    drag("height", height, np.arange(161, 191))
    heart.during("the height comes to rest", lambda: rest(estimator, estimator.settling))
    for method in ("Linear", "Kernel PCA, Gaussian", "Active"):
        heart.during(f"choosing the method {method}", lambda method=method: choose(estimator.method, method))
    drag("height, with the last of those", height, np.arange(161, 191))
    estimator.method.set(estimator.method.default)
    estimator.segmentation.set(BOSSRegistrationLogic().loadCase(given.case)[0])
    heart.during("Place on scan", lambda: press(estimator, estimator.estimate_button))
    drag("weight, on the scan", estimator.patient.fields["weight_kg"].widget, np.arange(61, 91))
    heart.during("the weight comes to rest", lambda: rest(estimator, estimator.settling))
    for window in windows:
        window.close()


def showing(given):
    from bosslib.scene.cases import Inputs
    from bosslib.scene.registration import register_job

    open_views()
    job = register_job(Inputs(*BOSSRegistrationLogic().loadCase(given.case)), Patient(), None)
    content = job.task(lambda *_: None)
    for what in ("new", "again"):
        report(f"a registered body into the scene, {what}", timed(lambda: job.finish(content)), "at most 1500")


def panels(given):
    open_views()
    heart, windows = Heartbeat(), [ModuleWindow(name) for name in MODULES]
    estimator, model, panel = (window.panel for window in windows)

    def click(what, panel, button):
        heart.during(what, lambda: press(panel, button))

    with TemporaryDirectory() as scratch:
        panel.load_folder.set(str(given.case))
        model.study.set(scratch)
        for what, button in {
            "load": panel.load_button,
            "surfaces": panel.surfaces_button,
            "register": panel.register_button,
            "check": panel.checks.check_button,
            "complete": panel.complete_button,
            "phantom": panel.export.phantom_button,
        }.items():
            click(what, panel, button)
        heart.during("colouring", lambda: choose(panel.colouring, "Distance"))
        click("add to a study", model, model.add_button)
        estimator.segmentation.set(panel.source)
        click("estimate on the scan", estimator, estimator.estimate_button)
    for window in windows:
        window.close()


def main():
    parts = {"start": starting, "sliders": sliders, "showing": showing, "surfaces": surfaces, "panels": panels}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("scorer", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    given = parser.parse_args()
    for name in given.only:
        close_views()
        slicer.mrmlScene.Clear()
        parts[name](given)


if __name__ == "__main__":
    main()
