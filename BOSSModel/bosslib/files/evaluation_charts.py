"""The charts of an evaluation's report. One that no case allows is a sentence that says so."""

from collections.abc import Collection, Mapping, Sequence

from bosslib.anatomy.labels import REGIONS
from bosslib.anatomy.structures import BONES, ORGANS, RIBS, VERTEBRAE
from bosslib.evaluation.curves import error_curves
from bosslib.evaluation.measurements import Measure
from bosslib.evaluation.results import Evaluation
from bosslib.evaluation.summary import why_unmeasured
from bosslib.evaluation.trials import BASELINE, BOX_COMPONENTS, Protocol, Trial
from bosslib.files.charts import box_plot, line_chart

Groups = Mapping[str, Collection[str]]

_UNSIDED_ORGANS = dict.fromkeys(name.removesuffix("_left").removesuffix("_right") for name in ORGANS)
ORGAN_GROUPS: Groups = {name.replace("_", " "): REGIONS[name] for name in _UNSIDED_ORGANS}
INNER_GROUPS: Groups = {
    "vertebrae": VERTEBRAE,
    "ribs": RIBS,
    "pelvis": REGIONS["pelvis"],
    "other bones": set(BONES) - {*VERTEBRAE, *RIBS, *REGIONS["pelvis"]},
    **ORGAN_GROUPS,
}
ALL_GROUPS: Groups = {"skin": ("skin",), **INNER_GROUPS}
SPINE_GROUPS: Groups = {name.removeprefix("vertebrae_"): (name,) for name in VERTEBRAE}
MEAN_SHAPE = {"mean shape": BASELINE}


def variance_chart(evaluation: Evaluation) -> str:
    portrait = evaluation.portrait
    lines = {name: dict(enumerate(shares, 1)) for name, shares in portrait.variance.items()}
    ticks = _ticks((1, 2, 3, 5, 10, 20, 50, 100, 200, 500), portrait.components)
    return line_chart(lines, ticks, ("components", "cumulative variance, %"))


def components_chart(evaluation: Evaluation) -> str:
    curves = {f"{curve.name} (n = {curve.mean_shape.n})": curve for curve in error_curves(evaluation)}
    if not curves:
        return _missing(evaluation, Trial(Protocol.VERTICES), "a bone, an organ or skin")
    lines = {
        name: {count: spread.value or 0.0 for count, spread in curve.by_components.items()}
        for name, curve in curves.items()
    }
    levels = {name: curve.mean_shape.value or 0.0 for name, curve in curves.items()}
    ticks = _ticks(list(next(iter(lines.values()))), evaluation.portrait.components)
    return line_chart(lines, ticks, ("components", "vertex or centroid error, mm"), levels)


def by_components(protocol: Protocol) -> dict[str, Trial]:
    return {f"{count or 'all'} components": Trial(protocol, count) for count in (*BOX_COMPONENTS, None)}


def structure_chart(evaluation: Evaluation, series: Mapping[str, Trial], measure: Measure, groups: Groups) -> str:
    """A value for each case and group. The last series chooses the cases, so that a baseline rests on the same."""
    leading, boxes = list(series.values())[-1], {}
    ran = {label: trial for label, trial in series.items() if any(trial in c.trials for c in evaluation.cases.values())}
    for group, structures in groups.items():
        if cases := evaluation.by_case(leading, measure, structures):
            values = {label: evaluation.by_case(trial, measure, structures) for label, trial in ran.items()}
            boxes[group] = {label: [own[name] for name in cases if name in own] for label, own in values.items()}
    if not boxes:
        return _missing(evaluation, leading, "these structures")
    return box_plot(boxes, f"{measure}, {measure.unit}", 90 if measure is Measure.COVERAGE else None)


def _ticks(counts: Sequence[int], size: int) -> dict[int, str]:
    """Without those that would crowd the last."""
    return {**{count: str(count) for count in counts if count < 0.7 * size}, size: f"all {size:,}"}


def _missing(evaluation: Evaluation, trial: Trial, structures: str) -> str:
    return f'<p class="missing">Not measured (n = 0). {why_unmeasured(evaluation, trial, structures)}</p>'
