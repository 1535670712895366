"""The subject-hierarchy folders that hold results.

A folder is passed around as its vtkMRMLFolderDisplayNode. Unlike an item's number, a node keeps its attributes and
references when the scene is saved and loaded, and a node selector can list it.
"""

from enum import StrEnum
from typing import Any

import slicer
import slicer.util

FOLDER_CLASS = "vtkMRMLFolderDisplayNode"
KIND_ATTRIBUTE = "BOSS.Kind"
SOURCE_ROLE = "BOSS.Source"


class Kind(StrEnum):
    """The values are saved in scenes."""

    SURFACES = "surface models"
    REGISTERED = "registered body"
    PLACED = "default patient"
    UNPLACED = "default patient without a scan"
    AVERAGE = "average body"


def result_folders(kind: Kind) -> list[Any]:
    folders = slicer.util.getNodesByClass(FOLDER_CLASS)
    return [folder for folder in folders if folder.GetAttribute(KIND_ATTRIBUTE) == kind]


def source_of(folder: Any) -> Any:
    """The segmentation node that a result was made from, if there is one."""
    return folder.GetNodeReference(SOURCE_ROLE)


def folder_for(kind: Kind, source: Any) -> Any:
    """The one folder of this kind for a segmentation node, or for None. It is made if the scene lacks it."""
    for folder in result_folders(kind):
        if source_of(folder) is source:
            return folder
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    name = f"{source.GetName()}: {kind}" if source else kind.capitalize()
    item = hierarchy.CreateFolderItem(hierarchy.GetSceneItemID(), name)
    hierarchy.SetItemExpanded(item, False)
    folder = slicer.vtkMRMLFolderDisplayNode.AddDisplayNodeForItem(hierarchy, item)
    folder.SetAttribute(KIND_ATTRIBUTE, kind.value)
    folder.SetNodeReferenceID(SOURCE_ROLE, source.GetID() if source else None)
    return folder


def members(folder: Any, role: str) -> list[Any]:
    """The nodes that `add_member` made, wherever in the hierarchy the user has since moved them."""
    nodes = (folder.GetNthNodeReference(role, index) for index in range(folder.GetNumberOfNodeReferences(role)))
    return [node for node in nodes if node]


def add_member(folder: Any, role: str, node_class: str, name: str) -> Any:
    node = slicer.mrmlScene.AddNewNodeByClass(node_class, name)
    folder.AddNodeReferenceID(role, node.GetID())
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    parent = hierarchy.GetItemByDataNode(folder)
    if item := hierarchy.GetItemByDataNode(node):  # the application makes one; the bare libraries do not
        hierarchy.SetItemParent(item, parent)
    else:
        hierarchy.CreateItem(parent, node)
    return node
