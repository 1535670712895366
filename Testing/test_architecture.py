"""Imports go one way, and reach only what Slicer bundles."""

import ast
import sys
from pathlib import Path

import pytest

import bosslib

PACKAGE = Path(bosslib.__file__).parent
LEVELS = [
    {"__init__", "errors", "parallel", "progress"},
    {"geometry", "anatomy", "workers"},
    {"model", "surfaces"},
    {"registration", "learning", "estimation", "phantoms"},
    {"evaluation", "checks"},
    {"files"},
    {"workflows"},
    {"cli", "scene"},
    {"panels"},
]
BUNDLED = {"numpy", "scipy", "vtk", "vtkmodules", "SimpleITK", "PIL", "pydicom", "highdicom"}
ALSO_ALLOWED = {
    "model": {"torch"},
    "estimation": {"torch"},
    "scene": {"slicer"},
    "panels": {"slicer", "qt", "ctk", "PyTorchUtils", "SampleData"},
    "workers": {"dask", "distributed"},
}
MODULES = sorted(PACKAGE.rglob("*.py"))


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split(".")


def level_of(layer):
    return next(number for number, layers in enumerate(LEVELS) if layer in layers)


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.relative_to(PACKAGE).as_posix())
def test_a_module_imports_only_from_below_and_from_what_slicer_bundles(path):
    layer = path.relative_to(PACKAGE).with_suffix("").parts[0]
    for top, *rest in imports_of(path):
        if top != "bosslib":
            assert top in sys.stdlib_module_names | BUNDLED | ALSO_ALLOWED.get(layer, set())
        elif rest and rest[0] != layer:
            assert level_of(rest[0]) < level_of(layer)
