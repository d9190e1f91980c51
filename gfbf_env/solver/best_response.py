"""The best response to a bot whose play depends on nothing but the round in hand."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.cards import FLIP
from gfbf_env.rules import Rules
from gfbf_env.solver.asking import Asker
from gfbf_env.solver.expansion import NEXT_ROUND, NO_CHOICE
from gfbf_env.solver.limits import why_not_solvable
from gfbf_env.solver.tree import RoundTree, best_of_each, outcome_values, round_tree
from gfbf_env.support.arrays import Array

RESPONDER, BOT = 0, 1


class Opponent(NamedTuple):
    """A policy, as the chances that it sets against each thing that a responder can do."""

    sends: csr_array  # [(flips + 1) * offers, outcomes]: its stacks, for each number of flips
    receives: csr_array  # [plans, endings]: how the responder's stacks come back


class Reply(NamedTuple):
    """The responder's moves in one round."""

    plan: Array  # by position, as owner
    own_flips: Array  # by ending: how many cards to flip from its own stack, past a forced one
    flips: Array  # by offer: how many Goods to flip before passing


@dataclass(frozen=True)
class BestResponse:
    tree: RoundTree
    opponent: Opponent
    values: Array  # the responder's, [rounds left, RESPONDER or BOT owns, position]

    @property
    def value(self) -> float:
        """The responder's expected return, over all deals and both first owners."""
        return _over_deals(self.tree, self.values[-1])

    def reply(self, rounds_left: int) -> Reply:
        tree = self.tree
        endings, plans, offers = _options(tree, self.opponent, self.values[rounds_left - 1])
        return Reply(best_of_each(plans, tree.plan_position), endings.argmax(0), offers.argmax(0))

    def next_chances(self, rounds_left: int) -> csr_array:
        """[owner * position, outcomes]: how the round ends, from the view of its owner."""
        tree, reply = self.tree, self.reply(rounds_left)
        endings, offers = np.arange(len(reply.own_flips)), np.arange(len(reply.flips))
        chosen = tree.ending_outcomes[endings, reply.own_flips]
        owning = self.opponent.receives[reply.plan].tocoo()
        receiving = self.opponent.sends[reply.flips * len(offers) + offers].tocoo()
        rows = [owning.row, len(tree.positions) + tree.offer_position[receiving.row]]
        columns = [chosen[owning.col], receiving.col]
        return csr_array(
            (np.append(owning.data, receiving.data), (np.append(*rows), np.append(*columns))),
            shape=(2 * len(tree.positions), tree.outcome_count),
        )

    def losses(self, perfect: Array) -> tuple[Array, Array]:
        """How often each position comes up, and what the bot gives away there: [owner, position].

        `perfect` is the owner's value under best play, [rounds left, position]. The losses add
        up to `value`.
        """
        tree, count = self.tree, len(self.tree.positions)
        here, visits, losses = np.zeros((3, 2, count))
        here[:, tree.deals] = tree.deal_chances / 2
        for rounds_left in range(len(self.values) - 1, 0, -1):
            chances, later = self.next_chances(rounds_left), perfect[rounds_left - 1]
            owners_gain = (chances @ outcome_values(1, later, -later)).reshape(2, count)
            visits += here
            losses += here * (owners_gain - perfect[rounds_left]) * [[1], [-1]]
            by_owner = (here[:, None] * np.eye(2)[..., None]).reshape(2, -1)
            reached = (by_owner @ chances)[:, NEXT_ROUND:].reshape(2, count, 2)
            here = reached[RESPONDER].T + reached[BOT].T[::-1]
        return visits, losses


def exact_exploitability(bot: LoadedBot, rules: Rules) -> BestResponse:
    """The best response of a player who knows the deal, the round and all that has happened.

    Its value is the bot's exploitability if the rules show the deal, and else an upper bound.
    """
    reason = why_no_best_response(bot, rules)
    if reason:
        raise ValueError(f"there is no exact best response: {reason}")
    tree = round_tree(rules)
    policy = Asker(bot).probabilities(tree.observations, tree.masks)
    return best_response(tree, policy, rules.max_rounds)


def why_no_best_response(bot: LoadedBot, rules: Rules) -> str | None:
    if bot.has_memory:
        return f"it takes a bot that gives probabilities, and {bot.name!r} has memory or search"
    if bot.observation != "table":
        return f"it takes a 'table' bot, and {bot.name!r} has observation={bot.observation!r}"
    return why_not_solvable(rules)


def best_response(tree: RoundTree, policy: Array, rounds: int) -> BestResponse:
    """`policy` is [choices, 7]."""
    opponent = _opponent(tree, policy)
    values = np.zeros((rounds + 1, 2, len(tree.positions)))
    for rounds_left in range(1, rounds + 1):
        values[rounds_left] = _round_earlier(tree, opponent, values[rounds_left - 1])
    return BestResponse(tree, opponent, values)


def value_against_schedule(tree: RoundTree, policies: Iterable[Array]) -> float:
    """The best response's value against a policy for each round, from the last to the first."""
    values = np.zeros((2, len(tree.positions)))
    for policy in policies:
        values = _round_earlier(tree, _opponent(tree, policy), values)
    return _over_deals(tree, values)


def _over_deals(tree: RoundTree, values: Array) -> float:
    return float(values[:, tree.deals].mean(axis=0) @ tree.deal_chances)


def _round_earlier(tree: RoundTree, opponent: Opponent, later: Array) -> Array:
    _, plans, offers = _options(tree, opponent, later)
    owning = np.maximum.reduceat(plans, tree.position_plans)
    return np.stack([owning, np.bincount(tree.offer_position, offers.max(axis=0))])


def _options(tree: RoundTree, opponent: Opponent, later: Array) -> tuple[Array, Array, Array]:
    """The value of all that the responder can do: [flips, endings], [plans], [flips, offers].

    An offer's value is weighted by its chance, and is one for all the stacks that it may hide.
    """
    endings = outcome_values(1, later[RESPONDER], later[BOT]).take(tree.ending_outcomes.T)
    offers = opponent.sends @ outcome_values(-1, later[BOT], later[RESPONDER])
    return endings, opponent.receives @ endings.max(axis=0), offers.reshape(len(endings), -1)


def _opponent(tree: RoundTree, policy: Array) -> Opponent:
    flip = np.append(policy[:, FLIP], 1.0)  # the last is for NO_CHOICE
    receives = _sparse(
        _stop_chances(flip, tree.offer_choices)[tree.plan_offer],
        tree.plan_endings,
        len(tree.ending_outcomes),
    )
    takes_back = _sparse(
        _stop_chances(flip, tree.returns.choices), tree.returns.outcomes, tree.outcome_count
    )
    chance = _stack_chances(tree, policy)
    sent = np.flatnonzero(chance)
    stops, offers = tree.stacks.returns.shape[1], len(tree.offer_position)
    rows = np.arange(stops) * offers + tree.stack_offer[sent, None]
    returns = csr_array(
        (chance[sent].repeat(stops), (rows.ravel(), tree.stacks.returns[sent].ravel())),
        shape=(stops * offers, len(tree.returns.choices)),
    )
    return Opponent(returns @ takes_back, receives)


def _stack_chances(tree: RoundTree, policy: Array) -> Array:
    builds = tree.builds
    chance = np.ones(len(builds.choice))
    chosen = np.flatnonzero(builds.choice != NO_CHOICE)
    chance[chosen] = policy[builds.choice[chosen], builds.action[chosen]]
    for depth in range(1, builds.depth.max() + 1):
        moves = np.flatnonzero(builds.depth == depth)
        chance[moves] *= chance[builds.before[moves]]
    return chance[tree.stacks.sent_by]


def _stop_chances(flip: Array, choices: Array) -> Array:
    """[n, flips] choices -> [n, flips + 1]: the chance of stopping after each number of flips."""
    stops = np.empty((len(choices), choices.shape[1] + 1))
    going = np.ones(len(choices))
    for flips, choice in enumerate(choices.T):
        again = flip[choice]
        stops[:, flips] = going * (1 - again)
        going *= again
    stops[:, -1] = going
    return stops


def _sparse(weights: Array, columns: Array, width: int) -> csr_array:
    used = weights != 0
    starts = np.append(0, np.einsum("ij->i", used, dtype=np.int64).cumsum())
    return csr_array((weights[used], columns[used], starts), shape=(len(weights), width))
