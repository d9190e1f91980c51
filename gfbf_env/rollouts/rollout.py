"""A batch of decisions, and advantages along each player's own."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from gfbf_env.compiling.jit import kernel
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief

NO_ROW = -1


@dataclass(frozen=True, eq=False)
class Decisions:
    """A row for each of a bot's turns, forced ones included, in the order played."""

    observation: Array  # int8 [n, D]
    action_mask: Array  # int8 [n, 7]
    action: Array  # int64 [n]
    probability: Array  # float32 [n]: of that action, when it was chosen
    game: Array  # int64 [n]: a number that no other game of the collector has
    player: Array  # int64 [n]
    bot_state: Array  # float32 [n, state_size]: the bot's, before the turn
    state: Array  # int8 [n, S] with `privileged`, and else [n, 0]: the whole game, from that seat

    def __len__(self) -> int:
        return len(self.action)


@dataclass(frozen=True, eq=False)
class Rollout(Decisions):
    """Decisions whose outcome is known: the same player has decided again, or the game is over.

    `waiting` has the latest decision of each player in a game that goes on. A later rollout hands
    those out, and they are here so that their values can be bootstrapped from. `next_row` is the
    row of the same player's next decision: len(rollout) + i for waiting's row i, or -1 if `done`.
    """

    reward: Array  # float32 [n]: what the player got before their next decision
    done: Array  # bool [n]: there is none. A cut-off is an ending too, worth 0
    next_row: Array  # int64 [n]
    rounds: Array  # int32 [n]: how many ended before that decision, or before the game's last move
    waiting: Decisions

    def advantages(
        self,
        values: ArrayLike,
        waiting_values: ArrayLike,
        *,
        discount: float = 1.0,
        gae_lambda: float = 0.95,
    ) -> Array:
        """Generalised advantage estimates, float32 [n]. Add `values` to get the value targets.

        The values are your critic's, for the rollout's rows and for those of `waiting`. `discount`
        applies once for each of a player's own decisions.
        """
        for name, share in (("discount", discount), ("gae_lambda", gae_lambda)):
            if not (isinstance(share, Real) and 0 <= share <= 1):
                raise ValueError(f"{name} must be from 0 to 1, not {brief(share)}")
        both = [
            _one_each("values", values, len(self)),
            _one_each("waiting_values", waiting_values, len(self.waiting)),
        ]
        rewards = _one_each("reward", self.reward, len(self))
        discounts = np.full(len(self), discount, np.float32)
        return estimate_advantages(
            rewards, discounts, self.next_row, np.concatenate(both), gae_lambda
        )[: len(self)]


def estimate_advantages(
    rewards: Array, discounts: Array, next_row: Array, values: Array, gae_lambda: float
) -> Array:
    """Generalised advantage estimation (Schulman et al., 2015) for turn-based games.

    In a single-agent rollout, step t leads to step t + 1. Here a row leads to `next_row`, the same
    player's next turn. `values` and the result go on past the other arrays, with the waiting rows.

    A value of NaN marks a turn that the critic skips: it passes its reward on to the turn before.
    The result is NaN there, and wherever no later value or ending is known.
    """
    advantages = np.full(len(values), np.nan, np.float32)
    _estimate((rewards, discounts, next_row, values), float(gae_lambda), values.copy(), advantages)
    return advantages


def _one_each(name: str, values: ArrayLike, count: int) -> Array:
    array = np.asarray(values, np.float32)
    if array.shape != (count,):
        raise ValueError(f"{name} must have shape ({count},), not {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite")
    return array


@kernel
def _estimate(rows: tuple, gae_lambda: float, returns: Array, advantages: Array) -> None:
    """`returns` start as the values, and become the targets for the turns before."""
    rewards, discounts, next_row, values = rows
    for row in range(len(rewards) - 1, -1, -1):
        target = rewards[row]
        if next_row[row] != NO_ROW:
            target += discounts[row] * returns[next_row[row]]
        advantages[row] = target - values[row]
        if np.isnan(values[row]):
            returns[row] = target
        elif not np.isnan(target):
            returns[row] += gae_lambda * advantages[row]
