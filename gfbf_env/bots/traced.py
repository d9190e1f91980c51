"""Policies of a whole information state, which give their probabilities one game at a time."""

from abc import ABC, abstractmethod

import numpy as np

from gfbf_env.bots.arrays import probability_fault
from gfbf_env.bots.protocol import BotError, LoadedBot, View
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.trace import Trace
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array


class TracedPolicy(ABC):
    observation = "table"

    @abstractmethod
    def probabilities_after(self, trace: Trace, mask: Array, rules: Rules) -> Array:
        """[7], for whoever is to move. The trace is any that fits what that player has seen."""

    def new_player(self, rng: np.random.Generator) -> "_Player":
        return _Player(self, rng)


class _Player:
    def __init__(self, policy: TracedPolicy, rng: np.random.Generator) -> None:
        self._policy, self._rng = policy, rng

    def act(self, view: View) -> int:
        if view.action_mask.sum() == 1:
            return int(view.action_mask.argmax())
        sample = view.resample(int(self._rng.integers(1 << 63)))
        chances = self._policy.probabilities_after(sample._trace, view.action_mask, sample.rules)
        if fault := _fault(chances, view.action_mask):
            raise ValueError(f"its policy gave {fault}")
        return int(self._rng.choice(ACTIONS, p=chances / chances.sum()))


def traced_probabilities(bot: LoadedBot, trace: Trace, mask: Array, rules: Rules) -> Array:
    """The checked answer of a loaded TracedPolicy."""
    assert isinstance(bot.policy, TracedPolicy)
    if mask.sum() == 1:
        return mask.astype(np.float64)
    try:
        chances = bot.policy.probabilities_after(trace, mask, rules)
    except Exception as error:
        raise bot.failure(error) from error
    if fault := _fault(chances, mask):
        raise BotError(f"bot {bot.name!r} returned {fault}")
    return chances


def _fault(chances: Array, mask: Array) -> str | None:
    return probability_fault(chances[None], mask[None] != 0)
