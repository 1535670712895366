"""The headline figures of an evaluation."""

from collections import Counter
from collections.abc import Collection, Iterator
from statistics import fmean, stdev
from typing import NamedTuple

from bosslib.anatomy.structures import BONES, ORGANS
from bosslib.evaluation.measurements import Measure
from bosslib.evaluation.results import Evaluation
from bosslib.evaluation.trials import BASELINE, NEEDS, Protocol, Trial

LAYERS = {"bones": BONES, "organs": ORGANS, "skin": ("skin",), "bones and organs": (*BONES, *ORGANS)}
AT_25, AT_ALL, FIT = Trial(Protocol.VERTICES, 25), Trial(Protocol.VERTICES), Trial(Protocol.FIT)
HEADLINES = (
    (AT_25, Measure.VERTEX, ("bones", "organs")),
    (AT_25, Measure.CENTROID, ("bones and organs",)),
    (AT_ALL, Measure.VERTEX, ("bones", "organs", "skin")),
    (FIT, Measure.VERTEX, ("bones", "organs", "skin")),
    (FIT, Measure.SURFACE, ("bones", "organs", "skin")),
    (Trial(Protocol.METADATA), Measure.VERTEX, ("bones and organs",)),
    (Trial(Protocol.SKIN), Measure.VERTEX, ("bones and organs",)),
    (Trial(Protocol.FIT_SKIN), Measure.SURFACE, ("bones", "organs")),
    (Trial(Protocol.FIT_SKELETON), Measure.SURFACE, ("organs",)),
    (Trial(Protocol.FIT_SKIN), Measure.VERTEX, ("bones", "organs")),
    (Trial(Protocol.FIT_SKELETON), Measure.VERTEX, ("organs",)),
    (Trial(Protocol.FIT_SKIN), Measure.COVERAGE, ("bones", "organs")),
    (Trial(Protocol.FIT_SKELETON), Measure.COVERAGE, ("organs",)),
)
PAPER_MM = {
    (AT_25, "bones"): 3.66,
    (AT_25, "organs"): 8.83,
    (AT_25, "bones and organs"): 2.52,
    (Trial(Protocol.METADATA), "bones and organs"): 8.11,
    (Trial(Protocol.SKIN), "bones and organs"): 8.68,
}


class Spread(NamedTuple):
    value: float | None = None  # the mean
    sd: float | None = None
    least: float | None = None
    most: float | None = None
    n: int = 0


class Row(NamedTuple):
    protocol: str
    components: str
    measure: str
    structures: str
    unit: str
    spread: Spread
    mean_shape: float | None = None  # the baseline, on the same cases
    paper: float | None = None  # on other patients
    note: str = ""


def spread_of(values: Collection[float]) -> Spread:
    if not values:
        return Spread()
    return Spread(fmean(values), stdev(values) if len(values) > 1 else None, min(values), max(values), len(values))


def summary(evaluation: Evaluation) -> Iterator[Row]:
    """A row that no case allows has n = 0, and a note that says why."""
    for trial, measure, layers in HEADLINES:
        for layer in layers:
            values = evaluation.by_case(trial, measure, LAYERS[layer])
            baseline = evaluation.by_case(BASELINE, measure, LAYERS[layer])
            yield Row(
                *(trial.protocol, trial.components_label, measure, layer, measure.unit),
                spread=spread_of(values.values()),
                mean_shape=spread_of([baseline[name] for name in values if name in baseline]).value,
                paper=PAPER_MM.get((trial, layer)),
                note=_omissions(evaluation, trial, measure, layer)
                or ("" if values else why_unmeasured(evaluation, trial, layer)),
            )
    for layer in ("bones", "organs"):
        spread = spread_of([own.synthetic_mm for name, own in evaluation.specificity.items() if name in LAYERS[layer]])
        cases = sum(not case.shapes.keys().isdisjoint(LAYERS[layer]) for case in evaluation.cases.values())
        note = f"The spread is over {spread.n} structures." if cases else f"No case shows whole {layer}."
        yield Row("synthetic bodies", "all", "specificity", layer, "mm", spread._replace(n=cases), note=note)
    faults = evaluation.portrait.faults
    faulty, note = Spread(sum(map(any, faults)), n=len(faults)), "Here n counts synthetic bodies."
    yield Row("synthetic bodies", "all", "pierced or folded", "skin", "bodies", faulty, note=note)


def why_unmeasured(evaluation: Evaluation, trial: Trial, structures: str) -> str:
    if (trial.components or 0) > evaluation.portrait.components:
        return f"The model has fewer than {trial.components} components."
    if trial.protocol in NEEDS and not any(trial in case.trials for case in evaluation.cases.values()):
        return f"No case allows this: it needs {NEEDS[trial.protocol]}."
    return f"No case has {structures} to measure this on."


def _omissions(evaluation: Evaluation, trial: Trial, measure: Measure, layer: str) -> str:
    """The worst predictions leave the scan and so have no surface error, which flatters the mean."""
    measured = Counter(
        own.measure
        for case in evaluation.cases.values()
        for own in case.trials.get(trial, ())
        if own.structure in LAYERS[layer]
    )
    lacking = measured[Measure.VERTEX] - measured[Measure.SURFACE]
    if measure is not Measure.SURFACE or not lacking:
        return ""
    return f"Leaves out {lacking} of {measured[Measure.VERTEX]} structures, which the fit puts beyond their labels."
