"""The window of the "human" render mode."""

import contextlib
import os
import warnings

from gfbf_env.render.picture import FOOTER, HEADER, ROW, WIDTH, draw_table
from gfbf_env.render.view import PlayerView

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

import pygame


class Window:
    """Shows pictures until it is closed, by `close` or by the person watching."""

    def __init__(self, players: int) -> None:
        self._window = _open((WIDTH, HEADER + ROW * players + FOOTER))
        self._clock = pygame.time.Clock()

    def show(self, view: PlayerView, fps: float) -> None:
        if self._window is None:
            return
        picture = draw_table(view)
        self._clock.tick(fps)
        frame = pygame.image.frombytes(picture.tobytes(), picture.size, "RGB")
        self._window.get_surface().blit(frame, (0, 0))
        self._window.flip()
        for event in pygame.event.get():
            if event.type == pygame.WINDOWCLOSE and event.window is self._window:
                self.close()

    def close(self) -> None:
        if self._window is not None:
            self._window.destroy()
        self._window = None


def _open(size: tuple[int, int]) -> pygame.Window | None:
    with contextlib.suppress(pygame.error):
        pygame.display.init()
        # SDL falls back on these when it finds no screen.
        unseen = pygame.display.get_driver() in ("offscreen", "dummy")
        if os.environ.get("SDL_VIDEODRIVER") or not unseen:
            return pygame.Window("Good Face Bad Face", size)
    warnings.warn("there is no display for a window. Use 'rgb_array'", stacklevel=2)
    return None
