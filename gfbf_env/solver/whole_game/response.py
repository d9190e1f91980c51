"""The best response of each seat to a bot in all the others."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from gfbf_env.bots.mixtures import members_of
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.bots.traced import TracedPolicy
from gfbf_env.cards import ACTIONS
from gfbf_env.rules import Rules
from gfbf_env.solver.asking import ROWS_AT_ONCE, Asker
from gfbf_env.solver.whole_game.tree import MAX_NODES, GameTree, game_tree, sequences_of
from gfbf_env.support.arrays import Array


class Response(NamedTuple):
    tree: GameTree
    value: float  # the responder's return, averaged over the seats
    action_values: Array  # [sets, 7], weighted by the chance of getting there; -inf if illegal


def why_no_whole_game(bot: LoadedBot, rules: Rules) -> str | None:
    for member, _ in members_of(bot):
        if member.needs_views and not isinstance(member.policy, TracedPolicy):
            return f"bot {member.name!r} gives no probabilities"
    if game_tree(rules) is None:
        return f"the whole game has over {MAX_NODES:,} nodes"
    return None


def whole_game_response(bot: LoadedBot, rules: Rules) -> Response:
    """For a bot and rules that `why_no_whole_game` accepts."""
    tree = game_tree(rules)
    assert tree
    # A seat keeps its member for the game, so a mixture's plan is the mean of its members' plans.
    plan = np.zeros(1 + tree.sets.mask.size)
    for member, chance in members_of(bot):
        plan += chance * realisation_plan(tree, _policy(member, tree))
    chances, payoffs, sequences = tree.endings
    reach, values = plan[sequences], np.zeros(len(plan))
    for seat in range(rules.num_players):
        others = np.delete(reach, seat, axis=1).prod(axis=1)
        values += np.bincount(sequences[:, seat], chances * others * payoffs[:, seat], len(plan))
    action_values = values[1:].reshape(-1, ACTIONS)
    action_values[tree.sets.mask == 0] = -np.inf
    for rows in reversed(tree.depths):
        np.add.at(values, tree.sets.parent[rows], action_values[rows].max(axis=1))
    return Response(tree, float(values[0] / rules.num_players), action_values)


def realisation_plan(tree: GameTree, policy: Array) -> Array:
    """For each sequence, the chance that its player makes all of its moves."""
    plan = np.ones(1 + policy.size)
    for rows in tree.depths:
        plan[sequences_of(rows)] = (plan[tree.sets.parent[rows], None] * policy[rows]).ravel()
    return plan


def _policy(bot: LoadedBot, tree: GameTree) -> Array:
    """[sets, 7]."""
    asker, (observations, masks, parents, _) = Asker(bot), tree.sets
    if bot.needs_views:
        traces, parts = tree.traces(), np.split(masks, range(0, len(masks), ROWS_AT_ONCE))
        return np.concatenate(
            [asker.after_traces(list(islice(traces, len(x))), x, tree.rules) for x in parts]
        )
    # The last row stays zero. It is the state before a player's first turn.
    policy, states = np.empty(masks.shape), np.zeros((len(masks) + 1, bot.state_size), "f4")
    for depth in tree.depths if bot.state_size else [slice(0, len(masks))]:
        for start in range(depth.start, depth.stop, ROWS_AT_ONCE):
            rows = slice(start, min(start + ROWS_AT_ONCE, depth.stop))
            before = states[(parents[rows] - 1) // ACTIONS]
            policy[rows], states[rows] = asker.step(observations[rows], masks[rows], before)
    return policy
