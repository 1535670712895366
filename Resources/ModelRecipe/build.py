"""Build the shipped model from the atlas, the surveys and the training cases.

    python Resources/ModelRecipe/build.py DATA --cache FOLDER

Each stage is kept in the cache, so a stopped build resumes. Delete a stage's file to redo it.
"""

import argparse
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from atlas import Atlas
from bosslib.anatomy.structures import STRUCTURES
from bosslib.files.cases import CaseFiles, read_case
from bosslib.files.model_file import SHIPPED_MODEL, read_model, write_model
from bosslib.geometry.arrays import Floats
from bosslib.geometry.mesh import Mesh
from bosslib.learning.samples import sample_of
from bosslib.learning.update import learned, updated
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel
from bosslib.model.template import Template
from bosslib.registration.pipeline import register_scan
from bosslib.surfaces.extraction import extract_surfaces
from deformations import Deformations
from joints import joint_places
from patients import laid_down, mean_vertices
from population import Population, records_of
from posture_check import check_postures
from rigging import rigged
from skin import AnnyBodies, around, evenly_meshed, fitted_to_atlas
from solids import is_mirror_image, solid, with_mirror_images
from tidying import tidied, with_room_to_move

Stage = TypeVar("Stage")
MEAN_PASSES = 2
DRAFT_BODIES, FINAL_BODIES = 200, 600
PRIOR_EVIDENCE = 12.0  # how many real bodies the synthetic population counts as


def build(data: Path, cache: Path, output: Path) -> None:
    def stage(name: str, make: Callable[[], Stage]) -> Stage:
        file = cache / f"{name}.pickle"
        if not file.exists():
            print(f"Making {name}", flush=True)
            file.with_suffix(".part").write_bytes(pickle.dumps(make()))
            file.with_suffix(".part").replace(file)
        return pickle.loads(file.read_bytes())

    cache.mkdir(parents=True, exist_ok=True)
    cases, surveys = sorted(data.glob("train/totalseg-*")), data / "anthropometry"
    atlas = Atlas(data / "atlas" / "male")
    inner = stage("solids", lambda: _solids(atlas))
    skin, woman_less_man = stage("skin", lambda: _skin(atlas, inner))
    template = rigged({"skin": skin, **inner})

    def next_template(template: Template) -> Template:
        draft = _prior(template, woman_less_man, surveys, DRAFT_BODIES)
        bodies = _registered(draft, cases)
        return tidied(template, laid_down(template, mean_vertices(template, bodies), bodies))

    for number in range(MEAN_PASSES):
        template = stage(f"mean-{number}", lambda template=template: next_template(template))  # type: ignore[misc]
    template = stage("template", lambda: _of_average_build(template, woman_less_man, surveys))
    check_postures(template, cache / "postures.png")

    write_model(cache / "prior.boss", stage("prior", lambda: _prior(template, woman_less_man, surveys, FINAL_BODIES)))
    prior = read_model(cache / "prior.boss")
    bodies = stage("bodies", lambda: _registered(prior, cases))
    space = updated(prior.space, [sample_of(prior.template, body) for body in bodies])
    write_model(output, replace(prior, space=space))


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
    population, deformations, samples = Population(template, woman_less_man), Deformations(template), []
    for sex in "FM":
        for amounts in population.fitted(records_of(surveys, sex, count // 2, random), sex, random):
            sample = population.sample(amounts, sex)
            samples.append(replace(sample, coefficients=sample.coefficients + deformations.draw(random)))
    credit = SHIPPED_MODEL.with_name("CREDITS.md").read_text(encoding="utf-8")
    return BodyModel(template, learned(samples, PRIOR_EVIDENCE), credit)


def _registered(model: BodyModel, folders: Sequence[Path]) -> list[Body]:
    cases = (read_case(CaseFiles(folder)) for folder in folders)
    return [register_scan(model, extract_surfaces(case), case.patient) for case in cases]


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
