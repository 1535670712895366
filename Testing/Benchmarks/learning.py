"""Learning at scale, on synthetic bodies drawn from the model.

python Testing/Benchmarks/learning.py ppca      against the `ppca` package, which the paper used
python Testing/Benchmarks/learning.py cohort    time and memory for 1,200 bodies
python Testing/Benchmarks/learning.py samples   200 random bodies: bones through the skin, and folds
    python Testing/Benchmarks/learning.py coverage  how often the intervals of `boss fit` hold the truth
"""

import resource
import sys
import time

import numpy as np

from bosslib.anatomy.labels import REGIONS
from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import BONES, ORGANS, RIBS, VERTEBRAE
from bosslib.files.model_file import read_model
from bosslib.geometry.arrays import dot, unit
from bosslib.geometry.contacts import encloses
from bosslib.geometry.mesh import Mesh
from bosslib.learning.ppca import posterior, ppca, validated
from bosslib.learning.samples import Sample
from bosslib.learning.update import updated
from bosslib.model.postures import posture
from bosslib.surfaces.segmentation import Case, Segmentation
from bosslib.workflows.fit import FitOptions, fit

MODEL = read_model()
RANDOM = np.random.default_rng(0)


def partial_scans(count, missing):
    """Coefficients, and which patches each body shows: a stretch of its length, as a scan does."""
    space, heights = MODEL.space, MODEL.template.basis.centres[:, 2]
    bodies = np.array([space.coefficients(space.draw(Patient(), RANDOM)) for _ in range(count)], np.float32)
    levels = np.argsort(np.argsort(heights)) * 40 // len(heights) / 40
    return bodies, (levels - RANDOM.random((count, 1))) % 1 >= missing


def against_ppca(components=25):
    """On the patches' shifts alone, a quarter of the coefficients, which keeps the run short."""
    from ppca import PPCA

    bodies, shown = partial_scans(300, 0.4)
    truth, observed = bodies[:, ::4].reshape(300, -1).astype(float), shown.repeat(3, axis=1)
    holed = np.where(observed, truth, np.nan)

    begun = time.perf_counter()
    data = np.where(observed, truth, np.nanmean(holed, axis=0)).astype(np.float32)
    fitted = ppca(data, observed, components, noise=validated(data, observed, [components])[1])
    filled = fitted.mean + posterior(fitted, truth, observed)[0] @ fitted.modes
    print(
        f"BOSS {time.perf_counter() - begun:6.2f} s, hidden entries {np.abs(filled - truth)[~observed].mean():.3f} mm"
    )

    begun, peer = time.perf_counter(), PPCA()
    peer.fit(holed, d=components)
    filled = peer.data * peer.stds + peer.means
    print(
        f"ppca {time.perf_counter() - begun:6.2f} s, hidden entries {np.abs(filled - truth)[~observed].mean():.3f} mm"
    )


def cohort():
    bodies, shown = partial_scans(1200, 0.4)
    turns = 0.2 * RANDOM.standard_normal((1200, len(MODEL.template.skeleton.names), 3))
    samples = [Sample(*parts, np.full(3, np.nan), turn) for *parts, turn in zip(bodies, shown, turns, strict=True)]
    begun = time.perf_counter()
    updated(MODEL.template, MODEL.space, samples)
    print(f"{time.perf_counter() - begun:.0f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


def samples():
    template, rows = MODEL.template, []
    shoulder = (template.joint_regressor @ template.mesh.points)[template.skeleton.index("humerus_right")]
    places = template.mesh.points[template.mesh.faces[template.face_pairs[:, 0], 0]]
    in_armpit = (
        np.linalg.norm(np.column_stack([np.abs(places[:, 0]), places[:, 1:]]) - shoulder + [0, 0, 90], axis=1) < 90
    )
    for _ in range(200):
        vertices = MODEL.sound_vertices(MODEL.space.draw(Patient(), RANDOM), posture(template.skeleton))
        through = ~encloses(template.part(vertices, "skin"), vertices[template.within(*BONES)])
        normals = unit(Mesh(vertices, template.mesh.faces).face_vectors)[template.face_pairs]
        folded = dot(normals[:, 0], normals[:, 1]) < np.cos(np.radians(150))
        rows.append((through.sum(), folded[in_armpit].sum(), folded[~in_armpit].sum()))
    faults = "bone vertices outside the skin", "edges folded over 150° where the arm lies on the trunk", "and elsewhere"
    for fault, counts in zip(faults, np.transpose(rows), strict=True):
        print(f"{fault}: in {np.count_nonzero(counts)} bodies, at most {counts.max()}")


def coverage():
    template, shares = MODEL.template, []
    for _ in range(12):
        truth = MODEL.sound_vertices(MODEL.space.draw(Patient(), RANDOM), posture(template.skeleton))
        meshes = {name: template.part(truth, name) for name in (*VERTEBRAE, *RIBS, *REGIONS["pelvis"], "sternum")}
        body = fit(FitOptions(Case("a synthetic skeleton", Segmentation(meshes=meshes)))).body
        shares.append((np.abs(body.vertices - truth) < 1.645 * body.deviations)[template.within(*ORGANS)].mean())
    print(f"90% intervals of organs, from the skeleton, cover {np.mean(shares):.1%} ± {np.std(shares):.1%}")


if __name__ == "__main__":
    {"ppca": against_ppca, "cohort": cohort, "samples": samples, "coverage": coverage}[sys.argv[1]]()
