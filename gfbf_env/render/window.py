"""The window of the "human" render mode."""

import os
import warnings

from PIL import Image

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

import pygame


class Window:
    """Shows pictures until it is closed, by `close` or by the person watching."""

    def __init__(self) -> None:
        self._window: pygame.Window | None = None
        self._clock = pygame.time.Clock()
        self._closed = False

    def show(self, picture: Image.Image, fps: float) -> None:
        if self._window is None and not self._closed:
            self._open(picture.size)
        if self._window is None:
            return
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
        self._window, self._closed = None, True

    def _open(self, size: tuple[int, int]) -> None:
        try:
            pygame.display.init()
            # SDL falls back on these when it finds no screen.
            unseen = pygame.display.get_driver() in ("offscreen", "dummy")
        except pygame.error:
            unseen = True
        if unseen and not (os.environ.get("SDL_VIDEODRIVER") and pygame.display.get_init()):
            warnings.warn("there is no display for a window. Use 'rgb_array'", stacklevel=2)
            self._closed = True
            return
        self._window = pygame.Window("Good Face Bad Face", size)
