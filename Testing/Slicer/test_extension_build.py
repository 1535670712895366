"""The extension as CMake builds it, against a stand-in for Slicer's build tree."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
MODULES = ["BOSSEstimator", "BOSSModel", "BOSSRegistration"]

SELF_TESTS = f"""
import importlib, pathlib, sys
from SlicerHarness.application import start
start()
modules = [importlib.import_module(name) for name in {MODULES}]
assert "bosslib" not in sys.modules, "Slicer's start must not wait for the backend"
for module in modules:
    getattr(module, module.__name__ + "Test")().runTest()
assert pathlib.Path(sys.modules["bosslib"].__file__).resolve().is_relative_to(pathlib.Path.cwd())
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    build, cmake = tmp_path_factory.mktemp("build"), [sys.executable, "-m", "cmake"]
    stand_in = REPOSITORY / "Testing" / "SlicerHarness" / "CMake"
    subprocess.run(
        [*cmake, "-S", REPOSITORY, "-B", build, f"-DSlicer_DIR={stand_in}", "-DBUILD_TESTING=ON"], check=True
    )
    subprocess.run([*cmake, "--build", build], check=True)
    return build / "qt-scripted-modules"


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def test_every_file_of_the_modules_is_shipped(built):
    sources = set().union(*(files_in(REPOSITORY / name) for name in MODULES)) - {Path("CMakeLists.txt")}
    assert files_in(built) == sources
    assert sorted(path.stem for path in built.glob("*.py")) == MODULES  # Slicer loads each of these as a module


def test_the_self_tests_pass_in_the_built_copy(built):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(built), str(REPOSITORY / "Testing")])}
    subprocess.run([sys.executable, "-c", SELF_TESTS], cwd=built, env=environment, check=True)
