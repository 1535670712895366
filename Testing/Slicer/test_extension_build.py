"""The extension as CMake builds it, against a stand-in for Slicer's build tree."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from SlicerHarness.application import MODULES
from test_architecture import BUNDLED

REPOSITORY = Path(__file__).parents[2]

SELF_TESTS = f"""
import importlib, pathlib, sys
from SlicerHarness.application import start
start()

class OnlyWhatSlicerBundles:
    def find_spec(name, path, target=None):
        allowed = {{*{sorted(BUNDLED)}, *{MODULES}, *sys.stdlib_module_names, "bosslib", "slicer"}}
        if "." not in name and name not in allowed and not name.startswith("_"):
            raise ModuleNotFoundError(f"Slicer has no {{name}}")

sys.meta_path.insert(0, OnlyWhatSlicerBundles)
for name in [name for name in sys.modules if name.startswith(("matplotlib", "PySide6"))]:
    del sys.modules[name]
modules = [importlib.import_module(name) for name in {MODULES}]
assert "bosslib" not in sys.modules, "Slicer's start must not wait for the backend"
for module in modules:
    getattr(module, module.__name__ + "Test")().runTest()
assert pathlib.Path(sys.modules["bosslib"].__file__).resolve().is_relative_to(pathlib.Path.cwd())

from bosslib.workers.process import run_apart
class Where:
    def __reduce__(self):
        return eval, ("lambda progress: __import__('bosslib').__file__",)
assert pathlib.Path(run_apart(Where())).resolve().is_relative_to(pathlib.Path.cwd())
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
    assert files_in(built) == sources | {Path("Resources/Scripts/boss_batch.py")}
    assert sorted(path.stem for path in built.glob("*.py")) == MODULES  # Slicer loads each of these as a module


def test_the_self_tests_pass_in_the_built_copy(built):
    """Only this process has the built copy on its path, as in Slicer: a worker must find it by itself."""
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY / "Testing")}
    subprocess.run([sys.executable, "-c", SELF_TESTS], cwd=built, env=environment, check=True)


def test_the_catalog_entry_follows_the_one_place_with_the_urls(tmp_path):
    project = (REPOSITORY / "CMakeLists.txt").read_text()
    homepage, *pictures = re.findall(r'"(https://[^"]+)"', project)
    assert all((REPOSITORY / url.split("/main/")[1]).read_bytes().startswith(b"\x89PNG") for url in pictures)
    entry = json.loads((REPOSITORY / "Resources/Catalog/BOSS.json").read_text())
    assert (entry["scm_url"], entry["build_dependencies"]) == (f"{homepage}.git", [])
    assert 'EXTENSION_DEPENDS "NA"' in project

    catalog = shutil.copytree(REPOSITORY / "Resources/Catalog", tmp_path / "Resources/Catalog")
    (tmp_path / "CMakeLists.txt").write_text(project.replace(homepage, "https://example.org/SlicerBOSS"))
    subprocess.run([sys.executable, "-m", "cmake", "-P", catalog / "update.cmake"], check=True)
    assert json.loads((catalog / "BOSS.json").read_text()) == entry | {"scm_url": "https://example.org/SlicerBOSS.git"}
