"""What each render mode gives and needs. Graphics are loaded with the first picture."""

import numpy as np
from numpy.typing import NDArray

from gfbf_env.render.text import render_text
from gfbf_env.render.view import PlayerView
from gfbf_env.support.checks import check_choice, require_extra

Frame = str | NDArray[np.uint8]

_NEEDS = {"ansi": (), "rgb_array": ("PIL",), "human": ("PIL", "pygame")}
RENDER_MODES = tuple(_NEEDS)


def check_mode(mode: object) -> None:
    needs = _NEEDS[check_choice("render_mode", mode, RENDER_MODES)]
    require_extra("pictures", f"render_mode={mode!r}", *needs)


def render_view(view: PlayerView, mode: str | None) -> Frame:
    """A new uint8 [height, width, 3] array for "rgb_array", and otherwise text."""
    if mode != "rgb_array":
        return render_text(view)
    from gfbf_env.render.picture import draw_table

    return np.array(draw_table(view))
