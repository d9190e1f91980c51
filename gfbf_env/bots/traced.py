"""Policies of a whole information state, which give their probabilities one game at a time."""

from abc import ABC, abstractmethod

import numpy as np

from gfbf_env.bots.arrays import probability_fault
from gfbf_env.bots.protocol import LoadedBot, View
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.trace import Trace
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array


class TracedPolicy(ABC):
    observation = "table"

    @abstractmethod
    def probabilities_after(self, trace: Trace, mask: Array, rules: Rules) -> Array:
        """[7], for whoever is to move. The trace is any that fits what that player has seen."""

    def checked_after(self, trace: Trace, mask: Array, rules: Rules) -> Array:
        chances = self.probabilities_after(trace, mask, rules)
        if fault := probability_fault(chances[None], mask[None] != 0):
            raise ValueError(f"its policy gave {fault}")
        return chances

    def new_player(self, rng: np.random.Generator) -> "_Player":
        return _Player(self, rng)


class _Player:
    def __init__(self, policy: TracedPolicy, rng: np.random.Generator) -> None:
        self._policy, self._rng = policy, rng

    def act(self, view: View) -> int:
        if view.action_mask.sum() == 1:
            return int(view.action_mask.argmax())
        sample = view.resample(int(self._rng.integers(1 << 63)))
        chances = self._policy.checked_after(sample._trace, view.action_mask, sample.rules)
        return int(self._rng.choice(ACTIONS, p=chances / chances.sum()))


def traced_probabilities(bot: LoadedBot, trace: Trace, mask: Array, rules: Rules) -> Array:
    """The checked answer of a loaded TracedPolicy."""
    assert isinstance(bot.policy, TracedPolicy)
    if mask.sum() == 1:
        return mask.astype(np.float64)
    try:
        return bot.policy.checked_after(trace, mask, rules)
    except Exception as error:
        raise bot.failure(error) from error
