"""The ways to estimate a body. To add one, write its `Trainer`, and give it a row in `LEARNED`."""

from collections.abc import Callable
from functools import lru_cache, partial
from importlib.util import find_spec

import numpy as np

from bosslib.errors import InputError
from bosslib.estimation import regressions
from bosslib.estimation.training import Bodies, Predictor, drawn_bodies
from bosslib.model.body_model import BodyModel

Trainer = Callable[[Bodies, bool], Predictor]
"""From bodies of both sexes, and whether the patient is male."""


def _by_sex(train: Callable[[Bodies], Predictor]) -> Trainer:
    return lambda bodies, male: train(bodies[bodies.male == male])


def _sex_neutral(bodies: Bodies, male: bool) -> Predictor:
    regression = regressions.affine(np.column_stack([bodies.measures, bodies.male]), bodies.shapes)
    return lambda measures: regression(np.column_stack([measures, np.full(len(measures), male)]))


def _network(bodies: Bodies) -> Predictor:
    if not has_torch():
        raise InputError(
            "The network needs torch. Run `pip install torch`, or in Slicer install the PyTorch extension. "
            "All other methods work without it."
        )
    from bosslib.estimation.network import trained

    return trained(bodies)


DEFAULT_METHOD = "posterior"
LEARNED: dict[str, tuple[str, Trainer]] = {
    "linear": ("Linear regression, without an intercept", _by_sex(regressions.linear)),
    "kpca-linear": ("Kernel PCA, linear kernel", _by_sex(partial(regressions.kernel_pca, regressions.linear_kernel))),
    "kpca-gaussian": (
        "Kernel PCA, Gaussian kernel",
        _by_sex(partial(regressions.kernel_pca, regressions.gaussian_kernel)),
    ),
    "asm": ("Active shape model", _by_sex(regressions.active_shape_model)),
    "network": ("Neural network", _by_sex(_network)),
    "sex-neutral": ("One linear regressor for both sexes", _sex_neutral),
}
METHODS = {DEFAULT_METHOD: "The model's posterior"} | {name: row[0] for name, row in LEARNED.items()}
"""Each method's description, by its name."""


def has_torch() -> bool:
    return find_spec("torch") is not None


@lru_cache(maxsize=2 * len(LEARNED))
def predictor(model: BodyModel, method: str, male: bool) -> Predictor:
    """Trained on bodies drawn from the model, when it is first asked for."""
    if method not in LEARNED:
        raise InputError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
    return LEARNED[method][1](drawn_bodies(model), male)
