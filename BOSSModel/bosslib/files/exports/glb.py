"""Binary glTF 2.0, with a named and coloured node for each structure."""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np

from bosslib import __version__
from bosslib.anatomy.structures import STRUCTURES
from bosslib.phantoms.phantom import Phantom

RAS_TO_GLTF = np.array([[-1, 0, 0], [0, 0, 1], [0, 1, 0]])  # the head is up, along y, and the face looks along z
SKIN_OPACITY = 0.25
FLOAT, UNSIGNED_INT, VERTICES, INDICES = 5126, 5125, 34962, 34963


def write(path: Path, phantom: Phantom) -> None:
    binary, views, accessors = bytearray(), [], []

    def stored(array: np.ndarray, target: int, **accessor: Any) -> int:
        views.append({"buffer": 0, "byteOffset": len(binary), "byteLength": array.nbytes, "target": target})
        accessors.append({"bufferView": len(views) - 1, "count": len(array), **accessor})
        binary.extend(array.tobytes())
        return len(views) - 1

    def vectors(values: np.ndarray) -> int:
        array = (values @ RAS_TO_GLTF.T).astype("<f4")
        bounds = {"min": array.min(axis=0).tolist(), "max": array.max(axis=0).tolist()}
        return stored(array, VERTICES, componentType=FLOAT, type="VEC3", **bounds)

    meshes = []
    for number, (name, mesh) in enumerate(phantom.meshes.items()):
        attributes = {"POSITION": vectors(mesh.points / 1000), "NORMAL": vectors(mesh.normals)}
        indices = stored(mesh.faces.ravel().astype("<u4"), INDICES, componentType=UNSIGNED_INT, type="SCALAR")
        meshes.append(
            {"name": name, "primitives": [{"attributes": attributes, "indices": indices, "material": number}]}
        )
    document = {
        "asset": {"version": "2.0", "generator": f"BOSS {__version__}"},
        "scene": 0,
        "scenes": [{"nodes": list(range(len(meshes)))}],
        "nodes": [{"name": name, "mesh": number} for number, name in enumerate(phantom.meshes)],
        "meshes": meshes,
        "materials": [_material(name) for name in phantom.meshes],
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": len(binary)}],
    }
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(binary), b"BIN\0") + binary
    path.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)


def _material(name: str) -> dict[str, Any]:
    linear = [(channel / 255) ** 2.2 for channel in STRUCTURES[name].colour]
    opacity, mode = (SKIN_OPACITY, "BLEND") if name == "skin" else (1.0, "OPAQUE")
    surface = {"baseColorFactor": [*linear, opacity], "metallicFactor": 0.0, "roughnessFactor": 0.7}
    return {"name": name, "pbrMetallicRoughness": surface, "alphaMode": mode}
