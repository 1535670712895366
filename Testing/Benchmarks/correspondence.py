"""Does each vertex land on its own anatomy, and does it matter how the scan is stored or placed?

python Testing/Benchmarks/correspondence.py CASE
"""

import sys
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

sys.path.append(str(Path(__file__).parents[1]))

from bosslib.anatomy.structures import BONES, ORGANS, VERTEBRAE
from bosslib.files.cases import CaseFiles, read_case
from bosslib.files.model_file import read_model
from bosslib.geometry.transforms import affine, transformed
from bosslib.model.postures import posture, with_angles
from bosslib.workflows.register import RegisterOptions, register
from synthetic_bodies import moved, scanned, stored_otherwise, vertex_errors, warped


def synthetic():
    template = read_model().template
    for seed, (arms, extent) in enumerate([("up", "torso"), ("down", "torso")] * 2 + [("down", "whole body")]):
        bend = dict.fromkeys(VERTEBRAE, tuple(np.random.default_rng(seed).normal(0, 0.6, 3)))
        pose = with_angles(template.skeleton, posture(template.skeleton, arms), bend)
        truth = warped(template.posed(template.mesh.points, pose), seed)
        meshes = template.parts(truth)
        ends = meshes["vertebrae_C6"].points[:, 2].max(), meshes["hip_left"].points[:, 2].min() - 60
        case = scanned(meshes, 1.5, *(ends if extent == "torso" else ()))
        body = register(RegisterOptions(case)).body
        errors = [vertex_errors(template, body, truth, names) for names in (BONES, ORGANS, ["skin"])]
        print("synthetic {}, arms {}: bones {:.2f}, organs {:.2f}, skin {:.2f} mm".format(extent, arms, *errors))


def invariance(folder):
    case = read_case(CaseFiles(folder))
    first = register(RegisterOptions(case)).body
    second = register(RegisterOptions(stored_otherwise(case))).body
    print(f"in another axis order: {np.linalg.norm(first.vertices - second.vertices, axis=1).mean():.3f} mm apart")
    motions = {
        "tilted and shifted": affine(Rotation.from_rotvec([0.2, -0.1, 0.3]).as_matrix(), [40, -70, 300]),
        "prone and feet first": affine(Rotation.from_rotvec([np.pi, 0, 0]).as_matrix(), [0, 0, 0]),
        "on its side": affine(Rotation.from_rotvec([0, 0, 1.4]).as_matrix(), [0, 0, 0]),
    }
    for name, motion in motions.items():
        second = register(RegisterOptions(moved(case, motion))).body
        apart = np.linalg.norm(transformed(first.vertices, motion) - second.vertices, axis=1)
        print(f"{name}: observed vertices {apart[first.observed].mean():.3f} mm apart, all {apart.mean():.3f} mm")


if __name__ == "__main__":
    synthetic()
    invariance(Path(sys.argv[1]))
