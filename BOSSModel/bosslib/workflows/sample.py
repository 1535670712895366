"""Drawing a virtual cohort."""

import json
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bosslib import __version__
from bosslib.anatomy.patient import FACTS, Patient
from bosslib.errors import InputError
from bosslib.estimation.posterior import drawn
from bosslib.files.atomic import replacing_results
from bosslib.files.body_file import BODY_FILE, as_stored, write_body
from bosslib.files.exports import DEFAULT_SPACING_MM, FORMATS, format_named
from bosslib.files.model_file import read_model
from bosslib.files.tables import write_table
from bosslib.model.body import Body
from bosslib.model.body_model import BodyModel
from bosslib.model.measures import height_cm, weight_kg
from bosslib.model.postures import named_posture
from bosslib.model.shape_space import bulk_mm
from bosslib.model.template import Template
from bosslib.phantoms.mediastinum import clear_of_the_spine
from bosslib.phantoms.phantom import check_spacing
from bosslib.progress import Progress, silent
from bosslib.workers.local import run_locally, usable_cores
from bosslib.workers.tasks import Failure
from bosslib.workflows.export import phantom_of

MOST_BODIES, MOST_IN_MEMORY = 9999, 200
TRIES = 50  # for a body that the model covers
BODIES_A_PROCESS = 5  # fewer are not worth its start


@dataclass(frozen=True)
class SampleOptions:
    count: int = 1
    seed: int = 0
    patient: Patient = field(default_factory=Patient)  # what it leaves unknown varies as in the population
    posture: str = "arms_down"  # a name in `model.postures.POSTURES`
    output: Path | None = None  # the folder to write; without one, the bodies are returned
    format: str = "meshes"  # a name in `files.exports.FORMATS`
    spacing_mm: float = DEFAULT_SPACING_MM
    model: Path | None = None  # in place of the shipped one
    jobs: int | None = 1  # processes that write; one a core if None

    def __post_init__(self) -> None:
        most = MOST_BODIES if self.output else MOST_IN_MEMORY
        if not 1 <= self.count <= most:
            raise InputError(f"The count is {self.count}. Give 1 to {most}, and another seed for more.")
        if self.seed < 0:
            raise InputError(f"The seed is {self.seed}. Give 0 or more.")
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"--jobs is {self.jobs}. Give 1 or more, or leave it out to use every core.")
        format_named(self.format)
        check_spacing(self.spacing_mm)


class Measured(NamedTuple):
    sex: str
    height_cm: float
    weight_kg: float
    bmi: float


@dataclass(frozen=True)
class SampleResult:
    template: Template
    patients: dict[str, Measured]  # by the name of each body
    bodies: dict[str, Body]  # empty if they were written


def sample(options: SampleOptions, progress: Progress = silent) -> SampleResult:
    progress(0.0, "Drawing bodies")
    model = read_model(options.model)
    named_posture(model.template.skeleton, options.posture)  # refused here, and not by each process
    numbers = {f"body_{number:04}": number for number in range(1, options.count + 1)}
    patients, bodies = {}, {}
    if options.output:
        with replacing_results(options.output, [options.model]) as draft:
            tasks = {name: partial(_write, options, number, draft / name) for name, number in numbers.items()}
            with closing(_outcomes(tasks, min(options.jobs or usable_cores(), len(tasks) // BODIES_A_PROCESS))) as done:
                for name, measured in done:
                    patients[name] = measured
                    progress(len(patients) / (options.count + 1), "Drawing bodies")
            patients = dict(sorted(patients.items()))
            _write_manifest(draft, options, patients)
    else:
        for name, number in numbers.items():
            bodies[name], patients[name] = _body(model, options, number)
            progress(number / (options.count + 1), "Drawing bodies")
    progress(1.0, "Drawn")
    return SampleResult(model.template, patients, bodies)


def _body(model: BodyModel, options: SampleOptions, number: int) -> tuple[Body, Measured]:
    """Each body has a random stream of its own, so it is the same whatever the count and the processes."""
    template, random = model.template, np.random.default_rng([options.seed, number])
    for _ in range(TRIES):
        sex = options.patient.sex or "FM"[random.integers(2)]
        wanted = replace(options.patient, sex=sex)
        shape = drawn(model, wanted, random)
        rest = model.rest_vertices(shape)
        height, weight = round(height_cm(template, rest), 1), round(weight_kg(template, rest, sex), 1)
        try:
            patient = replace(wanted, height_cm=wanted.height_cm or height, weight_kg=wanted.weight_kg or weight)
        except InputError:  # the tails of a Gaussian reach beyond the people that the model covers
            continue
        pose = named_posture(template.skeleton, options.posture, bulk_mm(weight, 10 * height))
        body = Body(
            template=template.fingerprint,
            vertices=clear_of_the_spine(template, model.sound_vertices(shape, pose)),
            pose=pose,
            observed=np.zeros(len(rest), bool),
            residuals=np.full(len(rest), np.nan),
            status=dict.fromkeys(template.names, "inferred"),
            errors_mm={},
            patient=patient,
        )
        # The skin of a lean body may have had to swell over its bones.
        swelling = template.part(body.vertices, "skin").volume_ml / template.part(rest, "skin").volume_ml
        weight = round(weight * swelling, 1)
        measured = Measured(sex, height, weight, round(weight / (height / 100) ** 2, 1))
        return as_stored(body), measured
    raise InputError(f"Hardly anyone is like this patient ({options.patient}). Give both height and weight.")


@lru_cache(1)
def _model_for(path: Path | None, run: Path) -> BodyModel:
    """Read once in each process, and again in the next run, by when a study's model may have changed."""
    return read_model(path)


def _write(options: SampleOptions, number: int, folder: Path) -> Measured:
    model = _model_for(options.model, folder.parent)
    body, measured = _body(model, options, number)
    chosen = FORMATS[options.format]
    folder.mkdir()
    chosen.write(folder / chosen.file, phantom_of(model.template, body, options.spacing_mm))
    write_body(folder / BODY_FILE, body)
    return measured


def _outcomes(tasks: Mapping[str, Callable[[], Measured]], jobs: int) -> Generator[tuple[str, Measured], None, None]:
    if jobs < 2:
        yield from ((name, task()) for name, task in tasks.items())
        return
    with closing(run_locally(tasks, jobs)) as outcomes:
        for name, outcome in outcomes:
            if isinstance(outcome, Failure):
                raise RuntimeError(outcome.trace) if outcome.trace else InputError(f"{name}: {outcome.reason}")
            yield name, outcome


def _write_manifest(folder: Path, options: SampleOptions, patients: Mapping[str, Measured]) -> None:
    write_table(folder / "manifest.csv", ("name", *Measured._fields), [(name, *own) for name, own in patients.items()])
    record = {
        "boss_version": __version__,
        "synthetic": True,
        "model": options.model.name if options.model else "shipped",
        "seed": options.seed,
        "given": {fact: value for fact in FACTS if (value := getattr(options.patient, fact))},
        "posture": options.posture,
        "format": options.format,
        "spacing_mm": options.spacing_mm if FORMATS[options.format].voxels else None,
        "bodies": [{"name": name, **own._asdict()} for name, own in patients.items()],
    }
    (folder / "manifest.json").write_text(json.dumps(record, indent=2), encoding="utf-8")
