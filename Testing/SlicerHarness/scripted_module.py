"""Stands in for `slicer.ScriptedLoadableModule`."""

import unittest
from dataclasses import dataclass, field


@dataclass(slots=True)
class ModuleDescription:
    """The properties of a qSlicerScriptedLoadableModule."""

    title: str = ""
    categories: list = field(default_factory=list)
    dependencies: list = field(default_factory=list)
    contributors: list = field(default_factory=list)
    helpText: str = ""
    acknowledgementText: str = ""


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent


class ScriptedLoadableModuleWidget:
    def __init__(self, parent):
        self.parent, self.layout = parent, parent.layout()

    def setup(self):
        """Slicer adds its developer tools here."""


class ScriptedLoadableModuleLogic:
    """Slicer's adds parameter nodes, which BOSS does not use."""


class ScriptedLoadableModuleTest(unittest.TestCase):
    def runTest(self):
        names = [name for name in dir(self) if "test" in name and callable(getattr(self, name))]
        assert names, "The module has no self-test"
        for name in names:
            self.setUp()
            getattr(self, name)()
            self.tearDown()
