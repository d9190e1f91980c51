"""Plots as inline SVG, so that a report needs no graphics package."""

import math
from collections.abc import Mapping, Sequence

from gfbf_env.arena.reports.documents import GAIN, LOSS, escape
from gfbf_env.support.checks import printable

_LABELS, _LONGEST_LABEL = 230, 28  # pixels, and characters
_BARS, _ROW = 520, 26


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
        place = f'x="{left}" y="{y - 8}" width="{right - left:.1f}" height="16"'
        paint = f'fill="{GAIN if value >= 0 else LOSS}" fill-opacity="0.8"'
        parts.append(f"<rect {place} {paint}><title>{escape(name)}: {value:.4g}</title></rect>")
        if intervals:
            low, high = map(x, intervals[name])
            parts.append(_line(f"M{low} {y - 4}v8m0 -4H{high}m0 -4v8", "#1c2330"))
    parts.append(_text(_LABELS + _BARS / 2, bottom + 32, title))
    size = f'width="{_LABELS + _BARS + 30}" height="{bottom + 44}"'
    return "\n".join([f'<svg role="img" aria-label="{escape(title)}" {size}>', *parts, "</svg>"])


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers from at most `low` to at least `high`."""
    if high - low < 1e-6:
        return [-1, 0, 1]
    unit = 10 ** math.floor(math.log10((high - low) / 8))
    step = next(unit * size for size in (1, 2, 5, 10) if unit * size * 8 >= high - low)
    return [step * n for n in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _label(y: float, name: str) -> str:
    text, hint = printable(name), f"<title>{escape(name)}</title>"
    # Paths differ most at their ends.
    text = escape(text if len(text) <= _LONGEST_LABEL else f"…{text[1 - _LONGEST_LABEL :]}")
    return f'<text x="{_LABELS - 10}" y="{y}" text-anchor="end">{text}{hint}</text>'


def _text(x: float, y: float, text: str, kind: str = "plain") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="middle" class="{kind}">{escape(text)}</text>'


def _line(path: str, colour: str) -> str:
    return f'<path d="{path}" stroke="{colour}" fill="none"/>'
