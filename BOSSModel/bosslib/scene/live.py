"""Bodies that follow sliders. These are quick enough for the main thread."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation
from vtkmodules.util.numpy_support import vtk_to_numpy

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import SIDES, VERTEBRAE
from bosslib.errors import InputError
from bosslib.files.model_file import model_file, read_model
from bosslib.files.scene_content import Kind, body_content
from bosslib.geometry.arrays import Floats
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel
from bosslib.model.postures import named_posture, with_angles
from bosslib.model.skeleton import Pose, Skeleton
from bosslib.model.template import Template
from bosslib.scene.models import models_in
from bosslib.scene.results import show

LIMBS = {"shoulder": "humerus", "elbow": "ulna", "forearm": "radius", "wrist": "hand"}
LIMBS |= {"hip": "femur", "knee": "tibia", "ankle": "foot"}
JOINTS: dict[str, tuple[Sequence[str], tuple[str, ...]]] = {
    **{f"{side} {name}": ((bone,), (side,)) for name, bone in LIMBS.items() for side in SIDES},
    "head": (("skull",), ()),
    "neck": (VERTEBRAE[:7], ()),
    "thoracic spine": (VERTEBRAE[7:19], ()),
    "lumbar spine": (VERTEBRAE[19:], ()),
}
"""What the user can turn: the skeleton's joints that share the angle, and their side."""


@dataclass(frozen=True)
class Setting:
    """A body of the shape space."""

    modes: Sequence[float] = ()  # the first ones, in standard deviations
    seed: int | None = None  # draws the others; without one they are zero
    posture: str = "arms_down"
    angles: Mapping[str, Sequence[float]] = field(default_factory=dict)  # see `turned`

    def on(self, model: BodyModel) -> tuple[Floats, Pose]:
        skeleton = model.template.skeleton
        return shape_of(model, self.modes, self.seed), turned(
            skeleton, named_posture(skeleton, self.posture), self.angles
        )


def model_at(path: Path | None) -> BodyModel:
    """Read again only once the file has changed."""
    file = path and model_file(path)
    return _model(file, file.stat().st_mtime_ns) if file and file.is_file() else read_model(path)


@lru_cache(maxsize=2)
def _model(path: Path, _changed: int) -> BodyModel:
    return read_model(path)


def move(folder: Any, template: Template, vertices: Floats) -> bool:
    """Give a folder's models these (V, 3) points, and nothing else. False if they are hidden, or not all there.

    Each slice view cuts a model at once when it hears of a change, which for all of them takes 0.2 s. So only one
    says so. The views then draw again, and in that cut anew those that they show.
    """
    models, starts = models_in(folder) if folder and folder.GetVisibility() else {}, template.vertex_starts.tolist()
    surfaces = [models[name].GetPolyData() for name in template.names if name in models]
    if [surface.GetNumberOfPoints() for surface in surfaces] != np.diff(starts).tolist():
        return False
    for surface, start in zip(surfaces, starts, strict=False):
        points = vtk_to_numpy(surface.GetPoints().GetData())
        points[:] = vertices[start : start + len(points)]
        surface.GetPoints().Modified()
    min(surfaces, key=lambda surface: surface.GetNumberOfPoints()).Modified()
    return True


def shape_of(model: BodyModel, modes: Sequence[float], seed: int | None) -> Floats:
    """(size,), as in `Setting`."""
    size, count = model.space.size, min(len(modes), len(model.space.modes))
    shape = np.zeros(size) if seed is None else np.random.default_rng(seed).standard_normal(size)
    shape[:count] = modes[:count]
    return shape


def turned(skeleton: Skeleton, pose: Pose, angles: Mapping[str, Sequence[float]]) -> Pose:
    """With further degrees of flexion, abduction and twist, by the names in `JOINTS`."""
    swing = twist = skeleton.rest_pose()
    for name, degrees in angles.items():
        if name not in JOINTS:
            raise InputError(f"There is no joint called {name}. Give one of {', '.join(JOINTS)}.")
        joints, sides = JOINTS[name]
        flexion, abduction, about = (each / len(joints) for each in degrees)
        swing = with_angles(skeleton, swing, dict.fromkeys(joints, (flexion, abduction, 0)), sides)
        twist = with_angles(skeleton, twist, dict.fromkeys(joints, (0, 0, about)), sides)
    first, own, last = (Rotation.from_rotvec(each.rotations) for each in (twist, pose, swing))
    return Pose((last * own * first).as_rotvec(), pose.translation)


def show_shape(model: BodyModel, setting: Setting) -> Any:
    """The folder of a body of the shape space."""
    shape, pose = setting.on(model)
    template, vertices = model.template, model.sound_vertices(shape, pose)
    nowhere, unmeasured = np.zeros(len(vertices), bool), np.full(len(vertices), np.nan)
    status = dict.fromkeys(template.names, "inferred")
    body = Body(template.fingerprint, vertices, pose, nowhere, unmeasured, status, {}, Patient())
    return show(body_content(Kind.EXPLORED, template, body))


def model_card(model: BodyModel) -> str:
    """In Markdown."""
    template, space = model.template, model.space
    patients = dict(zip(template.names, (own.patients for own in space.local), strict=True))
    by_count: dict[int, list[str]] = {}
    for name, count in patients.items():
        by_count.setdefault(count, []).append(name)
    rows = "\n".join(f"| {count} | {', '.join(by_count[count])} |" for count in sorted(by_count, reverse=True))
    return (
        f"{len(template.names)} structures with {len(template.mesh.points):,} vertices, on "
        f"{len(template.skeleton.names)} joints. {len(space.modes)} modes move the whole body, and "
        f"{space.size - len(space.modes):,} move one structure each. It is for research on adults, and is no "
        "medical device.\n\n### What it has learned from\n\n"
        f"| real patients | structures that they showed |\n| --- | --- |\n{rows}\n\n"
        + model.credits.replace("# ", "### ", 1)
    )
