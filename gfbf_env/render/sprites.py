"""Cards as small images, and how a pile of them fits a box."""

from functools import lru_cache
from typing import NamedTuple

from PIL import Image, ImageDraw

from gfbf_env.render.faces import CORNER, EDGE, FACES, HEIGHT, WIDTH

_SCALE = 4  # Pillow does not smooth edges, so a card is drawn large and shrunk
_GAP = 3


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int


@lru_cache(maxsize=256)
def sprite(card: str, width: int, height: int) -> Image.Image:
    return _large(card).resize((width, height), Image.Resampling.LANCZOS)


def arrange(count: int, box: Box) -> list[Box]:
    """A place for each card, in reading order: as large as can be, and with no overlap."""
    if not count:
        return []

    def width_in(rows: int) -> int:
        across = (box.width + _GAP) // -(-count // rows) - _GAP
        return min(across, ((box.height + _GAP) // rows - _GAP) * WIDTH // HEIGHT)

    rows = max((1, 2, 3), key=width_in)
    width, columns = width_in(rows), -(-count // rows)
    height = width * HEIGHT // WIDTH
    top = box.top + (box.height + _GAP - rows * (height + _GAP)) // 2
    cells = (divmod(place, columns) for place in range(count))
    return [
        Box(box.left + column * (width + _GAP), top + row * (height + _GAP), width, height)
        for row, column in cells
    ]


@lru_cache(maxsize=len(FACES))
def _large(card: str) -> Image.Image:
    image = Image.new("RGBA", (WIDTH * _SCALE, HEIGHT * _SCALE))
    pen, face = ImageDraw.Draw(image), FACES[card]
    whole = (0, 0, image.width - 1, image.height - 1)
    pen.rounded_rectangle(whole, CORNER * _SCALE, face.paper, EDGE, 2 * _SCALE)
    for points, colour, width in face.shapes:
        scaled = [(x * _SCALE, y * _SCALE) for x, y in points]
        if not width:
            pen.polygon(scaled, colour)
            continue
        pen.line(scaled, colour, round(width * _SCALE))
        for point in scaled:
            pen.circle(point, width * _SCALE / 2, colour)
    return image
