"""Pictures of bodies, drawn without OpenGL: a cluster's nodes have none."""

import numpy as np
from PIL import Image

from bosslib.anatomy.structures import STRUCTURES
from bosslib.geometry.arrays import Floats, Ints, dot
from bosslib.geometry.mesh import Mesh
from bosslib.model.template import Template

# From RAS to rightwards, downwards and away from the eye.
FRONT = np.array([[-1.0, 0, 0], [0, 0, -1], [0, -1, 0]])
SIDE = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])
TOWARDS_LIGHT = np.array([-0.3, -0.4, -0.866])
PIXEL_MM, MARGIN_MM = 2.2, 20.0


def picture(template: Template, vertices: Floats, view: Floats = FRONT, colours: Floats | None = None) -> Image.Image:
    """(V, 3) RAS mm vertices under a translucent skin, in parallel projection. All pictures are to one scale.

    The (V, 3) RGB colours are the structures' own, unless they are given.
    """
    points = vertices @ view.T
    mesh = Mesh((points - points.min(axis=0) + MARGIN_MM) / PIXEL_MM, template.mesh.faces)
    width, height = (mesh.points.max(axis=0)[:2] + MARGIN_MM / PIXEL_MM).astype(int)
    if colours is None:
        colours = np.array([STRUCTURES[name].colour for name in template.names])[template.owners]
    colours = colours * (0.35 + 0.65 * (mesh.normals @ TOWARDS_LIGHT).clip(0))[:, None]
    is_skin = template.layer("skin")
    opacities = np.where(is_skin, 0.85 - 0.7 * np.abs(mesh.normals[:, 2]), 1.0)  # skin shows most at its outline

    canvas = np.full((height * width, 3), 255.0)
    for layer in (~is_skin, is_skin):
        faces = mesh.faces[layer[mesh.faces[:, 0]] & (mesh.face_vectors[:, 2] < 0)]
        pixels, corners, shares = _nearest_faces(mesh.points, faces, width)
        colour = np.einsum("nc,ncd->nd", shares, colours[corners])
        canvas[pixels] += dot(shares, opacities[corners])[:, None] * (colour - canvas[pixels])
    return Image.fromarray(canvas.reshape(height, width, 3).astype(np.uint8))


def _nearest_faces(points: Floats, faces: Ints, width: int) -> tuple[Ints, Ints, Floats]:
    """The (n,) pixels that the faces cover, the (n, 3) vertices of the nearest at each, and their (n, 3) shares."""
    corners = points[faces]
    low = np.ceil(corners[..., :2].min(axis=1)).astype(int)
    sizes = corners[..., :2].max(axis=1).astype(int) - low + 1
    counts = sizes.prod(axis=1)
    face = np.repeat(np.arange(len(faces)), counts)
    rows, columns = np.divmod(np.arange(len(face)) - (np.cumsum(counts) - counts)[face], sizes[face, 0])
    rows, columns = rows + low[face, 1], columns + low[face, 0]

    x, y = corners[face, :, 0] - columns[:, None], corners[face, :, 1] - rows[:, None]
    areas = y[:, [1, 2, 0]] * x[:, [2, 0, 1]] - x[:, [1, 2, 0]] * y[:, [2, 0, 1]]
    inside = (areas >= 0).all(axis=1) & areas.any(axis=1)
    face, pixels, shares = face[inside], (rows * width + columns)[inside], areas[inside]
    shares /= shares.sum(axis=1, keepdims=True)
    order = np.argsort(dot(shares, corners[face, :, 2]))
    nearest = order[np.unique(pixels[order], return_index=True)[1]]
    return pixels[nearest], faces[face[nearest]], shares[nearest]
