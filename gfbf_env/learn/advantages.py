"""Advantages for turn-based games, along each player's own moves."""

import numpy as np

from gfbf_env.engine.state import Array


def own_move_advantages(
    players: Array, values: Array, rewards: Array, ended: Array, discount: float, lam: float
) -> tuple[Array, Array]:
    """Generalised advantage estimates [T, games], and which of them are known [T, games].

    `players`, `values` and `ended` are [T, games]; `rewards` are [T, games, players] and come
    only where a game ends. A move leads to its player's next move, or to their reward if the game
    ends first. A player's last move in an unfinished game leads to neither, so its advantage is not
    known; its value still serves the move before it.
    """
    steps, games, seats = rewards.shape
    advantages = np.zeros((steps, games), np.float32)
    known = np.zeros((steps, games), np.bool_)
    # For each game and seat: the lambda-return of a move made now, and whether there is one.
    target = np.zeros((games, seats), np.float32)
    has_target = np.zeros((games, seats), np.bool_)
    flat_target, flat_has_target = target.reshape(-1), has_target.reshape(-1)
    first_seat = np.arange(games) * seats
    for t in reversed(range(steps)):
        target *= discount
        over = np.flatnonzero(ended[t])
        target[over] = rewards[t, over]
        has_target[over] = True
        mover = first_seat + players[t]
        known[t] = flat_has_target[mover]
        advantages[t] = (flat_target[mover] - values[t]) * known[t]
        flat_target[mover] = values[t] + lam * advantages[t]
        flat_has_target[mover] = True
    return advantages, known
