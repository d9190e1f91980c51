"""Best play by both sides, by backward induction over the rounds."""

from typing import NamedTuple

import numpy as np

from gfbf_env.cards import ACTIONS, FLIP, PASS
from gfbf_env.solver.expansion import NO_CHOICE
from gfbf_env.solver.matrix_games import solve_games
from gfbf_env.solver.tree import RoundTree, best_of_each, outcome_values
from gfbf_env.support.arrays import Array
from gfbf_env.support.progress import Progress


class RoundPlay(NamedTuple):
    """An equilibrium of one round, from every position."""

    values: Array  # [positions], for the owner
    plans: Array  # [plans]: the owner's chance of each
    flips: Array  # [offers, flips + 1]: the recipient's chance of stopping after so many Goods
    own_flips: Array  # [endings]: how far the owner flips on


def play_round(tree: RoundTree, later: Array) -> RoundPlay:
    """Solve a round, given the value of each position to its owner one round later."""
    endings = outcome_values(1, later, -later).take(tree.ending_outcomes.T)
    offers = solve_games(endings.max(axis=0).take(tree.plan_endings), tree.offer_plans)
    # The size is public, so the owner loses nothing by always choosing the best one.
    best = best_of_each(offers.values, tree.offer_position)
    chosen = np.zeros(len(offers.values))
    chosen[best] = 1
    plans = offers.rows * chosen[tree.plan_offer]
    return RoundPlay(offers.values[best], plans, offers.columns, endings.argmax(axis=0))


def perfect_values(tree: RoundTree, rounds: int, progress: Progress | None = None) -> Array:
    """The owner's value, [rounds left, position]."""
    values = np.zeros((rounds + 1, len(tree.positions)))
    for rounds_left in range(1, rounds + 1):
        values[rounds_left] = play_round(tree, values[rounds_left - 1]).values
        if progress:
            progress(rounds_left, rounds)
    return values


def policy_of(tree: RoundTree, play: RoundPlay) -> Array:
    """[choices, 7]. A choice that the player's own moves never lead to gets zeros."""
    weights = np.zeros((len(tree.masks) + 1, ACTIONS))  # the last row is for NO_CHOICE
    plans = np.flatnonzero(play.plans)
    stacks = tree.plan_stack[plans]
    moves, chances = tree.stacks.sent_by[stacks], play.plans[plans]
    while len(moves):
        np.add.at(weights, (tree.builds.choice[moves], tree.builds.action[moves]), chances)
        moves = tree.builds.before[moves]
        moves, chances = moves[moves >= 0], chances[moves >= 0]
    _add_flips(weights, tree.offer_choices, play.flips)
    returns = np.unique(tree.stacks.returns[stacks])
    stops = np.eye(play.flips.shape[1])[play.own_flips[tree.return_ending[returns]]]
    _add_flips(weights, tree.returns.choices[returns], stops)
    totals = np.einsum("ij->i", weights)
    used = np.flatnonzero(totals)
    weights[used] /= totals[used, None]
    return weights[:NO_CHOICE]


def _add_flips(weights: Array, choices: Array, stops: Array) -> None:
    going_on = stops[:, :0:-1].cumsum(axis=1)[:, ::-1]
    np.add.at(weights[:, PASS], choices, stops[:, :-1])
    np.add.at(weights[:, FLIP], choices, going_on)
