"""Asking a bot for its policy, with a check that it has one.

An exact figure or an upper bound takes each answer to be a function of its row. A bot that samples,
keeps a state of its own or looks at the rest of the batch would get the figure of some other bot.
"""

from collections.abc import Callable, Sequence

import numpy as np

from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.bots.traced import traced_probabilities
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.trace import Trace
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

ROWS_AT_ONCE = 16384
_CHECKED_IN_FULL, _THEN_ONE_IN = 1_000_000, 16
_FEWEST_CHECKS = 1024  # rows are repeated, so that a rare draw shows in a small game too
_TOLERANCE = 1e-4  # a float32 network's rounding varies with the batch


class InconsistentBotError(ValueError):
    """A bot gave two answers to one question."""


class Asker:
    """Gives a bot's answers in float64, with rows that sum to 1, and asks again to check them."""

    def __init__(self, bot: LoadedBot) -> None:
        self._bot, self._rng, self._checks_left = bot, np.random.default_rng(0), _CHECKED_IN_FULL

    def probabilities(self, observations: Array, masks: Array) -> Array:
        """[n, D], [n, 7] -> [n, 7]."""
        return self._answers(
            lambda rows: self._bot.probabilities(observations[rows], masks[rows]), len(masks)
        )

    def step(self, observations: Array, masks: Array, states: Array) -> tuple[Array, Array]:
        """As `probabilities`, with the states [n, state_size] before the turn and after it."""
        answers = self._answers(
            lambda rows: np.hstack(self._bot.step(observations[rows], masks[rows], states[rows])),
            len(masks),
        )
        return answers[:, :ACTIONS], answers[:, ACTIONS:]

    def after_traces(self, traces: Sequence[Trace], masks: Array, rules: Rules) -> Array:
        """As `probabilities`, for a policy of the whole information state."""
        return self._answers(
            lambda rows: np.array(
                [traced_probabilities(self._bot, traces[row], masks[row], rules) for row in rows]
            ),
            len(masks),
        )

    def _answers(self, ask: Callable[[Array], Array], count: int) -> Array:
        answers = np.empty((count, ACTIONS + self._bot.state_size))
        for start in range(0, count, ROWS_AT_ONCE):
            stop = min(start + ROWS_AT_ONCE, count)
            answers[start:stop] = ask(np.arange(start, stop))
        again = self._rows_to_check(count)
        while len(again):
            # Batches of ever fewer rows, since a batch's mean, say, is the same in any order.
            rows, again = np.split(again, [min((len(again) + 1) // 2, ROWS_AT_ONCE)])
            if not np.allclose(ask(rows), answers[rows], _TOLERANCE, _TOLERANCE):
                raise InconsistentBotError(
                    f"bot {self._bot.name!r} gave two different answers to one observation, so it "
                    "samples, keeps a state that it does not declare, or depends on the batch"
                )
        chances = answers[:, :ACTIONS]
        chances /= np.einsum("ij->i", chances)[:, None]
        return answers

    def _rows_to_check(self, count: int) -> Array:
        in_full = min(max(count, _FEWEST_CHECKS), self._checks_left) if count else 0
        self._checks_left -= in_full
        checks = in_full + -(-max(count - in_full, 0) // _THEN_ONE_IN)
        return np.resize(self._rng.permutation(count), checks)
