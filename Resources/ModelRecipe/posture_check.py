"""The template in the postures that strain its rig most, to be looked at."""

from pathlib import Path

from bosslib.anatomy.structures import VERTEBRAE
from bosslib.model.postures import posture, with_angles
from bosslib.model.skeleton import Pose, Skeleton
from bosslib.model.template import Template
from pictures import BACK, FRONT, LEFT, OBLIQUE, render, side_by_side
from solids import signed_distances

CAMERAS = ((FRONT, LEFT), (FRONT, BACK), (LEFT,), (OBLIQUE,))


def straining_postures(skeleton: Skeleton) -> dict[str, Pose]:
    lying, bend = posture(skeleton), {name: (-3.5 if "L" in name else -1.2, 1.5, 0.7) for name in VERTEBRAE}
    return {
        "arms down": lying,
        "arms up": posture(skeleton, arms="up"),
        "hips and knees bent": with_angles(skeleton, lying, {"femur": (80, 0, 0), "tibia": (-90, 0, 0)}),
        "spine bent": with_angles(skeleton, lying, bend),
    }


def check_postures(template: Template, picture: Path) -> None:
    """Draw them, and print how many vertices lie outside the skin in each."""
    images = []
    for (name, pose), cameras in zip(straining_postures(template.skeleton).items(), CAMERAS, strict=True):
        vertices = template.posed(template.mesh.points, pose)
        meshes = template.parts(vertices)
        outside = template.owners[(signed_distances(vertices, meshes["skin"])[0] > 0) & ~template.layer("skin")]
        print(f"{name}: {len(outside)} vertices outside the skin", *{template.names[index] for index in outside})
        images += [render(meshes, camera, 1.0 if camera == BACK else 0.35, (380, 1000)) for camera in cameras]
    side_by_side(images).save(picture)
