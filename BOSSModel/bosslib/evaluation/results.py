"""Many cases and a model's portrait, together: all that a report holds."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from statistics import fmean

from bosslib.evaluation.estimators import MethodError, method_errors
from bosslib.evaluation.measurements import Measure
from bosslib.evaluation.portrait import Portrait, portray
from bosslib.evaluation.specificity import Specificity, specificity
from bosslib.evaluation.trials import CaseEvaluation, Trial
from bosslib.model.body_model import BodyModel
from bosslib.progress import Progress, silent

RANDOM_BODIES = 20


@dataclass(frozen=True, eq=False)
class Evaluation:
    cases: dict[str, CaseEvaluation]  # those that count, in order of name
    held_back: dict[str, str]  # the reason, by name
    skipped: dict[str, str]
    portrait: Portrait
    specificity: dict[str, Specificity]  # by structure
    methods: list[MethodError]  # of default patients

    def by_case(self, trial: Trial, measure: Measure, structures: Collection[str]) -> dict[str, float]:
        """The mean over these structures, for each case that had the trial and shows any of them."""
        means, wanted = {}, set(structures)
        for name, case in self.cases.items():
            if own := [m for m in case.trials.get(trial, ()) if m.measure is measure and m.structure in wanted]:
                means[name] = fmean([m.value for m in own], [m.weight for m in own])
        return means


def gather(
    model: BodyModel,
    cases: Mapping[str, CaseEvaluation],
    skipped: Mapping[str, str] | None = None,
    random_bodies: int = RANDOM_BODIES,
    progress: Progress = silent,
) -> Evaluation:
    """The model serves the portrait and the specificity. The cases may have had others, on the same template."""
    admitted = {name: cases[name] for name in sorted(cases) if not cases[name].held_back}
    return Evaluation(
        cases=admitted,
        held_back={name: reason for name in sorted(cases) if (reason := cases[name].held_back)},
        skipped=dict(sorted((skipped or {}).items())),
        portrait=portray(model, random_bodies, progress),
        specificity=specificity(model, [case.shapes for case in admitted.values()]),
        methods=method_errors(model),
    )
