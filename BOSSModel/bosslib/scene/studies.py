"""The jobs of BOSS Model on studies, and its plots."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import slicer
import slicer.util

from bosslib.errors import InputError
from bosslib.files.scene_content import TITLE_ATTRIBUTE, Kind, Table
from bosslib.files.study import LISTING, Study
from bosslib.scene import tasks
from bosslib.scene.jobs import Job
from bosslib.scene.live import model_at
from bosslib.scene.results import stored_body
from bosslib.scene.tables import fill
from bosslib.workers.process import Task

VARIANCE_PLOT, CASES_PLOT = "Variance explained", "Cases in mode space"
SERIES_COLOURS = (0.2, 0.2, 0.2), (0.8, 0.6, 0.1), (0.8, 0.25, 0.2), (0.17, 0.48, 0.71)


def cases_in(study: Path | None) -> Table:
    """Each case, whether it is held back, and why. Empty for a folder that is no study."""
    listing = study / LISTING if study and Study(study).exists else None
    rows = list(csv.reader(listing.read_text("utf-8").splitlines(True)))[1:] if listing and listing.is_file() else []
    return Table(("Case", "Status", "Reason"), rows)


def add_job(folders: Sequence[Any], study: Path, model: Path | None) -> Job:
    """With no folders, it only creates the study."""
    return _changing(partial(tasks.add, [stored_body(folder, Kind.REGISTERED) for folder in folders], study, model))


def cohort_job(cases: Path, study: Path, labels: str | None, model: Path | None) -> Job:
    from bosslib.workflows.cohort import CohortOptions, cohort

    return _changing(partial(cohort, CohortOptions(cases, study, labels, model)), starts_processes=True)


def remove_job(names: Sequence[str], study: Path) -> Job:
    from bosslib.workflows.remove import RemoveOptions, remove

    return _changing(partial(remove, RemoveOptions(names, study)))


def plot_job(title: str, study: Path | None, modes: Sequence[int] = (1, 2)) -> Job:
    """`VARIANCE_PLOT`, or `CASES_PLOT` along two modes that count from 1. It gives the vtkMRMLPlotChartNode."""
    from bosslib.workflows.study_overview import OverviewOptions, OverviewResult, overview

    def variance(result: OverviewResult) -> Any:
        rows = [(count, *shares) for count, shares in enumerate(zip(*result.variance.values(), strict=True), 1)]
        return _chart(title, Table(("Whole-body modes", *result.variance), rows), "Percent of all variance")

    def cases(result: OverviewResult) -> Any:
        if not result.scores:
            raise InputError("The study has no case that its model learns from. Add one first.")
        if max(modes) > (count := len(next(iter(result.scores.values())))) or modes[0] == modes[1]:
            raise InputError(f"The plot needs two different modes, and the model has {count}. Choose others.")
        across, up = (f"Mode {mode} (SD)" for mode in modes)
        rows = [(scores[modes[0] - 1], scores[modes[1] - 1], name) for name, scores in result.scores.items()]
        return _chart(title, Table((across, up, "Case"), rows), up, labels="Case")

    return Job(partial(overview, OverviewOptions(study)), variance if title == VARIANCE_PLOT else cases)


def _changing(task: Task, starts_processes: bool = False) -> Job:
    return Job(
        partial(tasks.without_model, task),
        lambda result: replace(result, model=model_at(result.model_path)),
        starts_processes,
    )


def _chart(title: str, table: Table, up: str, labels: str = "") -> Any:
    """The first column runs across. The others are lines, or else points that a column labels."""
    data, chart = _node("vtkMRMLTableNode", title), _node("vtkMRMLPlotChartNode", title)
    chart.RemoveAllPlotSeriesNodeIDs()
    fill(data, table)
    for column, colour in zip([each for each in table.columns[1:] if each != labels], SERIES_COLOURS, strict=False):
        series = _node("vtkMRMLPlotSeriesNode", "Cases" if labels else column)
        series.SetAndObserveTableNodeID(data.GetID())
        series.SetPlotType(series.PlotTypeScatter)
        series.SetXColumnName(table.columns[0])
        series.SetYColumnName(column)
        series.SetLabelColumnName(labels)
        series.SetLineStyle(series.LineStyleNone if labels else series.LineStyleSolid)
        series.SetMarkerStyle(series.MarkerStyleCircle if labels else series.MarkerStyleNone)
        series.SetColor(*colour)
        chart.AddAndObservePlotSeriesNodeID(series.GetID())
    chart.SetTitle(title)
    chart.SetXAxisTitle(table.columns[0])
    chart.SetYAxisTitle(up)
    chart.SetLegendVisibility(not labels)
    return chart


def _node(node_class: str, title: str) -> Any:
    """The scene's one node of this class and title."""
    found = [node for node in slicer.util.getNodesByClass(node_class) if node.GetAttribute(TITLE_ATTRIBUTE) == title]
    node = found[0] if found else slicer.mrmlScene.AddNewNodeByClass(node_class, title)
    node.SetAttribute(TITLE_ATTRIBUTE, title)
    return node
