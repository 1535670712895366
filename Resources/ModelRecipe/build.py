"""Build the shipped model from the atlas, the surveys and the training cases.

    python Resources/ModelRecipe/build.py DATA --cache FOLDER

Each stage is kept in the cache, so a stopped build resumes. Delete a stage's file to redo it.
"""

import argparse
import pickle
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from atlas import Atlas
from bosslib.anatomy.structures import STRUCTURES
from bosslib.files.atomic import replacing_file
from bosslib.files.model_file import SHIPPED_MODEL, read_model, write_model
from bosslib.files.study_cases import HeldBack
from bosslib.geometry.arrays import Floats
from bosslib.geometry.mesh import Mesh
from bosslib.learning.update import learned, updated
from bosslib.model.body_model import BodyModel
from bosslib.model.template import Template
from calibration import calibrated
from deformations import Deformations
from joints import joint_places
from patients import laid_down, mean_vertices
from population import Population, records_of
from posture_check import check_postures
from rigging import rigged
from skin import AnnyBodies, around, evenly_meshed, fitted_to_atlas
from solids import is_mirror_image, solid, with_mirror_images
from tidying import tidied, with_room_to_move
from training import admitted, registered, weighted

Stage = TypeVar("Stage")
MEAN_PASSES = 2
DRAFT_BODIES, FINAL_BODIES = 200, 2000
PRIOR_EVIDENCE, LOCAL_EVIDENCE = 40.0, 24.0  # how many real bodies the priors count as; see cross_validation.py


def build(data: Path, cache: Path, output: Path) -> None:
    def stage(name: str, make: Callable[[], Stage]) -> Stage:
        file = cache / f"{name}.pickle"
        if not file.exists():
            print(f"Making {name}", flush=True)
            file.with_suffix(".part").write_bytes(pickle.dumps(make()))
            file.with_suffix(".part").replace(file)
        return pickle.loads(file.read_bytes())

    cache.mkdir(parents=True, exist_ok=True)
    torsos, surveys = sorted(data.glob("train/totalseg-*")), data / "anthropometry"
    atlas = Atlas(data / "atlas" / "male")
    inner = stage("solids", lambda: _solids(atlas))
    skin, woman_less_man = stage("skin", lambda: _skin(atlas, inner))
    template = rigged({"skin": skin, **inner})

    def prior_file(name: str, template: Template, count: int) -> Path:
        if not (file := cache / f"{name}.boss").exists():
            print(f"Making {name}", flush=True)
            with replacing_file(file) as draft:
                write_model(draft, _prior(template, woman_less_man, surveys, count))
        return file

    def at_patients_mean(template: Template, number: int) -> Template:
        results = registered(prior_file(f"draft-{number}", template, DRAFT_BODIES), torsos)
        bodies = [results[name][0] for name in admitted(results)]
        return tidied(template, laid_down(template, mean_vertices(template, bodies), bodies))

    for number in range(MEAN_PASSES):
        template = stage(f"mean-{number}", partial(at_patients_mean, template, number))
    template = stage("template", partial(_of_average_build, template, woman_less_man, surveys))
    check_postures(template, cache / "postures.png")

    prior = read_model(prior_file("prior", template, FINAL_BODIES))
    results = registered(cache / "prior.boss", sorted(case for case in data.glob("train/*") if case.is_dir()))
    for name, (_, given) in results.items():
        if isinstance(given, HeldBack):
            print(f"Held back {name}: {given.reason}")
    prior = weighted(prior, PRIOR_EVIDENCE, LOCAL_EVIDENCE)
    space = updated(prior.template, prior.space, list(admitted(results).values()))
    attribution = SHIPPED_MODEL.with_name("CREDITS.md").read_text(encoding="utf-8")
    write_model(output, calibrated(BodyModel(prior.template, space, attribution), data))


def _solids(atlas: Atlas) -> dict[str, Mesh]:
    names = [name for name in STRUCTURES if name != "skin" and not is_mirror_image(name)]
    return with_mirror_images({name: solid(name, atlas.pieces_of(name)) for name in names})


def _skin(atlas: Atlas, inner: Mapping[str, Mesh]) -> tuple[Mesh, Floats]:
    """The skin, and the (n, 3) difference that being a woman makes to it."""
    places = joint_places(inner)
    anny = AnnyBodies(atlas, places)
    skin, from_anny = evenly_meshed(fitted_to_atlas(Mesh(anny.on_atlas_joints, anny.faces), atlas), inner, places)
    difference = anny.skin({"gender": 1.0, "height": 0.45}) - anny.skin({})
    return around(skin, inner), from_anny @ difference


def _prior(template: Template, woman_less_man: Floats, surveys: Path, count: int) -> BodyModel:
    random = np.random.default_rng(0)
    population, deformations = Population(template, woman_less_man), Deformations(template)
    samples = [
        sample
        for sex in "FM"
        for sample in population.samples(records_of(surveys, sex, count // 2, random), sex, random)
    ]
    local = [deformations.local_modes(name, LOCAL_EVIDENCE, random) for name in template.names]
    return BodyModel(template, learned(template, samples, local, PRIOR_EVIDENCE), credits="")


def _of_average_build(template: Template, woman_less_man: Floats, surveys: Path) -> Template:
    """As large and as fat as the surveys' average, so that the variations start from the middle."""
    population, random = Population(template, woman_less_man), np.random.default_rng(0)
    amounts = [list(population.fitted(records_of(surveys, sex, 40, random), sex, random)) for sex in "FM"]
    average = np.median(amounts, axis=1).mean(axis=0)
    average[-1] = 0  # a woman's flesh is added to a man's
    return with_room_to_move(tidied(template, population.vertices(average)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder with atlas/, anthropometry/ and train/")
    parser.add_argument("--cache", type=Path, required=True, help="a folder outside the repository")
    parser.add_argument("-o", "--output", type=Path, default=SHIPPED_MODEL)
    build(**vars(parser.parse_args()))
