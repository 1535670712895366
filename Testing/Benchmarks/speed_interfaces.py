"""Each feature as users call it: from a shell, from Python, from Slicer's logic classes and from a panel.

`speed.py` runs this file as a child, which prints a line before and after each call. Imports are part of a cold call.
"""

import json
import sys
import time
from importlib import import_module
from pathlib import Path

PERSON = {"sex": "M", "height_cm": 178, "weight_kg": 84}


def command_lines(inputs, output, size):
    """By feature. `registered` is a result of `boss register` on the scan."""
    scan, cases, registered, to = inputs / "scan", inputs / "cases", inputs / "registered", ["-o", output]
    estimate = ["estimate", "--sex", "M", "--height", 178, "--weight", 84]
    return {
        "surfaces": ["surfaces", scan, *to],
        "register": ["register", scan, *to],
        "fit": ["fit", scan, *to],
        "check": ["check", scan, *to],
        "estimate": [*estimate, *to],
        "place on labels": [*estimate, "--on", scan, *to],
        "place on a CT": [*estimate, "--ct", scan / "ct.nii.gz", *to],
        "complete": ["export", registered, "--format", "completed", *to],
        "phantom": ["export", registered, "--format", "nifti", "--spacing", size["phantom_mm"], *to],
        "scene": ["export", registered, "--format", "scene", *to],
        "add": ["add", registered, "--study", output],
        "sample": ["sample", "--count", size["bodies"], *to],
        "cohort": ["cohort", cases, "--study", output],
        "evaluate": ["evaluate", cases, *to],
    }


def from_python(feature, inputs, output, size):
    from bosslib.anatomy.patient import Patient

    def run(module, *arguments, function=None, **options):
        workflow = import_module(f"bosslib.workflows.{module}")
        getattr(workflow, function or module)(getattr(workflow, f"{module.title()}Options")(*arguments, **options))

    def scan():
        return import_module("bosslib.files.cases").CaseFiles(inputs / "scan")

    person, cases, registered = Patient(**PERSON), inputs / "cases", inputs / "registered"
    {
        "surfaces": lambda: run("surfaces", scan(), output, function="make_surfaces"),
        "register": lambda: run("register", scan(), output),
        "fit": lambda: run("fit", scan(), output),
        "check": lambda: run("check", scan(), output),
        "estimate": lambda: run("estimate", person, None, output),
        "place on labels": lambda: run("estimate", person, scan(), output),
        "place on a CT": lambda: run("estimate", person, inputs / "scan" / "ct.nii.gz", output),
        "complete": lambda: run("complete", registered, output=output),
        "phantom": lambda: run("export", registered, "nifti", output, size["phantom_mm"]),
        "scene": lambda: run("scene", registered, output, function="make_scene"),
        "add": lambda: run("add", [registered], output),
        "sample": lambda: run("sample", size["bodies"], output=output, jobs=None),
        "cohort": lambda: run("cohort", cases, output),
        "evaluate": lambda: run("evaluate", cases, output),
    }[feature]()


def from_logic(feature, made, inputs, output, size):
    """`made` has the outcomes so far, by feature."""
    registration, estimator, model = (
        getattr(import_module(name), f"{name}Logic")() for name in ("BOSSRegistration", "BOSSEstimator", "BOSSModel")
    )
    person = {"sex": "M", "heightCm": 178, "weightKg": 84}
    return {
        "load": lambda: registration.loadCase(inputs / "scan"),
        "surfaces": lambda: registration.createSurfaces(*made["load"]),
        "register": lambda: registration.register(*made["load"]),
        "check": lambda: registration.check(*made["load"]),
        "estimate": lambda: estimator.estimate(**person),
        "place on labels": lambda: estimator.estimate(*made["load"], **person),
        "place on a CT": lambda: estimator.estimate(None, made["load"][1], **person),
        "complete": lambda: registration.complete(*made["load"]),
        "phantom": lambda: registration.export(made["register"], "nifti", output, spacingMm=size["phantom_mm"]),
        "add": lambda: model.addToStudy([made["register"]], output),
        "sample": lambda: registration.sampleCohort(size["bodies"], output),
        "cohort": lambda: model.addCases(inputs / "cases", output),
    }[feature]()


def from_panel(feature, made, inputs, output, size):
    """As a panel does it: read the scene, work in a QProcess, and put the outcome in the scene."""
    from bosslib.anatomy.patient import Patient
    from bosslib.files.cases import CaseFiles
    from bosslib.panels.worker import Worker
    from bosslib.progress import silent
    from bosslib.scene import registration, scans, studies
    from bosslib.scene.cases import Inputs
    from bosslib.scene.estimates import Wish, estimate_job
    from SlicerHarness.user import wait_until

    wish, scan, outcomes = Wish(Patient(**PERSON)), made.get("load"), []
    job = {
        "load": lambda: scans.load_job(CaseFiles(inputs / "scan")),
        "surfaces": lambda: registration.surfaces_job(scan),
        "register": lambda: registration.register_job(scan, Patient(), None),
        "check": lambda: registration.check_job(scan, Patient(), None),
        "estimate": lambda: estimate_job(wish, Inputs(None)),
        "place on labels": lambda: estimate_job(wish, scan),
        "place on a CT": lambda: estimate_job(wish, Inputs(None, scan.ct)),
        "complete": lambda: registration.complete_job(scan, None, None, None),
        "phantom": lambda: registration.export_job(made["register"], "nifti", output, size["phantom_mm"], None),
        "add": lambda: studies.add_job([made["register"]], output, None),
        "sample": lambda: registration.sample_job(count=size["bodies"], output=output),
        "cohort": lambda: studies.cohort_job(inputs / "cases", output, None, None),
    }[feature]()
    worker = Worker(job.task, silent, lambda outcome: outcomes.append(job.finish(outcome())), None)
    wait_until(lambda: not worker.running)
    return outcomes[0]


IN_SLICER = {"logic": from_logic, "panel": from_panel}
NOT_IN_SLICER = ("fit", "scene", "evaluate")


def main(interface, calls, inputs, outputs, size):
    made = {}
    if interface in IN_SLICER:
        import_module("SlicerHarness.application").start()
    for feature, run in calls:
        print(json.dumps([feature, run, None]), flush=True)
        given, start = (Path(inputs), Path(outputs, f"{feature} {run}"), size), time.perf_counter()
        if interface in IN_SLICER:
            made[feature] = IN_SLICER[interface](feature, made, *given)
        else:
            from_python(feature, *given)
        print(json.dumps([feature, run, time.perf_counter() - start]), flush=True)


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    main(*json.loads(sys.argv[1]))
