"""The free-form stage against its peers, all from BOSS's articulated fit and on the same whole structures.

python Testing/Benchmarks/peers.py CASE SCORER [--peers paper amberg cpd] [--every N]
"""

import argparse
import runpy
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pycpd
import torch
import trimesh
from scipy.spatial import cKDTree

from bosslib.anatomy.patient import Patient
from bosslib.files.cases import CaseFiles, read_case
from bosslib.files.model_file import read_model
from bosslib.geometry.mesh import Mesh, joined
from bosslib.registration.articulated import ArticulatedFit
from bosslib.registration.articulation import place_all
from bosslib.registration.detail import fit_detail
from bosslib.registration.gauss_newton import Freedom
from bosslib.registration.patches import fit_patches
from bosslib.registration.targets import REGION_GAP_MM, Targets
from bosslib.surfaces.extraction import extract_surfaces


def thinned(mesh, count):
    rows = np.random.default_rng(0).choice(len(mesh.points), min(count, len(mesh.points)), replace=False)
    return mesh.points[rows], mesh.normals[rows]


def centred_on(source, target):
    """The peers get the same help as our organs do: the centres are made to agree."""
    centres = [np.average(mesh.points, axis=0, weights=mesh.point_areas) for mesh in (source, target)]
    return Mesh(source.points + centres[1] - centres[0], source.faces)


def amberg(source, target):
    """At its defaults, which assume a mesh of unit size and scale it so."""
    meshes = [trimesh.Trimesh(mesh.points, mesh.faces, process=False) for mesh in (source, target)]
    return trimesh.registration.nricp_amberg(*meshes)


def cpd(source, target):
    """Affine, then deformable, in units of the structure's radius, onto as many points as the source has."""
    points = thinned(target, len(source.points))[0]
    centre, size = points.mean(axis=0), points.std(axis=0).mean()
    wanted, moving = (points - centre) / size, (source.points - centre) / size
    # The default first variance, that of the whole cloud, throws the good start away and triples the error.
    moving = pycpd.AffineRegistration(X=wanted, Y=moving, max_iterations=15, sigma2=0.02).register()[0]
    settings = {"alpha": 8, "beta": 0.5, "max_iterations": 25, "sigma2": 0.02, "tolerance": 1e-5}
    return pycpd.DeformableRegistration(X=wanted, Y=moving, **settings).register()[0] * size + centre


def paper(sources, targets, rounds=20, steps=20):
    """Eq. 2, 3, 7 and 8: an affine map a vertex, by L-BFGS. Yields the seconds and points after each round."""
    begun, whole = time.perf_counter(), joined(sources)
    clouds = [thinned(target, 2 * len(source.points)) for source, target in zip(sources, targets, strict=True)]
    scan, scan_normals = (np.concatenate(parts) for parts in zip(*clouds, strict=True))
    apart = [
        np.repeat(np.arange(len(sizes)), sizes)[:, None] * [REGION_GAP_MM, 0, 0]
        for sizes in ([len(s.points) for s in sources], [len(c[0]) for c in clouds])
    ]
    tree, half = cKDTree(scan + apart[1]), whole.half_edges
    start, end = torch.tensor(half[half[:, 0] < half[:, 1]].T.astype(np.int64))
    rest = torch.tensor(whole.points, dtype=torch.float32)
    edge, reach = (
        rest[end] - rest[start],
        5.0,
    )  # the linear part is kept in mm at this reach, so that L-BFGS sees one scale
    shift, linear = torch.zeros_like(rest, requires_grad=True), torch.zeros(len(rest), 3, 3, requires_grad=True)
    spent = 0.0
    for stiffness, scale in zip(np.geomspace(300, 0.5, rounds), np.geomspace(20, 3, rounds), strict=True):
        mesh = Mesh((rest + shift).detach().numpy().astype(float), whole.faces)
        there = tree.query(mesh.points + apart[0], workers=-1)[1]
        back = cKDTree(mesh.points + apart[0]).query(scan + apart[1], workers=-1)[1]
        ours, theirs = np.concatenate([np.arange(len(there)), back]), np.concatenate([there, np.arange(len(back))])
        agree = (mesh.normals[ours] * scan_normals[theirs]).sum(axis=1) > 0.5
        rows, goals = (
            torch.tensor(ours[agree]),
            torch.tensor(scan[theirs[agree]] - whole.points[ours[agree]], dtype=torch.float32),
        )
        left, _, right = torch.linalg.svd(torch.eye(3) + linear.detach() / reach)
        rigid = (left @ right - torch.eye(3)) * reach
        optimiser = torch.optim.LBFGS([shift, linear], max_iter=steps, history_size=10, line_search_fn="strong_wolfe")

        def energy(rows=rows, goals=goals, rigid=rigid, stiffness=stiffness, scale=scale, optimiser=optimiser):
            optimiser.zero_grad()
            squares = (shift.index_select(0, rows) - goals).square().sum(dim=1)
            first, second = linear.index_select(0, start), linear.index_select(0, end)
            expected = ((first + second) * edge[:, None]).sum(dim=2) / (2 * reach)
            smooth = (shift.index_select(0, end) - shift.index_select(0, start) - expected).square().sum() + (
                first - second
            ).square().sum()
            total = (scale**2 * squares / (squares + scale**2)).sum() + stiffness * (
                smooth + 0.02 * (linear - rigid).square().sum()
            )
            total.backward()
            return total

        optimiser.step(energy)
        spent += time.perf_counter() - begun
        yield (
            spent,
            np.split((rest + shift).detach().numpy().astype(float), np.cumsum([len(s.points) for s in sources])[:-1]),
        )
        begun = time.perf_counter()


def main(case, scorer, peers, every):
    score, model = runpy.run_path(str(scorer), run_name="score"), read_model()
    template, truth, scan = model.template, score["read_truth"](case), extract_surfaces(read_case(CaseFiles(case)))
    fit = ArticulatedFit(model, Targets(template, scan), Patient())
    fit.run(Freedom.SEGMENTS)
    start = place_all(fit.model, fit.articulation).points
    groups = {"bones": score["BONE_GROUPS"], "organs": ["organs"]}
    names = [
        name
        for name in template.names
        if name in truth.surfaces
        and not scan.surfaces[name].cut.any()
        and score["group_of"](name) not in ("extras", "skin")
    ][::every]
    sources = [template.part(start, name) for name in names]
    targets = [scan.surfaces[name].mesh for name in names]
    sources = [
        s if score["group_of"](n) != "organs" else centred_on(s, t)
        for n, s, t in zip(names, sources, targets, strict=True)
    ]

    def lps(mesh):
        return score["Mesh"](mesh.points * [-1, -1, 1], mesh.faces.astype(np.int64))

    spine = score["joined"](
        [lps(template.part(start, name)) for name in template.names if name.startswith("vertebrae_T")]
    )

    def report(method, seconds, fitted):
        rows = {
            n: score["compare"](n, lps(Mesh(p, s.faces)), truth, spine)
            for n, p, s in zip(names, fitted, sources, strict=True)
        }
        means = {
            g: np.mean([r["mm"] for n, r in rows.items() if score["group_of"](n) in own]) for g, own in groups.items()
        }
        folds = np.mean([row["folds"] for row in rows.values()])
        errors = ", ".join(f"{group} {mm:.2f} mm" for group, mm in means.items())
        print(f"{method:16} {seconds:7.1f} s, {errors}, folds {folds:.3%}", flush=True)

    print(f"{len(names)} structures, {sum(len(source.points) for source in sources)} vertices")
    begun = time.perf_counter()
    chosen = Targets(template, replace(scan, surfaces={name: scan.surfaces[name] for name in names}))
    ours = fit_detail(chosen, fit_patches(chosen, start))[0]
    report("BOSS", time.perf_counter() - begun, [ours[template.span(name)] for name in names])
    if "paper" in peers:
        for number, (seconds, fitted) in enumerate(paper(sources, targets), 1):
            if number % 5 == 0:
                report(f"paper, round {number}", seconds, fitted)
    for method in (amberg, cpd):
        if method.__name__ in peers:
            begun = time.perf_counter()
            fitted = list(map(method, sources, targets))
            report(method.__name__, time.perf_counter() - begun, fitted)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", type=Path)
    parser.add_argument("scorer", type=Path)
    parser.add_argument("--peers", nargs="*", default=["paper", "amberg", "cpd"])
    parser.add_argument("--every", type=int, default=1, help="take only every N-th structure")
    main(**vars(parser.parse_args()))
