"""What a bot must provide, and the checks that stand between any bot and a game."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from gfbf_env.cards import ACTIONS
from gfbf_env.checks import brief
from gfbf_env.engine.layout import LEVELS, SIZES
from gfbf_env.engine.state import Array
from gfbf_env.rules import Rules

SUM_TOLERANCE = 1e-4
_LEVEL_OF_SIZE = {SIZES[level]: level for level in LEVELS}


@runtime_checkable
class Bot(Protocol):
    """A policy. An optional `observation` attribute names its level; "counts" is the default."""

    def probabilities(self, observations: Array, action_masks: Array) -> Array:
        """int8 [n, D], int8 [n, 7] -> [n, 7]. Rows sum to 1 and are zero on illegal actions."""
        ...


class BotError(ValueError):
    """A bot cannot be loaded, or broke the protocol."""


class LoadedBot:
    """Any bot, with its input cut to its own level and its output checked.

    `rules` are those it was trained under, or None. `metadata` is what its file says of it.
    """

    def __init__(
        self,
        policy: Any,
        name: str,
        rules: Rules | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        if isinstance(policy, type) or not callable(getattr(policy, "probabilities", None)):
            raise BotError(
                f"{name!r} is not a bot: a bot is an object with the method "
                f"probabilities(observations, action_masks), and this is {brief(policy)}"
            )
        self.name = name
        self.observation: str = getattr(policy, "observation", "counts")
        if not isinstance(self.observation, str) or self.observation not in LEVELS:
            raise BotError(
                f"bot {name!r} has observation = {brief(self.observation)}. "
                f"Valid: {', '.join(LEVELS)}"
            )
        self.rules = rules
        self.metadata = dict(metadata or {})
        self._policy = policy
        self._rng = np.random.default_rng()

    def probabilities(self, observations: ArrayLike, action_masks: ArrayLike) -> Array:
        """[n, D], [n, 7] -> [n, 7]. A row with no legal action gets zeros."""
        rows, masks = np.asarray(observations), np.asarray(action_masks)
        if rows.ndim != 2 or masks.shape != (len(rows), ACTIONS):
            raise ValueError(
                f"probabilities takes arrays of shapes [n, D] and [n, {ACTIONS}], "
                f"not {rows.shape} and {masks.shape}"
            )
        size = SIZES[self.observation]
        if rows.shape[1] not in _LEVEL_OF_SIZE or rows.shape[1] < size:
            given = _LEVEL_OF_SIZE.get(rows.shape[1], "no")
            raise ValueError(
                f"bot {self.name!r} needs observation={self.observation!r} ({size} entries) or a "
                f"longer level, and got {rows.shape[1]} entries ({given} level)"
            )
        legal = masks != 0
        live = _row_sums(legal) > 0
        if len(rows) and live.all():
            return self._ask(np.array(rows[:, :size], np.int8, order="C"), legal)
        result = np.zeros(masks.shape)
        if live.any():
            result[live] = self._ask(np.array(rows[live, :size], np.int8, order="C"), legal[live])
        return result

    def act(self, obs: Mapping[str, Any], rng: np.random.Generator | None = None) -> int:
        """Sample an action for one PettingZoo observation."""
        row, mask = np.asarray(obs["observation"]), np.asarray(obs["action_mask"])
        if not mask.any():
            raise ValueError("there is no legal action: it is not this player's turn")
        totals = self.probabilities(row[None], mask[None])[0].cumsum()
        draw = (self._rng if rng is None else rng).random() * totals[-1]
        return int(totals.searchsorted(draw, side="right"))

    def __repr__(self) -> str:
        return f"<bot {self.name!r}, observation={self.observation!r}>"

    def _ask(self, rows: Array, legal: Array) -> Array:
        # The bot gets copies, so nothing that it does to them reaches a game or this check.
        try:
            answer = self._policy.probabilities(rows, legal.astype(np.int8))
            result = np.array(answer, np.float64)
        except (Exception, SystemExit) as error:
            raise BotError(f"bot {self.name!r} raised {describe(error)}") from error
        fault = _fault(result, legal)
        if fault:
            raise BotError(f"bot {self.name!r} returned {fault}")
        return result


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error)[:300]}"


def _row_sums(array: Array) -> Array:
    # Several times as fast as sum(axis=1) on rows this short.
    return np.einsum("ij->i", array, dtype=np.float64)


def _fault(result: Array, legal: Array) -> str | None:
    if result.shape != legal.shape:
        return f"probabilities of shape {result.shape}, not {legal.shape}"
    if not np.isfinite(result).all():
        return "probabilities that are NaN or infinite"
    if result.min() < 0:
        return "negative probabilities"
    if (result * ~legal).any():
        return "probability on an illegal action"
    totals = _row_sums(result)
    worst = totals[np.abs(totals - 1).argmax()]
    if abs(worst - 1) > SUM_TOLERANCE:
        return f"probabilities that sum to {worst:.6g}, not 1"
    return None
