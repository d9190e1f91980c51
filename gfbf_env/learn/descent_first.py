"""Descent, and then self-play from its network, as one run.

Descent's bot has no deep holes but is timid, since it fears a responder who knows the deal.
Self-play that is pulled toward it learns to use the card count without opening new holes.
"""

import numpy as np
from torch import nn

from gfbf_env.engine.state import Array
from gfbf_env.learn.descent import Descent
from gfbf_env.learn.selfplay import SelfPlay
from gfbf_env.learn.selfplay_config import SelfPlayConfig
from gfbf_env.learn.tensors import arrays_under


class DescentFirst:
    def __init__(self, config: SelfPlayConfig) -> None:
        self._descent = Descent(config.descent())
        rest = config.model_copy(update={"moves": config.moves - config.descent_moves})
        self._self_play = SelfPlay(rest)

    @property
    def moves(self) -> int:
        return min(self._descent.moves, self._descent.config.moves) + self._self_play.moves

    def update(self) -> dict[str, float]:
        if self._descent.moves >= self._descent.config.moves:
            return self._self_play.update()
        figures = self._descent.update()
        self._self_play.start_from(self._descent.policy())
        return figures

    def policy(self) -> nn.Module:
        return self._self_play.policy()

    def save(self) -> dict[str, Array]:
        stages = {"descent": self._descent.save(), "self_play": self._self_play.save()}
        arrays = {f"{name}/{k}": v for name, saved in stages.items() for k, v in saved.items()}
        return arrays | {"moves": np.array(self.moves)}

    def restore(self, arrays: dict[str, Array]) -> None:
        self._descent.restore(arrays_under(arrays, "descent"))
        self._self_play.restore(arrays_under(arrays, "self_play"))
