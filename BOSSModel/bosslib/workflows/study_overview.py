"""How much a model's modes explain, and where a study's cases lie along them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bosslib.evaluation.portrait import cumulative_variance
from bosslib.files.body_file import read_body
from bosslib.files.model_file import read_model
from bosslib.files.study import Study
from bosslib.files.study_cases import StudyCases
from bosslib.geometry.arrays import Floats
from bosslib.learning.ppca import Gaussian, posterior
from bosslib.learning.samples import Sample
from bosslib.learning.update import NOISE_MM
from bosslib.progress import Progress, silent
from bosslib.workflows.study_model import contribution_of


@dataclass(frozen=True)
class OverviewOptions:
    study: Path | None = None  # without one, the shipped model, which brings no cases


@dataclass(frozen=True)
class OverviewResult:
    variance: dict[str, Floats]  # by layer: the percent that the first 1, 2 and so on whole-body modes explain
    scores: dict[str, Floats]  # (K,) standard deviations along each mode, for each case that is not held back


def overview(options: OverviewOptions, progress: Progress = silent) -> OverviewResult:
    """A case that shows little of the body lies near zero, since nothing says that it differs."""
    progress(0.0, "Measuring the modes")
    model = read_model(Study(options.study).model_path if options.study else None)
    space, scores = model.space, {}
    variance = {layer: shares[: len(space.modes)] for layer, shares in cumulative_variance(model).items()}
    if options.study:
        cases = StudyCases(options.study, model, Study(options.study).settings.base_checksum)
        gaussian = Gaussian(space.mean.ravel(), space.modes.reshape(len(space.modes), -1), NOISE_MM)
        for number, name in enumerate(names := cases.names()):
            progress(number / len(names), "Placing the cases")
            given = cases.cached(name) or contribution_of(model.template, read_body(cases.path(name), model.template))
            if isinstance(given, Sample):
                shape = given.coefficients - space.correction(given.rotations)
                scores[name] = posterior(gaussian, shape.reshape(1, -1), np.repeat([given.observed], 12, 1))[0][0]
    progress(1.0, "Measured")
    return OverviewResult(variance, scores)
