"""Line charts, bar charts and box plots, as SVG to put in a page."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape

import numpy as np

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00")  # Okabe and Ito's, for the colour-blind too
WIDTH, LEFT, RIGHT, TOP, BOTTOM = 960, 70, 940, 40, 300
WIDEST_GROUP, FEWEST_FOR_A_BOX = 130, 5


def line_chart(
    lines: Mapping[str, Mapping[int, float]],
    ticks: Mapping[int, str],
    titles: tuple[str, str],
    levels: Mapping[str, float] | None = None,
) -> str:
    """Over a logarithmic axis of counts. A line's level is dashed across the chart. `titles` are of x and y."""
    levels = levels or {}
    axis = _Axis([*levels.values(), *(value for line in lines.values() for value in line.values())], titles[1])
    first, last = np.log([min(ticks), max(ticks)])

    def across(count: int) -> float:
        return LEFT + 20 + (RIGHT - LEFT - 50) * (np.log(count) - first) / ((last - first) or 1)

    marks = [_text(across(count), BOTTOM + 18, label) for count, label in ticks.items()]
    marks.append(_text((LEFT + RIGHT) / 2, BOTTOM + 40, titles[0]))
    for (name, line), colour in zip(lines.items(), COLOURS, strict=False):
        path = " ".join(f"{across(count):.1f},{axis(value):.1f}" for count, value in line.items())
        marks.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        marks += [_dot(across(count), axis, line[count], colour) for count in ticks if count in line]
        if name in levels:
            marks.append(_line(LEFT, axis(levels[name]), RIGHT, axis(levels[name]), colour, dashes="6 5"))
    return _chart(axis, lines, marks, BOTTOM + 50)


def box_plot(groups: Mapping[str, Mapping[str, Sequence[float]]], title: str, level: float | None = None) -> str:
    """Values by group, then by series. Each group is labelled with its n. A level is dashed across the chart."""
    series = list(dict.fromkeys(name for group in groups.values() for name in group))
    axis = _Axis([level or 0, *(value for group in groups.values() for own in group.values() for value in own)], title)
    room = min(WIDEST_GROUP, (RIGHT - LEFT) / len(groups))
    step, marks = 0.75 * room / len(series), []
    for number, (label, group) in enumerate(groups.items()):
        middle = LEFT + (number + 0.5) * room
        counts = sorted({len(values) for values in group.values()})
        count = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
        marks.append(_text(middle + 4, BOTTOM + 14, f"{label} (n = {count})", "end", turn=-45))
        marks.append(_line(middle + room / 2, TOP, middle + room / 2, BOTTOM, "#eee"))
        for place, name in enumerate(series):
            marks += _box(
                middle + (place - (len(series) - 1) / 2) * step, 0.4 * step, axis, group[name], COLOURS[place]
            )
    if level:
        marks.append(_line(LEFT, axis(level), RIGHT, axis(level), "#444", dashes="6 5"))
    return _chart(axis, series, marks, BOTTOM + 135)


def bar_chart(groups: Mapping[str, Mapping[str, tuple[float, float]]], title: str) -> str:
    """A mean and its standard deviation, by group and then by series."""
    series = list(next(iter(groups.values())))
    axis, room = (
        _Axis(map(sum, (bar for g in groups.values() for bar in g.values())), title),
        (RIGHT - LEFT) / len(groups),
    )
    width, marks = 0.6 * room / len(series), []
    for number, (label, group) in enumerate(groups.items()):
        marks.append(_text(LEFT + (number + 0.5) * room, BOTTOM + 18, label))
        for place, ((mean, deviation), colour) in enumerate(zip(group.values(), COLOURS, strict=False)):
            left = LEFT + (number + 0.2) * room + place * width
            marks += [
                f'<rect x="{left:.1f}" y="{axis(mean):.1f}" width="{width:.1f}" height="{BOTTOM - axis(mean):.1f}" '
                f'fill="{colour}"><title>{mean:.1f}</title></rect>',
                _line(
                    left + width / 2, axis(max(0, mean - deviation)), left + width / 2, axis(mean + deviation), "#000"
                ),
            ]
    return _chart(axis, series, marks, BOTTOM + 30)


class _Axis:
    """The vertical one, from zero to a round number."""

    def __init__(self, values: Iterable[float], title: str) -> None:
        most = max(0.01, round(max(values), 3))
        steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(most / 6))
        step = steps[steps >= most / 6][0]
        self.ticks, self.title = step * np.arange(np.ceil(most / step) + 1), title

    def __call__(self, value: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * value / self.ticks[-1]


def _box(x: float, reach: float, axis: _Axis, values: Sequence[float], colour: str) -> list[str]:
    """Tukey's: quartiles, whiskers within 1.5 boxes, and the rest as dots. Too few values are all dots."""
    if len(values) < FEWEST_FOR_A_BOX:
        return [_dot(x, axis, value, colour) for value in values]
    low, median, high = np.percentile(values, [25, 50, 75])
    usual = [value for value in values if abs(value - (low + high) / 2) <= 2 * (high - low)]
    return [
        _line(x, axis(min(usual)), x, axis(low), colour),
        _line(x, axis(high), x, axis(max(usual)), colour),
        f'<rect x="{x - reach:.1f}" y="{axis(high):.1f}" width="{2 * reach:.1f}" height="{axis(low) - axis(high):.1f}" '
        f'fill="{colour}" fill-opacity="0.35" stroke="{colour}"><title>median {median:.2f}</title></rect>',
        _line(x - reach, axis(median), x + reach, axis(median), "#000"),
        *(_dot(x, axis, value, colour) for value in values if not min(usual) <= value <= max(usual)),
    ]


def _chart(axis: _Axis, series: Iterable[str], marks: Sequence[str], height: int) -> str:
    frame, x = [_text(18, (TOP + BOTTOM) / 2, axis.title, turn=-90)], float(LEFT)
    for tick in axis.ticks:
        frame.append(_line(LEFT, axis(tick), RIGHT, axis(tick), "#ddd" if tick else "#444"))
        frame.append(_text(LEFT - 8, axis(tick) + 4, f"{tick:g}", "end"))
    for name, colour in zip(series, COLOURS, strict=False):
        frame += [f'<rect x="{x}" y="9" width="12" height="12" fill="{colour}"/>', _text(x + 17, 20, name, "start")]
        x += 42 + 7 * len(name)
    return (
        f'<svg viewBox="0 0 {WIDTH} {height}" font-size="13" role="img" aria-label="{escape(axis.title)}">'
        f"{''.join([*frame, *marks])}</svg>"
    )


def _text(x: float, y: float, text: str, anchor: str = "middle", turn: int = 0) -> str:
    return f'<text transform="translate({x:.1f} {y:.1f}) rotate({turn})" text-anchor="{anchor}">{escape(text)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, colour: str, dashes: str = "none") -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}" stroke-dasharray="{dashes}"/>'


def _dot(x: float, axis: _Axis, value: float, colour: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{axis(value):.1f}" r="3" fill="{colour}"><title>{value:.2f}</title></circle>'
