"""A default patient's models and tables. It does not import `slicer`, since a worker makes them too."""

from dataclasses import replace
from math import nan

from bosslib.anatomy.labels import REGIONS
from bosslib.files.scene_content import (
    FINDINGS_TABLE,
    PLACE,
    Content,
    Kind,
    Table,
    body_content,
    findings_table,
    place_of,
)
from bosslib.workflows.estimate import EstimateResult

COMPARISON_TABLE, ORGANS_TABLE, MEASURES_TABLE = "Comparison", "Organs", "Measures"
DISTANCE_COLUMN = "Distance (mm)"


def estimate_content(result: EstimateResult) -> Content:
    content = body_content(Kind.ESTIMATED, result.template, result.body)
    compared = [
        (
            name,
            nan if row.distance_mm is None else row.distance_mm,
            *(row.dice, row.default_ml, row.actual_ml, "yes" if row.cut else "no"),
            *place_of(REGIONS.get(name, ()), content.parts),
        )
        for name, row in result.comparison.items()
    ]
    organs = [
        (
            name,
            *(each.volume_ml.value, each.volume_ml.low, each.volume_ml.high),
            max(axis.high - axis.value for axis in each.centre_mm),
            *(axis.value for axis in each.centre_mm),
        )
        for name, each in result.organs.items()
    ]
    measures = [(name, each.value / 10, each.low / 10, each.high / 10) for name, each in result.measures_mm.items()]
    tables = {
        FINDINGS_TABLE: findings_table(result.body.findings, content.parts),
        COMPARISON_TABLE: Table(
            ("Structure", DISTANCE_COLUMN, "Dice", "Default (ml)", "Actual (ml)", "Cut", *PLACE), compared
        ),
        ORGANS_TABLE: Table(("Organ", "Volume (ml)", "From", "To", "Place (± mm)", *PLACE), organs),
        MEASURES_TABLE: Table(("Measure", "Estimate (cm)", "From", "To"), measures),
    }
    return replace(content, tables={title: table for title, table in tables.items() if table.rows})
