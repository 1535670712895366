"""After the template has been moved: no structure inside another, even triangles, and a new rig."""

from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from bosslib.anatomy.structures import BONES, RIBS
from bosslib.geometry.arrays import Floats, unit
from bosslib.geometry.contacts import encloses
from bosslib.geometry.fairing import uncreased
from bosslib.geometry.mesh import Mesh, joined
from bosslib.geometry.transforms import MIRROR
from bosslib.model.collisions import pushed_out
from bosslib.model.template import Template
from patients import CARRIED
from posture_check import straining_postures
from rigging import rigged
from skin import around
from solids import faults, is_mirror_image, refreshed, signed_distances, with_mirror_images

YIELDING = (  # each group gives way to bones, to tubes and to the groups before it
    ("kidney_left", "kidney_right", "heart", "urinary_bladder"),
    ("spleen", "pancreas", "rectum"),
    ("liver",),
    ("stomach",),
    ("lung_left", "lung_right", "bowel"),
)
UNDER_SCAPULA_MM = 4.0


def tidied(template: Template, vertices: Floats) -> Template:
    vertices, free = _with_scapulae_clear(template, vertices), np.zeros(len(vertices), bool)
    firmer = [*BONES, "aorta", "trachea", "esophagus"]
    for names in YIELDING:
        vertices = pushed_out(template, vertices, names, firmer, free, reach_mm=14.0, rounds=6)
        firmer += names
    vertices = pushed_out(template, vertices, BONES, BONES, free, rounds=6)

    parts = template.parts(uncreased(Mesh(vertices, template.mesh.faces), rounds=200))
    skin, carried = parts.pop("skin"), {name for names in CARRIED.values() for name in names}
    own = {name: mesh for name, mesh in parts.items() if not is_mirror_image(name)}
    inner = with_mirror_images({n: m if n in carried and not faults(m) else refreshed(n, m) for n, m in own.items()})
    meshes = {"skin": around(skin, inner), **inner}
    if found := {name: fault for name, mesh in meshes.items() if (fault := faults(mesh))}:
        raise ValueError(f"The template has faulty meshes: {found}")
    return rigged(meshes)


def with_room_to_move(template: Template) -> Template:
    """With more flesh wherever a bone comes through the skin in one of the straining postures."""
    points, skin = template.mesh.points.copy(), template.part(template.mesh.points, "skin")
    inner, span = ~template.layer("skin"), template.span("skin")
    for pose in straining_postures(template.skeleton).values():
        for _ in range(6):
            posed = template.posed(points, pose)
            through = ~encloses(template.part(posed, "skin"), posed[inner])
            if not through.any():
                break
            distances = cKDTree(posed[inner][through]).query(posed[span])[0]
            points[span] += (2.5 * np.exp(-0.5 * (distances / 14) ** 2))[:, None] * skin.normals
    return replace(template, mesh=Mesh(points, template.mesh.faces))


def _with_scapulae_clear(template: Template, vertices: Floats) -> Floats:
    """A scapula rides on the ribs: it is swung off them about the shoulder, where pushing would dent both."""
    vertices, left, right = vertices.copy(), template.span("scapula_left"), template.span("scapula_right")
    ribs = joined([template.part(vertices, name) for name in RIBS if "left" in name])
    shoulder = (template.joint_regressor @ vertices)[template.skeleton.index("humerus_left")]
    way, lever = unit(np.array([-0.4, -1.0, 0.1])), np.linalg.norm(vertices[left] - shoulder, axis=1)
    for _ in range(25):
        if np.percentile(signed_distances(vertices[left], ribs)[0], 0.3) > UNDER_SCAPULA_MM:
            break
        vertices[left] += np.outer(np.clip(lever / 110 - 0.25, 0, 1), way)
    vertices[right] = vertices[left] * MIRROR
    return vertices
