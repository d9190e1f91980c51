"""A player's view as a picture: a row for each seat, with the stack beside whoever holds it."""

import importlib.util
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from gfbf_env.cards import AGENTS
from gfbf_env.render import faces
from gfbf_env.render.text import headline
from gfbf_env.render.view import PlayerView
from gfbf_env.render.words import YOU

# Multiples of 16, which video encoders want.
WIDTH, HEADER, ROW, FOOTER = 896, 80, 80, 48
FELT, PANEL, LIT, GOLD = "#10332f", "#18463f", "#246357", "#ffd23f"
TEXT, FAINT, SLOT = "#f7f3e8", "#a5c9bf", "#4d8f80"
_MARGIN, _CARD_HEIGHT, _GAP = 12, 60, 3
_SCALE = 4  # Pillow does not smooth edges, so a card is drawn large and shrunk
_NAME, _PARTY, _STACK, _HAND = (24, 146), (172, 189), (390, 237), (650, 222)  # left, width


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int


def draw_table(
    view: PlayerView, names: Sequence[str] | None = None, caption: str = "", ring: bool = False
) -> Image.Image:
    """`caption` goes at the foot, and `ring` marks the stack's top card as it is flipped."""
    names = names or AGENTS[: len(view["hands"])]
    canvas = _Canvas(HEADER + ROW * len(names) + FOOTER)
    canvas.write(headline(view, names), (_NAME[0], 28), 22, TEXT, 600)
    _titles(canvas, view, names)
    for seat, name in enumerate(names):
        _seat(canvas, view, seat, name)
    _stack(canvas, view, ring)
    if view["left_out"]:
        canvas.write("Left out", (_HAND[0], 28), 13, FAINT)
        canvas.pile(view["left_out"], Box(_HAND[0] + 56, 8, _HAND[1] - 56, 42))
    foot = (_NAME[0], canvas.image.height - FOOTER // 2 - 2)
    canvas.write(caption, foot, 18, GOLD if ring else TEXT, WIDTH - 2 * _NAME[0])
    return canvas.image


class _Canvas:
    def __init__(self, height: int) -> None:
        self.image = Image.new("RGB", (WIDTH, height), FELT)
        self.pen = ImageDraw.Draw(self.image)

    def write(self, text: str, at: tuple[int, int], size: int, ink: str, room: int = WIDTH) -> None:
        """Text that is too wide for its room gets smaller, and then shorter."""
        plain = text.isascii()
        while size > 12 and _font(size, plain).getlength(text) > room:
            size -= 1
        while _font(size, plain).getlength(text) > room:
            text = text[:-4] + "..."
        self.pen.text(at, text, ink, _font(size, plain), anchor="lm")

    def frame(self, box: Box, fill: str | None, line: str | None, grow: int = 0) -> None:
        right, bottom = box.left + box.width - 1, box.top + box.height - 1
        corners = (box.left - grow, box.top - grow, right + grow, bottom + grow)
        self.pen.rounded_rectangle(corners, 8, fill, line, max(2, grow))

    def pile(self, cards: str, box: Box) -> list[Box]:
        """A space in `cards` is an empty slot."""
        places = arrange(len(cards), box)
        for card, place in zip(cards, places, strict=True):
            if card == " ":
                self.frame(place, None, SLOT)
            else:
                face = sprite(card, place.width, place.height)
                self.image.paste(face, (place.left, place.top), face)
        return places


@lru_cache(maxsize=32)
def _font(size: int, plain: bool) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Pillow's font has only ASCII, so other text borrows pygame's. Neither needs the system's."""
    pygame = None if plain else importlib.util.find_spec("pygame")
    if pygame and pygame.origin:
        file = Path(pygame.origin).with_name("freesansbold.ttf")
        if file.exists():
            return ImageFont.truetype(file, size)
    return ImageFont.load_default(size)


def _cell(column: tuple[int, int], seat: int) -> Box:
    return Box(column[0], HEADER + ROW * seat + 7, column[1], _CARD_HEIGHT)


def _titles(canvas: _Canvas, view: PlayerView, names: Sequence[str]) -> None:
    sent = f" ({view['stack_sent']} sent)" if view["stack_sent"] else ""
    whose = "Your stack" if names[view["owner"]] == YOU else f"Stack of {names[view['owner']]}"
    stack = f"{whose}{sent}, top first" if view["stack"] else "Stack"
    party = f"Party: {view['goods_to_win']} Goods win"
    for (left, room), title in ((_PARTY, party), (_STACK, stack), (_HAND, "Hand")):
        canvas.write(title, (left, HEADER - 13), 14, FAINT, room)


def _seat(canvas: _Canvas, view: PlayerView, seat: int, name: str) -> None:
    top, won = HEADER + ROW * seat, seat == view["winner"]
    lit = won or seat == view["to_act"]
    panel = Box(_MARGIN, top, WIDTH - 2 * _MARGIN, ROW - 6)
    canvas.frame(panel, LIT if lit else PANEL, GOLD if won else TEXT if lit else None)
    marks = {
        "you": seat == view["viewer"],
        "winner" if won else "owner": won or seat == view["owner"],
    }
    canvas.write(name, (_NAME[0], top + 17), 18, GOLD if won else TEXT, _NAME[1])
    canvas.write(", ".join(k for k, on in marks.items() if on), (_NAME[0], top + 37), 13, FAINT)
    flips = view["flips"][seat]
    if flips:
        canvas.write("flipped", (_NAME[0], top + 57), 13, FAINT)
        canvas.pile(flips, Box(_NAME[0] + 48, top + 46, _NAME[1] - 48, 23))
    canvas.pile(view["parties"][seat].ljust(view["goods_to_win"]), _cell(_PARTY, seat))
    canvas.pile(view["hands"][seat], _cell(_HAND, seat))


def _stack(canvas: _Canvas, view: PlayerView, ring: bool) -> None:
    holder = view["owner"] if view["to_act"] is None else view["to_act"]
    if view["stack"]:
        canvas.frame(_cell(_STACK, holder), FELT, None, grow=4)  # a tray sets it apart from a hand
    places = canvas.pile(view["stack"], _cell(_STACK, holder))
    if ring:
        canvas.frame(places[0], None, GOLD, grow=3)


@lru_cache(maxsize=256)
def sprite(card: str, width: int, height: int) -> Image.Image:
    return _large(card).resize((width, height), Image.Resampling.LANCZOS)


def arrange(count: int, box: Box) -> list[Box]:
    """A place for each card, in reading order: as large as can be, and with no overlap."""
    if not count:
        return []

    def width_in(rows: int) -> int:
        across = (box.width + _GAP) // -(-count // rows) - _GAP
        return min(across, ((box.height + _GAP) // rows - _GAP) * faces.WIDTH // faces.HEIGHT)

    rows = max((1, 2, 3), key=width_in)
    width, columns = width_in(rows), -(-count // rows)
    height = width * faces.HEIGHT // faces.WIDTH
    top = box.top + (box.height + _GAP - rows * (height + _GAP)) // 2
    cells = (divmod(place, columns) for place in range(count))
    return [
        Box(box.left + column * (width + _GAP), top + row * (height + _GAP), width, height)
        for row, column in cells
    ]


@lru_cache(maxsize=len(faces.FACES))
def _large(card: str) -> Image.Image:
    image = Image.new("RGBA", (faces.WIDTH * _SCALE, faces.HEIGHT * _SCALE))
    pen, (paper, shapes) = ImageDraw.Draw(image), faces.FACES[card]
    whole = (0, 0, image.width - 1, image.height - 1)
    pen.rounded_rectangle(whole, faces.CORNER * _SCALE, paper, faces.EDGE, 2 * _SCALE)
    for points, colour, width in shapes:
        scaled = [(x * _SCALE, y * _SCALE) for x, y in points]
        if not width:
            pen.polygon(scaled, colour)
            continue
        pen.line(scaled, colour, round(width * _SCALE))
        for point in scaled:
            pen.circle(point, width * _SCALE / 2, colour)
    return image
