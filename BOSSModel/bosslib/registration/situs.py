"""The model of people with situs inversus: the same skin and bones, around mirrored organs.

Each structure keeps its name and its vertices, so the body that comes of it lies on the scan like any other.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from bosslib.anatomy.structures import MIRRORED_IN_SITUS_INVERSUS, ORGANS, mirrored_name
from bosslib.geometry.arrays import Floats
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.transforms import MIRROR
from bosslib.model.body_model import BodyModel
from bosslib.model.template import Template
from bosslib.registration.patches import fit_patches
from bosslib.registration.targets import Targets
from bosslib.surfaces.field_of_view import FieldOfView
from bosslib.surfaces.scan import Scan, Surface
from bosslib.surfaces.segmentation import Case

PAIRED_ORGANS = tuple(name for name in ORGANS if name not in MIRRORED_IN_SITUS_INVERSUS)
PATCH_MIRROR = np.outer([1, *MIRROR], MIRROR).astype(np.float32)
"""Multiplies a patch's (4, 3) coefficients to give those of its mirror image."""


@dataclass(frozen=True, eq=False)
class _MirroredTemplate(Template):
    usual: Template

    @cached_property
    def fingerprint(self) -> str:
        """Its bodies are read with the usual template."""
        return self.usual.fingerprint


def model_for(model: BodyModel, case: Case) -> BodyModel:
    """The model itself, unless the case is declared to have situs inversus."""
    if not case.corrections.situs_inversus:
        return model
    usual, space = model.template, model.space
    mirrored, faces = usual.within(*MIRRORED_IN_SITUS_INVERSUS), usual.mesh.faces
    points = np.where(mirrored[:, None], MIRROR, 1) * usual.mesh.points + _towards_twins(model)
    twins = [usual.skeleton.index(mirrored_name(name)) for name in usual.skeleton.names]
    kept, turned = (sparse.diags_array(rows.astype(usual.skin_weights.dtype)) for rows in (~mirrored, mirrored))
    template = replace(
        _MirroredTemplate(**{field.name: getattr(usual, field.name) for field in fields(Template)}, usual=usual),
        mesh=Mesh(points, np.where(mirrored[faces[:, :1]], faces[:, ::-1], faces)),
        skin_weights=sparse.csr_array(kept @ usual.skin_weights + turned @ usual.skin_weights[:, twins]),
    )
    signs = np.where((usual.patch_weights.T @ mirrored > 0)[:, None, None], PATCH_MIRROR, np.float32(1))
    local = tuple(
        replace(own, modes=own.modes * signs[usual.patch_spans[name]].reshape(-1, 3))
        for name, own in zip(usual.names, space.local, strict=True)
    )
    signs = signs.reshape(-1, 3)
    space = replace(space, mean=space.mean * signs, modes=space.modes * signs, local=local)
    return replace(model, template=template, space=space)


def _towards_twins(model: BodyModel) -> Floats:
    """(V, 3) mm that bend each lung and kidney onto the mirror image of the other."""
    template, view = model.template, FieldOfView.without_grid()
    mean, surfaces = model.rest_vertices(np.zeros(len(model.space.modes))), {}
    for name in PAIRED_ORGANS:
        image = template.part(mean, mirrored_name(name)).transformed(np.diag([*MIRROR, 1]))
        surfaces[name] = Surface(image, np.zeros(len(image.points), bool), view, (name,))
    bent = fit_patches(Targets(template, Scan(surfaces, view, frozenset(), (), ())), mean)
    return (bent - mean) * template.within(*PAIRED_ORGANS)[:, None]
