"""Our own card faces, as plain shapes that both the pictures and the web table draw.

Each kind has an outline of its own, so that it can be told apart without colour.
"""

import math
from typing import NamedTuple

from gfbf_env.render.view import HIDDEN

WIDTH, HEIGHT, CORNER = 72, 96, 9
_INK = "#23202b"
_X, _Y = WIDTH / 2, HEIGHT / 2

Points = list[tuple[float, float]]


class Shape(NamedTuple):
    """A filled polygon, or with a `width`, a line with round ends."""

    points: Points
    colour: str
    width: float = 0


def _arc(x: float, y: float, radius: float, start: float = 0, stop: float = 360) -> Points:
    """Degrees run clockwise from three o'clock."""
    angles = (math.radians(start + (stop - start) * step / 32) for step in range(33))
    return [(x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in angles]


def _star(tips: int, outer: float, inner: float) -> Points:
    corners = [(math.pi * k / tips, inner if k % 2 else outer) for k in range(2 * tips)]
    return [(_X + r * math.sin(angle), _Y - r * math.cos(angle)) for angle, r in corners]


def _eyes(y: float, radius: float = 3.4, colour: str = _INK) -> list[Shape]:
    return [Shape(_arc(_X + side, y, radius), colour) for side in (-9.5, 9.5)]


_GOOD = [
    Shape(_arc(_X, _Y, 30), _INK),
    Shape(_arc(_X, _Y, 27.5), "#ffd23f"),
    *_eyes(41),
    Shape(_arc(_X, 50, 16, 5, 175), _INK),
    Shape(_arc(_X, 65, 8, 195, 345) + _arc(_X, 50, 14.6, 62, 118), "#ff8a7a"),
]
_BAD = [
    Shape(_star(9, 35, 24), "#ff5548"),
    *_eyes(46, 3.2),
    Shape([(20, 37), (32, 42)], _INK, 3.6),
    Shape([(52, 37), (40, 42)], _INK, 3.6),
    Shape(_arc(_X, 68, 12, 215, 325), _INK, 3.6),
]
_GREEDY = [
    Shape(_star(2, 41, 33), "#1f9d63"),
    *_eyes(41, 6.5, "#ffffff"),
    *_eyes(41, 3),
    Shape([(34, 56), (44, 56), *_arc(39, 62, 5, 0, 180)], "#ff8a7a"),
    Shape([(24, 55), (48, 55)], _INK, 3.4),
]
_SAD = [
    Shape([(_X, 9), *_arc(_X, 58, 27, -33, 213)], "#3f8cf0"),
    *_eyes(54),
    Shape(_arc(_X, 77, 11, 220, 320), _INK, 3.4),
    Shape([(50, 58), *_arc(50, 66, 3.4, -25, 205)], "#ffffff"),
]
_BLANK = [
    Shape([(12, 24), (60, 24), (60, 72), (12, 72), (12, 24)], "#77738a", 3.6),
    *_eyes(43, 3, "#77738a"),
    Shape([(27, 58), (45, 58)], "#77738a", 3.4),
]
_BACK = [
    Shape(_arc(_X, 39, 11, 185, 420) + _arc(45, 56, 9, 225, 180), "#c9c2ff", 6),
    Shape(_arc(_X, 68, 4), "#c9c2ff"),
]

EDGE = "#f7f3e8"
FACES = {  # each card's paper, and its shapes
    "G": ("#fff8dc", _GOOD),
    "B": ("#2d1420", _BAD),
    "R": ("#d9f7e3", _GREEDY),
    "S": ("#dcecff", _SAD),
    "X": ("#ffffff", _BLANK),
    HIDDEN: ("#5446b8", _BACK),
}


def card_svg(card: str) -> str:
    paper, shapes = FACES[card]
    parts = [
        f'<rect x="1" y="1" width="{WIDTH - 2}" height="{HEIGHT - 2}" rx="{CORNER}" '
        f'fill="{paper}" stroke="{EDGE}" stroke-width="2"/>'
    ]
    for points, colour, width in shapes:
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        line = f'fill="none" stroke="{colour}" stroke-width="{width}"'
        paint = line if width else f'fill="{colour}"'
        parts.append(f'<polyline points="{path}" {paint}/>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" '
        f'stroke-linecap="round" stroke-linejoin="round">{"".join(parts)}</svg>'
    )
