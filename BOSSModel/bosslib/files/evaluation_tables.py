"""An evaluation's numbers, as CSV files. docs/evaluation.md describes them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from bosslib.evaluation.curves import error_curves
from bosslib.evaluation.estimators import MethodError
from bosslib.evaluation.portrait import Faults
from bosslib.evaluation.results import Evaluation
from bosslib.evaluation.specificity import Specificity
from bosslib.evaluation.summary import Spread, summary
from bosslib.files.tables import write_table

Table = tuple[Sequence[str], Iterable[Sequence[object]]]


def write_tables(folder: Path, evaluation: Evaluation) -> list[str]:
    """Returns the files' names."""
    tables = _tables(evaluation)
    for name, (header, rows) in tables.items():
        write_table(folder / name, header, rows)
    return list(tables)


def case_rows(evaluation: Evaluation) -> list[tuple[str, str, str]]:
    """Each case's name, status and the reason for it."""
    groups = {
        "evaluated": dict.fromkeys(evaluation.cases, ""),
        "held back": evaluation.held_back,
        "skipped": evaluation.skipped,
    }
    return [(name, status, reason) for status, reasons in groups.items() for name, reason in reasons.items()]


def _tables(evaluation: Evaluation) -> dict[str, Table]:
    portrait = evaluation.portrait
    return {
        "summary.csv": (
            ("protocol", "components", "measure", "structures", "unit", *Spread._fields, "mean_shape", "paper", "note"),
            ((*row[:5], *row.spread, *row[6:]) for row in summary(evaluation)),
        ),
        "cases.csv": (("case", "status", "reason"), case_rows(evaluation)),
        "measurements.csv": (
            ("case", "protocol", "components", "measure", "structure", "value", "weight", "unit"),
            (
                (name, trial.protocol, trial.components_label, *measurement, measurement.measure.unit)
                for name, case in evaluation.cases.items()
                for trial, measurements in case.trials.items()
                for measurement in measurements
            ),
        ),
        "components.csv": (
            ("curve", "components", *Spread._fields),
            (
                (curve.name, count, *spread)
                for curve in error_curves(evaluation)
                for count, spread in {0: curve.mean_shape, **curve.by_components}.items()
            ),
        ),
        "variance.csv": (
            ("components", *portrait.variance),
            zip(range(1, portrait.components + 1), *portrait.variance.values(), strict=True),
        ),
        "specificity.csv": (
            ("structure", *Specificity._fields),
            ((name, *own) for name, own in evaluation.specificity.items()),
        ),
        "synthetic_bodies.csv": (
            ("body", *Faults._fields),
            ((number, *faults) for number, faults in enumerate(portrait.faults, 1)),
        ),
        "default_patients.csv": (MethodError._fields, evaluation.methods),
        "model_card.csv": (("structure", "real_patients"), portrait.patients.items()),
    }
