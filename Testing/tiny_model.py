"""A synthetic model with an octahedron for each structure, and bodies of it: for files and studies, not for anatomy."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy import sparse

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import STRUCTURES
from bosslib.files.body_file import as_stored
from bosslib.geometry.mesh import Mesh, joined
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel
from bosslib.model.shape_space import TRAIT_NOISE, LocalModes, ShapeSpace, traits_of
from bosslib.model.skeleton import Pose, Skeleton
from bosslib.model.template import Template
from bosslib.workflows.study_model import contribution_of

CORNERS = 10.0 * np.concatenate([np.eye(3), -np.eye(3)])
FACES = np.array([[0, 1, 2], [1, 3, 2], [3, 4, 2], [4, 0, 2], [1, 0, 5], [3, 1, 5], [4, 3, 5], [0, 4, 5]], np.int32)


def _one_hot(columns, count):
    return sparse.csr_array((np.ones(len(columns)), columns, np.arange(len(columns) + 1)), (len(columns), count))


def _template():
    names, structures = tuple(STRUCTURES), STRUCTURES.values()
    joints = tuple(dict.fromkeys(["pelvis", *(own.joint for own in structures if own.joint)]))
    centres = [
        ({"left": -40, "right": 40, "": 0}[own.side], 0, -20 * min(names.index(own.name), names.index(own.twin)))
        for own in structures
    ]
    carriers = np.array([joints.index(own.joint or "pelvis") for own in structures])
    owners = np.repeat(np.arange(len(names)), len(CORNERS))
    bones = [np.flatnonzero(carriers == joint)[0] for joint in range(len(joints))]
    parents = np.array([-1] + [0] * (len(joints) - 1))
    return Template(
        mesh=joined([Mesh(CORNERS + centre, FACES) for centre in centres]),
        names=names,
        vertex_starts=len(CORNERS) * np.arange(len(names) + 1),
        skeleton=Skeleton(joints, parents, np.tile(np.eye(3), (len(joints), 1, 1)), np.full((len(joints), 3), 0.1)),
        skin_weights=_one_hot(carriers[owners], len(joints)),
        joint_regressor=sparse.csr_array((owners == np.array(bones)[:, None]) / len(CORNERS)),
        patch_weights=_one_hot(owners, len(names)),
        struts=np.array([[0, 3]], np.int32),
        often_unlabelled=np.zeros(len(owners), bool),
    )


@cache
def tiny_model(seed=0, modes=3):
    template, random = _template(), np.random.default_rng(seed)
    rows = 4 * len(template.names)
    space = ShapeSpace(
        mean=np.zeros((rows, 3)),
        modes=random.integers(-2, 3, (modes, rows, 3)).astype(np.float32),
        local=tuple(LocalModes(random.integers(1, 3, (1, 4, 3)).astype(np.float32), 5.0, 0) for _ in template.names),
        correctives=sparse.csr_array((9 * len(template.skeleton.names), 3 * rows), dtype=np.float32),
        trait_mean=traits_of(Patient("F", 170, 70, 50)),
        trait_modes=10 * TRAIT_NOISE * random.standard_normal((modes, len(TRAIT_NOISE))),
        trait_noise=TRAIT_NOISE,
        evidence=10.0,
    )
    return BodyModel(template, space, "Synthetic.")


def tiny_body(seed, model=None, **changes):
    """As if registered to a scan of its liver and sacrum."""
    model, random = model or tiny_model(), np.random.default_rng(seed)
    template = model.template
    pose = Pose(0.1 * random.standard_normal((len(template.skeleton.names), 3)), random.uniform(-50, 50, 3))
    vertices = model.vertices(random.standard_normal(model.space.size), pose)
    errors = {"liver": 0.5, "sacrum": 0.25}
    observed = template.within(*errors)
    status = dict.fromkeys(template.names, "inferred") | dict.fromkeys(errors, "observed")
    body = Body(
        template.fingerprint, vertices, pose, observed, np.where(observed, 0.5, np.nan), status, errors, Patient()
    )
    return replace(body, **{"scan": f"scan{seed}", **changes})


def tiny_workers(tasks, _jobs):
    """In place of `run_locally` in a cohort: a case's file holds the seed of its body."""
    for name, task in tasks.items():
        files = task.args[0]
        patient = Patient().completed_by(files.stated)
        body = as_stored(tiny_body(int(files.segmentation.read_text()), patient=patient))
        yield name, (body, contribution_of(tiny_model().template, body))
