"""A recorded game as an animated GIF."""

from collections.abc import Iterator

import numpy as np
from PIL import GifImagePlugin, Image

from gfbf_env.records.record import GameRecord, snapshots
from gfbf_env.render.faces import FACES
from gfbf_env.render.picture import draw_table
from gfbf_env.render.view import PlayerView
from gfbf_env.ui.narration import Narrator

MAX_GIF_MOVES = 20_000
_UNCHANGED = 127  # the palette's last entry, which is transparent
_MILLISECONDS = {"start": 1200, "stack": 280, "turn": 600, "flip": 1300, "move": 950, "end": 4000}


def make_gif(record: GameRecord, narrator: Narrator) -> bytes:
    """Each frame is encoded as it is drawn, so a long game needs little memory."""
    if len(record.moves) > MAX_GIF_MOVES:
        raise ValueError(f"a GIF shows at most {MAX_GIF_MOVES:,} moves, not {len(record.moves):,}")
    start = narrator.view(next(snapshots(record)))
    palette = _palette(start)
    chunks, shown = [], None
    for picture, moment in _frames(record, narrator, start):
        frame = picture.quantize(palette=palette, dither=Image.Dither.NONE)
        if shown is None:
            chunks += GifImagePlugin.getheader(frame.copy(), info={"loop": 0})[0]
        pixels = np.asarray(frame)
        changes = pixels if shown is None else np.where(pixels == shown, _UNCHANGED, pixels)
        patch, time = Image.fromarray(changes).convert("P"), _MILLISECONDS[moment]
        chunks += GifImagePlugin.getdata(patch, duration=time, transparency=_UNCHANGED, disposal=1)
        shown = pixels
    return b"".join([*chunks, b";"])


def _frames(
    record: GameRecord, narrator: Narrator, start: PlayerView
) -> Iterator[tuple[Image.Image, str]]:
    names = narrator.names
    yield draw_table(start, names, "The cards are dealt."), "start"
    for number, event in enumerate(narrator.events(record), 1):
        if event.kind == "flip":  # first the card face up, before it has its effect
            flipping = event.before | {"stack": event.card + event.before["stack"][1:]}
            yield draw_table(flipping, names, event.text, ring=True), "turn"
        moment = event.kind if event.kind in _MILLISECONDS else "move"
        last = number == len(record.moves)
        yield draw_table(event.after, names, event.text), "end" if last else moment


def _palette(start: PlayerView) -> Image.Image:
    """One set of colours for the whole game, from a table that has every card and mark."""
    cards = "".join(FACES)
    full = start | {"hands": [cards] * len(start["hands"]), "stack": cards, "winner": 0}
    sample = draw_table(full, None, cards * 9, True)
    return sample.quantize(_UNCHANGED, Image.Quantize.MAXCOVERAGE, kmeans=1)
