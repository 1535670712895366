"""Learning at scale, on synthetic bodies drawn from the model.

python Testing/Benchmarks/learning.py ppca      against the `ppca` package, which the paper used
python Testing/Benchmarks/learning.py cohort    time and memory for 1,200 bodies
python Testing/Benchmarks/learning.py samples   200 random bodies: bones through the skin, and folds
"""

import resource
import sys
import time

import numpy as np

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import BONES
from bosslib.files.model_file import read_model
from bosslib.geometry.arrays import dot, unit
from bosslib.geometry.contacts import encloses
from bosslib.geometry.mesh import Mesh
from bosslib.learning.ppca import posterior, ppca
from bosslib.learning.samples import Sample
from bosslib.learning.update import updated
from bosslib.model.postures import posture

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
    fitted = ppca(np.where(observed, truth, np.nanmean(holed, axis=0)).astype(np.float32), observed, components)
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
    template, through, folded = MODEL.template, [], []
    for _ in range(200):
        vertices = MODEL.sound_vertices(MODEL.space.draw(Patient(), RANDOM), posture(template.skeleton))
        through.append(np.count_nonzero(~encloses(template.part(vertices, "skin"), vertices[template.within(*BONES)])))
        normals = unit(Mesh(vertices, template.mesh.faces).face_vectors)[template.face_pairs]
        folded.append(np.count_nonzero(dot(normals[:, 0], normals[:, 1]) < np.cos(np.radians(150))))
    print(f"bodies with a bone through the skin: {np.count_nonzero(through)} (at most {max(through)} vertices)")
    print(f"bodies with an edge folded over 150 degrees: {np.count_nonzero(folded)} (at most {max(folded)} edges)")


if __name__ == "__main__":
    {"ppca": against_ppca, "cohort": cohort, "samples": samples}[sys.argv[1]]()
