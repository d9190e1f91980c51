"""Plots as inline SVG, so that a report needs no graphics package."""

import math
from collections.abc import Mapping, Sequence

from gfbf_env.arena.reports.documents import escape, span
from gfbf_env.support.checks import printable

_LABELS, _LONGEST_LABEL = 230, 28  # pixels, and characters
_BARS, _ROW = 520, 26
_CELL_WIDTH, _CELL_HEIGHT = 104, 44
_GAIN, _LOSS = "#3b82c4", "#e0803a"  # told apart with any colour vision


def bar_plot(
    title: str, values: Mapping[str, float], intervals: Mapping[str, Sequence[float]] | None = None
) -> str:
    """A bar from zero for each name, with a whisker where it has an interval."""
    ends = [end for interval in (intervals or {}).values() for end in interval]
    ticks = _ticks(min(0, *values.values(), *ends), max(0, *values.values(), *ends))
    bottom = _ROW * len(values) + 6

    def x(value: float) -> float:
        return round(_LABELS + _BARS * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    parts = []
    for tick in ticks:
        parts.append(_line(f"M{x(tick)} 0V{bottom}", "#dde2ea" if tick else "#4a5568"))
        parts.append(_text(x(tick), bottom + 12, f"{tick:g}", "small"))
    for row, (name, value) in enumerate(values.items()):
        y, (left, right) = _ROW * row + 16, sorted((x(0), x(value)))
        parts.append(_label(y, name))
        parts.append(_box(left, y - 8, right - left, 16, value, 0.8, f"{name}: {value:.4g}"))
        if intervals:
            low, high = map(x, intervals[name])
            parts.append(_line(f"M{low} {y - 4}v8m0 -4H{high}m0 -4v8", "#1c2330"))
    parts.append(_text(_LABELS + _BARS / 2, bottom + 32, title))
    return _svg(title, _LABELS + _BARS + 30, bottom + 44, parts)


def heat_map(
    names: Sequence[str],
    matrix: Sequence[Sequence[float]],
    intervals: Sequence[Sequence[Sequence[float]]],
) -> str:
    """Each row's return against each column, with its interval. The diagonal is left blank."""
    strongest = max(abs(value) for row in matrix for value in row) or 1
    parts = []
    for i, name in enumerate(names):
        top = 30 + _CELL_HEIGHT * i
        parts.append(_label(top + _CELL_HEIGHT / 2, name, f"{i + 1}. "))
        heading = f"{i + 1}. {_shorten(name, 15)}"
        parts.append(_text(_LABELS + _CELL_WIDTH * (i + 0.5), 16, heading, "small"))
        for j, value in enumerate(matrix[i]):
            if i == j:
                continue
            left, shade = _LABELS + _CELL_WIDTH * j, 0.05 + 0.7 * abs(value) / strongest
            hint = f"{name} against {names[j]}"
            parts.append(_box(left + 1, top, _CELL_WIDTH - 2, _CELL_HEIGHT - 2, value, shade, hint))
            parts.append(_text(left + _CELL_WIDTH / 2, top + 14, f"{value:+.3f}"))
            parts.append(_text(left + _CELL_WIDTH / 2, top + 30, span(intervals[i][j]), "small"))
    count = len(names)
    return _svg("Cross-play", _LABELS + _CELL_WIDTH * count, 32 + _CELL_HEIGHT * count, parts)


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers from at most `low` to at least `high`."""
    if high - low < 1e-6:
        return [-1, 0, 1]
    unit = 10 ** math.floor(math.log10((high - low) / 8))
    step = next(unit * size for size in (1, 2, 5, 10) if unit * size * 8 >= high - low)
    return [step * n for n in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _shorten(name: str, most: int) -> str:
    """Paths differ most at their ends."""
    text = printable(name)
    return text if len(text) <= most else f"…{text[1 - most :]}"


def _label(y: float, name: str, prefix: str = "") -> str:
    text = escape(prefix + _shorten(name, _LONGEST_LABEL))
    hint = f"<title>{escape(name)}</title>"
    return f'<text x="{_LABELS - 10}" y="{y}" text-anchor="end">{text}{hint}</text>'


def _text(x: float, y: float, text: str, kind: str = "plain") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="middle" class="{kind}">{escape(text)}</text>'


def _line(path: str, colour: str) -> str:
    return f'<path d="{path}" stroke="{colour}" fill="none"/>'


def _box(
    x: float, y: float, width: float, height: float, sign: float, shade: float, hint: str
) -> str:
    place = f'x="{x}" y="{y}" width="{width:.1f}" height="{height}"'
    paint = f'fill="{_GAIN if sign >= 0 else _LOSS}" fill-opacity="{shade:.2f}"'
    return f"<rect {place} {paint}><title>{escape(hint)}</title></rect>"


def _svg(title: str, width: float, height: float, parts: Sequence[str]) -> str:
    size = f'width="{width}" height="{height}"'
    return "\n".join([f'<svg role="img" aria-label="{escape(title)}" {size}>', *parts, "</svg>"])
