"""The Q-value of each of a "table" policy's actions in one round, against a soft best response.

The responder replies to the policy as it stands, so these are the gradient of exploitability.
"""

import math
from typing import NamedTuple

import numpy as np

from gfbf_env.cards import ACTIONS, FLIP
from gfbf_env.compiling.jit import inlined, kernel
from gfbf_env.solver.best_response import BOT, RESPONDER
from gfbf_env.solver.expansion import NO_CHOICE
from gfbf_env.solver.tree import RoundTree, outcome_values
from gfbf_env.support.arrays import Array

# A size that the responder would not send is still answered well, with this much of the weight.
_UNUSED_OFFER = 0.1
_OFFER_TEMPERATURE = 0.03
_UNLIKELY_REPLY = 0.05


class Groups(NamedTuple):
    """Group i is members[starts[i] : starts[i + 1]]."""

    starts: Array
    members: Array

    def of(self, groups: Array) -> Array:
        return np.concatenate([self.members[self.starts[i] : self.starts[i + 1]] for i in groups])


def _grouped(count: int, *parts: tuple[Array, Array]) -> Groups:
    """Each part is a group [n] for each row of members [n, k], which may hold NO_CHOICE."""
    keys = [(group[:, None] << 32 | members)[members != NO_CHOICE] for group, members in parts]
    group, members = np.divmod(np.unique(np.concatenate(keys)), 1 << 32)
    return Groups(group.searchsorted(np.arange(count + 1)), members)


class RoundQValues:
    """Holds the policy as a table by choice, and adds up `q_values` and `weight` for each choice.

    Every table has one more row, which takes the moves that are no choice.
    """

    def __init__(self, tree: RoundTree) -> None:
        self._tree = tree
        choices, count = len(tree.masks), len(tree.positions)
        self.policy = np.ones((choices + 1, ACTIONS))
        self.q_values = np.zeros((choices + 1, ACTIONS))
        self.weight = np.zeros(choices + 1)
        self.reach = np.ones(choices + 1)  # how often play gets there, when it was last added

        builds, stacks = tree.builds, tree.stacks
        position = np.zeros(len(builds.choice), np.int64)
        position[stacks.sent_by] = stacks.position
        for depth in range(builds.depth.max(), 0, -1):
            moves = np.flatnonzero(builds.depth == depth)
            position[builds.before[moves]] = position[moves]
        self._offer_starts = tree.offer_position.searchsorted(np.arange(count + 1))
        by_position = _grouped(count, (position, np.c_[: len(position)]))
        by_offer = _grouped(len(tree.offer_position), (tree.stack_offer, np.c_[: len(stacks.size)]))
        self._owners = builds, stacks, tree.returns, by_position, by_offer

        return_position = np.zeros(len(tree.returns.choices), np.int64)
        return_position[stacks.returns] = stacks.position[:, None]
        owning = [(position, builds.choice[:, None]), (return_position, tree.returns.choices)]
        self.owners_choices = _grouped(count, *owning)
        self.recipients_choices = _grouped(count, (tree.offer_position, tree.offer_choices))

    def set_later_values(self, later: Array) -> None:
        """The responder's values of the next round's positions, [who owns, position]."""
        self._outcomes = -outcome_values(-1, later[BOT], later[RESPONDER])
        endings = outcome_values(1, later[RESPONDER], later[BOT])
        self._endings = endings.take(self._tree.ending_outcomes).max(axis=1)

    def add_rounds(self, owning: Array, receiving: Array, temperature: float) -> None:
        """Add these positions' rounds, with the policy as the owner and as the recipient."""
        tree, starts = self._tree, self._offer_starts
        sums = self.policy, self.q_values, self.weight, self.reach
        moves, flips = len(tree.builds.choice), tree.plan_endings.shape[1]
        scratch = *np.empty((2, moves)), np.empty(len(tree.returns.choices)), *np.empty((2, flips))
        _add_owning(owning, temperature, sums, self._outcomes, (starts, *self._owners), scratch)
        scratch = np.empty(len(tree.plan_offer)), np.empty(starts[-1]), *np.empty((2, flips))
        offers = starts, tree.offer_plans, tree.offer_choices, tree.plan_endings
        _add_receiving(receiving, temperature, sums, self._endings, offers, scratch)


@kernel
def _add_owning(
    positions: Array, temperature: float, sums: tuple, outcomes: Array, tree: tuple, scratch: tuple
) -> None:
    policy, q_values, weight, reach = sums
    offer_starts, builds, stacks, (return_choices, return_outcomes), by_position, by_offer = tree
    before, choice, action = builds.before, builds.choice, builds.action
    sent_by, stack_returns = stacks.sent_by, stacks.returns
    chance, move_values, return_values, replies, stops = scratch
    for position in positions:
        moves = by_position.members[by_position.starts[position] : by_position.starts[position + 1]]
        for move in moves:
            reach[choice[move]] = chance[before[move]] if before[move] >= 0 else 1.0
            chance[move] = reach[choice[move]] * policy[choice[move], action[move]] + 1e-300
            move_values[move] = 0.0

        for offer in range(offer_starts[position], offer_starts[position + 1]):
            offered = by_offer.members[by_offer.starts[offer] : by_offer.starts[offer + 1]]
            total = 0.0
            replies[:] = 0.0
            for stack in offered:
                total += chance[sent_by[stack]]
                for flips, back in enumerate(stack_returns[stack]):
                    if flips == 0 or back != stack_returns[stack, flips - 1]:
                        for own in range(len(stops)):
                            stops[own] = outcomes[return_outcomes[back, own]]
                        return_values[back] = _add_flips(return_choices[back], stops, 1.0, sums)
                    replies[flips] -= chance[sent_by[stack]] * return_values[back]
            _softmax(replies, temperature * total)
            for stack in offered:
                for flips, back in enumerate(stack_returns[stack]):
                    move_values[sent_by[stack]] += replies[flips] * return_values[back]
                    if flips == 0 or back != stack_returns[stack, flips - 1]:
                        likely = max(replies[flips], _UNLIKELY_REPLY)
                        for each in return_choices[back]:
                            reach[each] = chance[sent_by[stack]] * likely

        for move in moves[::-1]:
            q_values[choice[move], action[move]] += move_values[move]
            weight[choice[move]] += policy[choice[move], action[move]]
            if before[move] >= 0:
                move_values[before[move]] += policy[choice[move], action[move]] * move_values[move]


@kernel
def _add_receiving(
    positions: Array, temperature: float, sums: tuple, endings: Array, tree: tuple, scratch: tuple
) -> None:
    policy = sums[0]
    offer_starts, plan_starts, offer_choices, plan_endings = tree
    plan_values, offer_values, stop_chances, stops = scratch
    for position in positions:
        first, last = offer_starts[position], offer_starts[position + 1]
        for offer in range(first, last):
            going = 1.0
            for flips, choice in enumerate(offer_choices[offer]):
                stop_chances[flips] = going * (1 - policy[choice, FLIP])
                going *= policy[choice, FLIP]
            stop_chances[-1] = going
            for plan in range(plan_starts[offer], plan_starts[offer + 1]):
                plan_values[plan] = 0.0
                for flips, ending in enumerate(plan_endings[plan]):
                    plan_values[plan] += stop_chances[flips] * endings[ending]
            plans = plan_values[plan_starts[offer] : plan_starts[offer + 1]]
            offer_values[offer] = _softmax(plans, temperature)
        _softmax(offer_values[first:last], _OFFER_TEMPERATURE)
        for offer in range(first, last):
            stops[:] = 0.0
            for plan in range(plan_starts[offer], plan_starts[offer + 1]):
                for flips, ending in enumerate(plan_endings[plan]):
                    stops[flips] -= plan_values[plan] * endings[ending]
            _add_flips(offer_choices[offer], stops, offer_values[offer] + _UNUSED_OFFER, sums)


@inlined
def _add_flips(choices: Array, stops: Array, share: float, sums: tuple) -> float:
    """A run of flip-or-pass choices, given the value of each place to stop. Returns its value."""
    policy, q_values, weight, _ = sums
    onward = stops[-1]
    for flips in range(len(choices) - 1, -1, -1):
        choice = choices[flips]
        if choice != NO_CHOICE:
            q_values[choice, FLIP] += share * (onward - stops[flips])
            weight[choice] += share
            onward = stops[flips] + policy[choice, FLIP] * (onward - stops[flips])
    return onward


@inlined
def _softmax(values: Array, temperature: float) -> float:
    """Turn values into softmax chances, in place. Returns the largest value."""
    best, total = -math.inf, 0.0
    for value in values:
        best = max(best, value)
    for i in range(len(values)):
        values[i] = math.exp((values[i] - best) / temperature)
        total += values[i]
    for i in range(len(values)):
        values[i] /= total
    return best
