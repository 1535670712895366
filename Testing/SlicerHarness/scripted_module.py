"""Stands in for `slicer.ScriptedLoadableModule`."""

import unittest
from dataclasses import dataclass, field
from pathlib import Path

import slicer


@dataclass(slots=True)
class ModuleDescription:
    """The properties of a qSlicerScriptedLoadableModule."""

    path: str
    title: str = ""
    categories: list = field(default_factory=list)
    dependencies: list = field(default_factory=list)
    contributors: list = field(default_factory=list)
    helpText: str = ""
    acknowledgementText: str = ""


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent

    def resourcePath(self, filename):
        return str(Path(self.parent.path).parent / "Resources" / filename)


class ScriptedLoadableModuleWidget:
    def __init__(self, parent):
        self.parent, self.layout = parent, parent.layout()

    def setup(self):
        """Slicer adds its developer tools here."""


class ScriptedLoadableModuleLogic:
    def getParameterNode(self):
        name, kind = type(self).__name__.removesuffix("Logic"), "vtkMRMLScriptedModuleNode"
        if not (node := slicer.mrmlScene.GetSingletonNode(name, kind)):
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetSingletonTag(name)
            node.SetName(name)
            node = slicer.mrmlScene.AddNode(node)
        return node


class ScriptedLoadableModuleTest(unittest.TestCase):
    def runTest(self):
        names = [name for name in dir(self) if "test" in name and callable(getattr(self, name))]
        assert names, "The module has no self-test"
        for name in names:
            self.setUp()
            getattr(self, name)()
            self.tearDown()
