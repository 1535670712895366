"""The subject-hierarchy folders that hold results.

A folder is passed around as its vtkMRMLFolderDisplayNode. Unlike an item's number, a node keeps its attributes and
references when the scene is saved and loaded, and a node selector can list it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import slicer
import slicer.util

from bosslib.errors import InputError
from bosslib.files.scene_content import KIND_ATTRIBUTE, SOURCE_ROLE, TITLE_ATTRIBUTE, Kind

FOLDER_CLASS = "vtkMRMLFolderDisplayNode"
SOURCELESS = (Kind.ESTIMATED, Kind.EXPLORED)  # these may have no scan


@contextmanager
def batch() -> Iterator[None]:
    """For adding many nodes: the application updates its trees and views once, at the end.

    The contours in slice views miss what happens meanwhile to models that they already show, until a slice changes.
    """
    slicer.mrmlScene.StartState(slicer.vtkMRMLScene.BatchProcessState)
    try:
        yield
    finally:
        slicer.mrmlScene.EndState(slicer.vtkMRMLScene.BatchProcessState)
    if not slicer.mrmlScene.IsBatchProcessing():  # cutting them anew is slow, so the outermost batch alone does it
        for node in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
            node.Modified()


def result_folders(*kinds: Kind) -> list[Any]:
    """Of every kind, if none is named."""
    folders = slicer.util.getNodesByClass(FOLDER_CLASS)
    return [folder for folder in folders if folder.GetAttribute(KIND_ATTRIBUTE) in (kinds or tuple(Kind))]


def source_of(folder: Any) -> Any:
    """The node that a result was made from, if there is one."""
    return folder.GetNodeReference(SOURCE_ROLE)


def find_folder(kind: Kind, source: Any) -> Any:
    """The one folder of this kind for a node, if the scene has it."""
    if source is None and kind not in SOURCELESS:
        return None
    return next((folder for folder in result_folders(kind) if source_of(folder) is source), None)


def folder_for(kind: Kind, source: Any) -> Any:
    """It is made if the scene lacks it."""
    if source and not slicer.mrmlScene.IsNodePresent(source):
        raise InputError(f"{source.GetName()} was deleted meanwhile. Load it, and try again.")
    if folder := find_folder(kind, source):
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


def titled(folder: Any, role: str) -> dict[str, Any]:
    """The nodes that `titled_member` made."""
    return {node.GetAttribute(TITLE_ATTRIBUTE): node for node in members(folder, role)}


def titled_member(folder: Any, role: str, node_class: str, title: str) -> Any:
    """The folder's one node of this role and title, whatever the user has renamed it to. It is made if need be."""
    if not (node := titled(folder, role).get(title)):
        node = add_member(folder, role, node_class, f"{title} ({folder.GetName()})")
        node.SetAttribute(TITLE_ATTRIBUTE, title)
    return node
