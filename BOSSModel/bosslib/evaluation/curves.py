"""Error against the number of components: the paper's Figure 8."""

from collections.abc import Iterator
from typing import NamedTuple

from bosslib.evaluation.measurements import Measure
from bosslib.evaluation.results import Evaluation
from bosslib.evaluation.summary import LAYERS, Spread, spread_of
from bosslib.evaluation.trials import BASELINE, CURVE_COMPONENTS, Protocol, Trial

CURVES = {
    "bones": (Measure.VERTEX, LAYERS["bones"]),
    "organs": (Measure.VERTEX, LAYERS["organs"]),
    "skin": (Measure.VERTEX, LAYERS["skin"]),
    "centroids": (Measure.CENTROID, LAYERS["bones and organs"]),
}


class Curve(NamedTuple):
    name: str
    mean_shape: Spread  # mm
    by_components: dict[int, Spread]  # mm


def error_curves(evaluation: Evaluation) -> Iterator[Curve]:
    """Those that some case has structures for."""
    size = evaluation.portrait.components
    trials = {count: Trial(Protocol.VERTICES, count) for count in CURVE_COMPONENTS if count < size}
    trials |= {0: BASELINE, size: Trial(Protocol.VERTICES)}
    for name, measured in CURVES.items():
        spreads = {count: spread_of(evaluation.by_case(trial, *measured).values()) for count, trial in trials.items()}
        if (mean_shape := spreads.pop(0)).n:
            yield Curve(name, mean_shape, {count: spread for count, spread in spreads.items() if spread.n})
