"""A critic's errors, and each action's Q-value, along segments of play.

The critic values every action for every seat. So the luck of each draw from a policy can be taken
out of a return, as in expected SARSA, and little noise is left but that of the hidden cards.
"""

from typing import NamedTuple

import numpy as np

from gfbf_env.compiling.jit import kernel
from gfbf_env.support.arrays import Array

# One surprise after a rare action must not swamp a minibatch.
_MIN_PROBABILITY = 0.1


class Segment(NamedTuple):
    """Moves as [steps, games]. `rows` numbers the decisions, and is -1 for a forced move."""

    rows: Array
    players: Array
    actions: Array
    rewards: Array  # [steps, games, players], only where a game ends
    done: Array
    discounts: Array  # for all that follows the move


class QTargets(NamedTuple):
    q_values: Array  # [decisions, actions], to the mover, less a constant for each decision
    errors: Array  # [decisions, players]: the return less the critic's value of the action taken
    gradient: Array  # of half the squared errors, in the shape of the critic's output


def q_targets(
    segment: Segment, critic: Array, policy: Array, behaviour: Array, trace: float
) -> QTargets:
    """Off-policy lambda-returns for a duelling critic.

    An action's value is the state's, plus its advantage, less the policy's mean advantage. A game's
    last decision has no error unless the game ended: its value only bootstraps the one before it.

    Args:
        critic: [decisions, actions + 1, seats from the mover]: advantages, then the state's value.
        policy: [decisions, actions], the policy that is being valued.
        behaviour: [decisions, actions], what the actions were drawn from.
    """
    decisions, outputs, seats = critic.shape
    targets = QTargets(
        critic[:, :-1, 0].copy(), np.zeros((decisions, seats), np.float32), np.zeros_like(critic)
    )
    policy = np.ascontiguousarray(policy[:, : outputs - 1])
    _q_targets(tuple(segment), critic, policy, behaviour, trace, (*targets, np.zeros(seats)))
    return targets


@kernel
def _q_targets(
    segment: tuple, critic: Array, policy: Array, behaviour: Array, trace: float, outputs: tuple
) -> None:
    rows, players, actions, rewards, done, discounts = segment
    q_values, errors, gradient, returns = outputs
    steps, games, seats = rewards.shape
    count = policy.shape[1]
    for game in range(games):
        has_return = False
        for t in range(steps - 1, -1, -1):
            for seat in range(seats):
                later = returns[seat] * discounts[t, game]
                returns[seat] = rewards[t, game, seat] if done[t, game] else later
            has_return |= done[t, game]
            row, taken = rows[t, game], actions[t, game]
            if row < 0:
                continue
            kept = trace * min(1.0, policy[row, taken] / behaviour[row, taken])
            for place in range(seats):
                seat = (players[t, game] + place) % seats
                value, advantage = critic[row, count, place], critic[row, taken, place]
                for action in range(count):
                    advantage -= policy[row, action] * critic[row, action, place]
                error = returns[seat] - value - advantage if has_return else 0.0
                errors[row, place], gradient[row, count, place] = error, -error
                for action in range(count):
                    gradient[row, action, place] = error * (policy[row, action] - (action == taken))
                returns[seat] = value + kept * error
            q_values[row, taken] += errors[row, 0] / max(behaviour[row, taken], _MIN_PROBABILITY)
            has_return = True
