"""An evaluation as one HTML page that needs no other file. Its figures are numbered as in the BOSS paper."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from io import BytesIO
from pathlib import Path

from PIL.Image import Image

from bosslib import __version__
from bosslib.evaluation.estimators import PAPER_MM
from bosslib.evaluation.measurements import Measure
from bosslib.evaluation.portrait import FOLD_DEGREES, Likeness, Portrait
from bosslib.evaluation.results import Evaluation
from bosslib.evaluation.specificity import DRAWS
from bosslib.evaluation.summary import summary
from bosslib.evaluation.trials import Protocol, Trial
from bosslib.files import evaluation_charts as charts
from bosslib.files.atomic import replacing_results
from bosslib.files.charts import bar_chart
from bosslib.files.evaluation_tables import case_rows, write_tables

REPORT = "report.html"
STYLE = """
body { font: 15px/1.45 sans-serif; color: #222; max-width: 1000px; margin: 2em auto; padding: 0 1em }
h2 { margin-top: 2em; border-bottom: 1px solid #bbb } h3 { margin: 1.5em 0 0.3em }
table { border-collapse: collapse; font-size: 13px; margin: 1em 0 } td, th { padding: 3px 8px; text-align: left }
tr { border-bottom: 1px solid #e4e4e4; vertical-align: top } .numbers td { white-space: nowrap }
.bodies { display: flex; flex-wrap: wrap; align-items: end; gap: 1em 0 } figure { margin: 0; text-align: center }
.bodies figure { flex: 0 0 25% } .modes figure { flex-basis: 50% } figcaption { font-size: 13px }
.missing { background: #fff4d6; padding: 0.6em 1em } pre { white-space: pre-wrap; font-size: 12px }
"""
PROTOCOLS = {
    Protocol.VERTICES: "The paper's protocol. Pose and shape are fitted to the case's registration, so the fit is "
    "told which vertex belongs where.",
    Protocol.MEAN: "The baseline: the model's mean shape, with the pose fitted vertex to vertex.",
    Protocol.METADATA: "The shape comes from sex, height and weight. The pose is then fitted vertex to vertex to all "
    "that the scan shows, as in the paper, so this is no blind prediction.",
    Protocol.SKIN: "The shape comes from the registered skin. The pose is then fitted as for metadata.",
    Protocol.FIT: "What a user gets. Pose and shape are fitted to the segmentation's surfaces, with no correspondences "
    "given. Sex, height and weight are used where known.",
    Protocol.FIT_SKIN: "The same, with every structure but the skin hidden.",
    Protocol.FIT_SKELETON: "The same, with all but the bones that the scan shows hidden.",
}
MEASURES = {
    Measure.VERTEX: "The mean distance between corresponding vertices of the fit and of the case's registration, over "
    "observed vertices. The registration starts from the model, so it is no independent truth along a surface.",
    Measure.CENTROID: "The distance between the centres of the fitted and the registered surface, averaged over the "
    "bones and organs that the scan shows whole.",
    Measure.SURFACE: "The two-way mean distance between the fit and the segmentation's surface within the scan, "
    "averaged over structures: error_mm in the report.json of boss fit. A structure that the fit puts wholly "
    "outside the scan has none.",
    Measure.COVERAGE: "How often the registration lies within 1.645 posterior standard deviations of the fit, counted "
    "for each axis of each observed vertex.",
}


def write_report(folder: Path, evaluation: Evaluation, model_name: str) -> None:
    """The page, and its numbers as CSV files."""
    with replacing_results(folder) as draft:
        tables = write_tables(draft, evaluation)
        title = escape(f"BOSS evaluation of {model_name}")
        page = [
            f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title><style>{STYLE}</style>',
            f"<h1>{title}</h1>",
            *_overview(evaluation),
            *_shape_space(evaluation),
            *_accuracy(evaluation),
            *_synthetic_bodies(evaluation),
            *_coverage(evaluation),
            *_default_patients(evaluation),
            *_model_card(evaluation.portrait),
            "<h2>Cases</h2>",
            _table(("case", "status", "reason"), case_rows(evaluation)),
            f"<p>Written by BOSS {__version__}. The numbers lie beside this page, in {', '.join(tables)}.</p></html>",
        ]
        (draft / REPORT).write_text("\n".join(page), encoding="utf-8", errors="replace")


def _overview(evaluation: Evaluation) -> Iterator[str]:
    yield (
        f"<p>Cases: {len(evaluation.cases)} evaluated, {len(evaluation.held_back)} held back, "
        f"{len(evaluation.skipped)} skipped. The figures hold only if the model did not learn from these cases, which "
        "BOSS cannot check. A scan of few structures is easier to fit than a torso, and each case counts alike.</p>"
        "<h2>Summary</h2><p>The mean over n cases, with its standard deviation and range. Beside it is the mean "
        "shape's error on the same cases.</p>"
    )
    rows, notes = [], dict[str, int]()
    for row in summary(evaluation):
        value, sd, least, most, count = row.spread
        shown = "not measured" if value is None else f"{_plain(value)} {row.unit}"
        spread = "" if sd is None else f"± {sd:.2f} ({least:.2f} to {most:.2f})"
        if row.note:
            shown += f" [{notes.setdefault(row.note, len(notes) + 1)}]"
        rows.append((*row[:2], f"{row.measure}: {row.structures}", shown, spread, count, row.mean_shape, row.paper))
    yield _table(("protocol", "comp.", "measure", "value", "spread", "n", "mean shape", "paper*"), rows, "numbers")
    yield f"<p>{'<br>'.join(f'[{number}] {escape(note)}' for note, number in notes.items())}</p>"
    yield (
        "<p>* Shetty et al., <i>BOSS: Bones, Organs and Skin Shape Model</i>, in mm. They were measured on 78 other "
        "patients, with another template and other registrations, so they are context and no like-for-like comparison. "
        "They are errors against a registration, not surface errors, and the 8.11 and 8.68 mm had the pose fitted to "
        "the target. The figures below carry that paper's numbering.</p>"
    )
    yield _table(("protocol", "what is fitted, and to what"), PROTOCOLS.items())
    yield _table(("measure", "definition"), MEASURES.items())


def _shape_space(evaluation: Evaluation) -> Iterator[str]:
    portrait, whole = evaluation.portrait, evaluation.portrait.whole_body_components
    yield (
        "<h2>Figure 5. The first modes</h2><p>Synthetic bodies, two standard deviations to either side of the mean, "
        "from the front and the left and to one scale. They come from the model alone (n = 0: no case enters).</p>"
    )
    yield _gallery(portrait.modes, "modes")
    yield (
        "<h2>Figure 6. Cumulative variance</h2><p>The share of the model's own variance, summed over vertices, that "
        f"its first components hold (n = 0: no case enters). The first {whole} move the whole body, and the other "
        f"{portrait.components - whole:,} one structure each. Where a model rests on a synthetic prior, "
        "so does this curve.</p>"
    )
    yield charts.variance_chart(evaluation)


def _accuracy(evaluation: Evaluation) -> Iterator[str]:
    def prediction(protocol: Protocol, measure: Measure, groups: charts.Groups) -> str:
        series = {**(charts.MEAN_SHAPE if measure is Measure.VERTEX else {}), protocol.value: Trial(protocol)}
        return (
            f"<h3>{measure.capitalize()}: {protocol}</h3>{charts.structure_chart(evaluation, series, measure, groups)}"
        )

    yield (
        "<h2>Figure 7a. Vertex error by structure</h2><p>The vertex-to-vertex protocol, beside the mean shape and boss "
        "fit with all components. Each case gives one value. Boxes span the quartiles about the median, and whiskers "
        "reach at most 1.5 boxes beyond. Fewer than five cases are drawn as dots.</p>"
    )
    series = {**charts.MEAN_SHAPE, **charts.by_components(Protocol.VERTICES), "boss fit": Trial(Protocol.FIT)}
    yield charts.structure_chart(evaluation, series, Measure.VERTEX, charts.ALL_GROUPS)
    yield (
        "<h2>Figure 7b. Predicting what is within</h2><p>The first two follow the paper, with the pose fitted to the "
        "target. In the last two the fit sees nothing of the structures that it is measured on.</p>"
    )
    yield prediction(Protocol.METADATA, Measure.VERTEX, charts.INNER_GROUPS)
    yield prediction(Protocol.SKIN, Measure.VERTEX, charts.INNER_GROUPS)
    yield prediction(Protocol.FIT_SKIN, Measure.SURFACE, charts.INNER_GROUPS)
    yield prediction(Protocol.FIT_SKELETON, Measure.SURFACE, charts.ORGAN_GROUPS)
    yield (
        "<h2>Figure 8. Error against the number of components</h2><p>The vertex-to-vertex protocol, averaged over n "
        "cases. The dashed lines are the mean shape.</p>"
    )
    yield charts.components_chart(evaluation)
    figures = (9, "the vertebrae", charts.SPINE_GROUPS), (10, "all structures", charts.ALL_GROUPS)
    for number, subject, groups in figures:
        yield f"<h2>Figure {number}. Surface error of {subject}</h2><p>Of boss fit, given all that a scan shows.</p>"
        yield charts.structure_chart(evaluation, charts.by_components(Protocol.FIT), Measure.SURFACE, groups)


def _synthetic_bodies(evaluation: Evaluation) -> Iterator[str]:
    faults = evaluation.portrait.faults
    pierced, folded, _ = (sum(map(bool, counts)) for counts in zip(*faults, strict=True))
    yield (
        f"<h2>Figure 11. Random samples</h2><p>Synthetic bodies, not patients, in the order drawn. Of n = {len(faults)}"
        f", {pierced} have a bone vertex outside the skin, and {folded} a fold of over {FOLD_DEGREES}° in the skin.</p>"
    )
    yield _gallery(evaluation.portrait.samples)
    yield (
        f"<h2>Specificity</h2><p>The mean vertex distance from a structure of {DRAWS} synthetic bodies to the nearest "
        "of the n cases that show it whole, unposed and rigidly aligned. It judges shape and size, not place, and it "
        "falls as n grows. A model that makes plausible structures comes about as near as the real ones come to each "
        "other.</p>"
    )
    rows = [(name, *own) for name, own in evaluation.specificity.items()]
    table = _table(("structure", "n", "synthetic to real, mm", "real to other real, mm"), rows)
    yield f"<details><summary>By structure ({len(rows)} are shown whole by some case)</summary>{table}</details>"


def _coverage(evaluation: Evaluation) -> Iterator[str]:
    yield (
        "<h2>Coverage of the 90% intervals</h2><p>On structures hidden from the fit. Below the dashed line the model "
        "is too sure, and above it too cautious. A structure's vertices err together, so few cases say little.</p>"
    )
    for protocol, groups in ((Protocol.FIT_SKIN, charts.INNER_GROUPS), (Protocol.FIT_SKELETON, charts.ORGAN_GROUPS)):
        yield charts.structure_chart(evaluation, {protocol: Trial(protocol)}, Measure.COVERAGE, groups)


def _default_patients(evaluation: Evaluation) -> Iterator[str]:
    errors: dict[str, dict[str, tuple[float, float]]] = {}
    for row in evaluation.methods:
        errors.setdefault(row.method, {})["men" if row.sex == "M" else "women"] = row.mean_mm, row.deviation_mm
    yield (
        "<h2>Default patients, by method and sex</h2><p>Figure 3 of Zhong et al., <i>Comparison of Default Patient "
        "Surface Model Estimation Methods</i>: the skin's vertex error, with its standard deviation. Each method "
        "learned from nine tenths of the bodies and estimated the rest from height and weight. <b>These bodies are "
        "synthetic</b>, drawn from the model, and easier than the paper's real scans: a smaller error here is no win. "
        "The posterior is that model's own, so it has the advantage too."
        f"{' The network is left out, since torch is not installed.' * ('network' not in errors)}</p>"
    )
    yield bar_chart(errors, "mean vertex error, mm")
    rows = [(*row, PAPER_MM.get(row.method, {}).get(row.sex)) for row in sorted(evaluation.methods)]
    yield _table(("method", "sex", "synthetic, mm", "SD", "n", "paper, real scans"), rows, "numbers")


def _model_card(portrait: Portrait) -> Iterator[str]:
    by_count: dict[int, list[str]] = {}
    for name, count in portrait.patients.items():
        by_count.setdefault(count, []).append(name)
    yield (
        f"<h2>Model card</h2><p>How many real patients each structure learned from. Of {len(portrait.patients)} "
        f"structures, {len(by_count.get(0, []))} have none: no patient's scan stands behind how they vary.</p>"
    )
    rows = [(count or "none", ", ".join(names)) for count, names in sorted(by_count.items())]
    yield _table(("patients", "structures"), rows)
    yield f"<pre>{escape(portrait.credits)}</pre>"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]], kind: str = "") -> str:
    lines = ["".join(f"<th>{escape(title)}</th>" for title in header)]
    lines += ["".join(f"<td>{escape(_plain(cell))}</td>" for cell in row) for row in rows]
    return f'<table class="{kind}">{"".join(f"<tr>{line}</tr>" for line in lines)}</table>'


def _plain(value: object) -> str:
    return f"{value:.2f}" if isinstance(value, float) else "" if value is None else str(value)


def _gallery(bodies: Iterable[Likeness], kind: str = "") -> str:
    figures = (
        f"<figure>{''.join(_image(view, caption) for view in views)}<figcaption>{escape(caption)}</figcaption></figure>"
        for caption, views in bodies
    )
    return f'<div class="bodies {kind}">{"".join(figures)}</div>'


def _image(picture: Image, caption: str) -> str:
    """Shown at half its size, which smooths its edges."""
    picture.save(encoded := BytesIO(), "JPEG", quality=85)
    source = f"data:image/jpeg;base64,{b64encode(encoded.getvalue()).decode()}"
    return f'<img width="{picture.width // 2}" alt="{escape(caption)}" src="{source}">'
