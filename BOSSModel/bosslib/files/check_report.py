"""Segmentation checks as CSV files, and as one HTML page with sortable tables that needs no other file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path

from bosslib import __version__
from bosslib.anatomy.findings import ALARM
from bosslib.checks.limits import VOLUME_Z
from bosslib.checks.results import CaseCheck
from bosslib.errors import InputError
from bosslib.files.atomic import check_replaceable, replacing_output
from bosslib.files.tables import write_table

Row = Sequence[object]

REPORT, TABLES = "report.html", ("cases.csv", "findings.csv", "structures.csv")
CASES = ("case", "verdict", "score", "alarms", "structures", "worst")
FINDINGS = ("case", "score", "code", "structures", "message")
STRUCTURES = ("case", "structure", "status", "volume_ml", "expected_ml", "volume_z", "reference")
ORGANS_SHOWN = ("liver", "spleen", "kidney_left", "kidney_right", "pancreas", "heart", "lung_left", "lung_right")
ALARMING = {"score": ALARM, "volume_z": VOLUME_Z} | dict.fromkeys(ORGANS_SHOWN, VOLUME_Z)  # by column
STYLE = """
body { font: 15px/1.45 sans-serif; color: #222; max-width: 1200px; margin: 2em auto; padding: 0 1em }
h2 { margin: 1.6em 0 0.4em } table { border-collapse: collapse; font-size: 13px; width: 100% }
td, th { padding: 3px 8px; text-align: left } tr { border-bottom: 1px solid #e4e4e4; vertical-align: top }
th { position: sticky; top: 0; background: #eee } td:first-child { min-width: 9em; overflow-wrap: anywhere }
th button { all: unset; cursor: pointer } th button:focus-visible { outline: auto }
[aria-sort=ascending]::after { content: " ▲" } [aria-sort=descending]::after { content: " ▼" }
.number { text-align: right } .alarm { background: #ffd9d4; font-weight: bold } input { font: inherit; width: 20em }
"""
SCRIPT = """
for (const head of document.querySelectorAll("th")) head.onclick = () => {
  const numeric = head.matches(".number"), body = head.closest("table").tBodies[0];
  const down = head.ariaSort ? head.ariaSort == "ascending" : numeric;
  const text = row => row.cells[head.cellIndex].textContent;
  const order = (a, b) => numeric ? a - b : a.localeCompare(b, undefined, {numeric: true});
  for (const other of head.parentNode.cells) other.ariaSort = null;
  head.ariaSort = down ? "descending" : "ascending";
  const rows = [...body.rows].sort((a, b) => !text(a) - !text(b) || order(text(a), text(b)) * (down ? -1 : 1));
  for (const row of rows) body.append(row);
};
document.querySelector("input").oninput = event => {
  const wanted = event.target.value.toLowerCase();
  for (const row of document.querySelectorAll("tbody tr")) row.hidden = !row.textContent.toLowerCase().includes(wanted);
};
"""


def check_report_fits(folder: Path) -> None:
    """Refuse, before the cases take hours, what writing would refuse after them."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give a folder for the report.")
    for name in (REPORT, *TABLES):
        check_replaceable(folder / name)


def write_check_report(folder: Path, cases: Mapping[str, CaseCheck], refused: Mapping[str, str]) -> None:
    """The refused cases come first, with the reason. Other results in the folder stay."""
    summary: list[Row] = [(name, "refused", None, None, None, reason) for name, reason in refused.items()]
    summary += [_summary(name, case) for name, case in cases.items()]
    ranked = sorted(((name, one) for name, case in cases.items() for one in case.findings), key=lambda x: -x[1].score)
    findings = [(name, one.score, one.code, " ".join(one.structures), one.message) for name, one in ranked]
    structures = [
        (name, structure, one.status, one.volume_ml, one.expected_ml, one.volume_z, one.expected_ml and case.reference)
        for name, case in cases.items()
        for structure, one in case.structures.items()
    ]
    tables: list[tuple[Sequence[str], Sequence[Row]]] = [
        (CASES, summary),
        (FINDINGS, findings),
        (STRUCTURES, structures),
    ]
    with replacing_output(folder / REPORT) as draft:
        for name, (header, rows) in zip(TABLES, tables, strict=True):
            write_table(draft.with_name(name), header, rows, decimals=2)
        draft.write_text("\n".join(_page(cases, summary, findings, structures)), encoding="utf-8", errors="replace")


def _summary(name: str, case: CaseCheck) -> Row:
    verdict, worst = ("look", case.alarms[0].message) if case.alarms else ("sound", None)
    labelled = sum(one.status != "absent" for one in case.structures.values())
    return name, verdict, case.score, len(case.alarms), labelled, worst


def _page(
    cases: Mapping[str, CaseCheck], summary: Sequence[Row], findings: Sequence[Row], structures: Sequence[Row]
) -> Iterator[str]:
    alarmed = sum(bool(case.alarms) for case in cases.values())
    yield f'<!doctype html><html lang="en"><meta charset="utf-8"><title>BOSS checks</title><style>{STYLE}</style>'
    yield (
        f"<h1>Segmentation checks</h1><p>Checked {len(cases)}, of which {alarmed} raised an alarm, and refused "
        f"{len(summary) - len(cases)}. A score of {ALARM:g} or more is an alarm: the label is probably wrong, or the "
        "anatomy unusual. Click a heading to sort.</p>"
        '<p><input type="search" placeholder="Filter by case, structure or code" aria-label="Filter"></p>'
    )
    yield "<h2>Cases</h2>" + _table(CASES, summary)
    yield "<h2>Findings</h2>" + _table((*FINDINGS[:3], "message"), [(*row[:3], row[4]) for row in findings])
    yield (
        "<h2>Volumes</h2><p>A z-score is of the volume's logarithm, against the reference in its row. "
        "A structure that is cut, or labelled in part, has none.</p>"
    )
    if len(cases) == 1:
        yield _table(STRUCTURES[1:], [row[1:] for row in structures])
    else:
        organs = [organ for organ in ORGANS_SHOWN if any(organ in case.structures for case in cases.values())]
        rows = [
            (name, *(case.structures[o].volume_z if o in case.structures else None for o in organs), case.reference)
            for name, case in cases.items()
        ]
        yield _table(("case", *organs, "reference"), [row for row in rows if set(row[1:-1]) - {None}])
    yield (
        f"<p>BOSS {__version__}. All of it, with every structure's volume, is in <a href=cases.csv>cases.csv</a>, "
        "<a href=findings.csv>findings.csv</a> and <a href=structures.csv>structures.csv</a>.</p>"
        f"<script>{SCRIPT}</script></html>"
    )


def _table(header: Sequence[str], rows: Sequence[Row]) -> str:
    if not rows:
        return "<p>None.</p>"
    numeric = [any(isinstance(value, int | float) for value in column) for column in zip(*rows, strict=True)]
    heads = (
        f"<th{' class=number' * is_number}><button>{name.replace('_', ' ')}</button></th>"
        for name, is_number in zip(header, numeric, strict=True)
    )
    body = "\n".join(f"<tr>{''.join(_cells(header, row))}</tr>" for row in rows)
    return f"<table><thead><tr>{''.join(heads)}</tr></thead><tbody>{body}</tbody></table>"


def _cells(header: Sequence[str], row: Row) -> Iterable[str]:
    for column, value in zip(header, row, strict=True):
        if isinstance(value, int | float):
            is_alarm = column in ALARMING and abs(value) >= ALARMING[column]
            text = f"{value:.{2 if column == 'score' else 1}f}" if isinstance(value, float) else value
            yield f'<td class="number{" alarm" * is_alarm}">{text}</td>'
        else:
            yield f"<td{' class=alarm' * (column == 'verdict' and value != 'sound')}>{escape(str(value or ''))}</td>"
