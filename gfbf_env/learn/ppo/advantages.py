"""Generalised advantage estimation (Schulman et al., 2015) for turn-based games.

In a single-agent rollout, step t leads to step t + 1. Here the players take turns, so a decision
leads to the same player's next decision, or to their reward if the game ends first.
"""

import numpy as np

from gfbf_env.support.arrays import Array

NO_DECISION = -1


def compute_advantages(
    players: Array, values: Array, rewards: Array, done: Array, discounts: Array, gae_lambda: float
) -> tuple[Array, Array]:
    """Advantages [steps, games], and which of them are valid [steps, games].

    A player's last decision in an unfinished game has no valid advantage, since nothing follows it
    in this rollout. Its value still bootstraps the decision before it, as `next_value` does in
    single-agent PPO.

    Args:
        players: [steps, games], the seat that decided, or NO_DECISION for a forced move.
        values: [steps, games], the critic's value for that seat.
        rewards: [steps, games, seats], which are 0 until a game ends.
        done: [steps, games], whether the move ended its game.
        discounts: [steps, games], what the move multiplies all later rewards by.
    """
    steps, games, seats = rewards.shape
    advantages = np.zeros((steps, games), np.float32)
    valid = np.zeros((steps, games), np.bool_)
    # For each seat and game: the lambda-return of a decision made now, and whether there is one.
    # NO_DECISION indexes the extra last row, which nothing else reads.
    lambda_returns = np.zeros((seats + 1, games), np.float32)
    has_return = np.zeros((seats + 1, games), np.bool_)
    every_game = np.arange(games)
    for t in reversed(range(steps)):
        lambda_returns *= discounts[t]
        ended = np.flatnonzero(done[t])
        lambda_returns[:seats, ended] = rewards[t, ended].T
        has_return[:, ended] = True
        mover = (players[t], every_game)
        valid[t] = has_return[mover] & (players[t] != NO_DECISION)
        # With no rewards on the way, this is GAE's delta + gamma * lambda * the next advantage.
        advantages[t] = (lambda_returns[mover] - values[t]) * valid[t]
        # (1 - lambda) V + lambda G: the target for this seat's previous decision.
        lambda_returns[mover] = values[t] + gae_lambda * advantages[t]
        has_return[mover] = True
    return advantages, valid
