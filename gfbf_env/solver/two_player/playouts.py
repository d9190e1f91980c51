"""Playing the responder against the tabulated bot, with the luck taken out.

Its return is the upper bound, less each round's shortfall: the value that was expected of a belief,
less that of the best reply there. The luck of the cards and of the bot's moves is in neither.
"""

from typing import NamedTuple

import numpy as np

from gfbf_env.compiling.jit import compiled, kernel
from gfbf_env.rules import Rules
from gfbf_env.solver.equilibrium import perfect_values
from gfbf_env.solver.positions import keys_of, read_positions
from gfbf_env.solver.tree import round_tree
from gfbf_env.solver.two_player.backups import (
    Backup,
    Model,
    best_reply,
    chance_of,
    draw_branch,
    make_backup,
    update_belief,
    view_after,
)
from gfbf_env.solver.two_player.grid import interpolate, set_tails
from gfbf_env.solver.two_player.trees import count_branches
from gfbf_env.solver.two_player.views import DROPPED, OWNER, PAYOFFS, opening_beliefs
from gfbf_env.support.arrays import Array


class Yardstick(NamedTuple):
    """Best play by both sides with the deck open, against which the bot's losses are counted."""

    position: Array  # [starts]
    values: Array  # [rounds left, positions]: the owner's


class Playouts(NamedTuple):
    seat: Array  # [games]: where each starts. Rare deals get more than their share
    weight: Array  # [games], adding up to 1
    shortfall: Array  # [games]
    gain: Array  # [games]: the responder's return, with the luck taken out by the yardstick
    visits: Array  # [seats]: the responder's, in a game
    losses: Array  # [seats]: how far the rounds from there move the yardstick toward the responder


def make_yardstick(starts: Array, rules: Rules) -> Yardstick:
    tree = round_tree(rules, every_stack=False)
    position = keys_of(tree.positions).searchsorted(keys_of(read_positions(starts)))
    return Yardstick(position, perfect_values(tree, rules.max_rounds))


def upper_bound(model: Model, values: Array) -> float:
    """Over all deals, given the points' values in the first round."""
    joint, backup = opening_beliefs(model.views), make_backup(model, np.float64)
    views = np.flatnonzero(joint.any(axis=1)).tolist()
    return sum(_opening_value(model, view, joint[view], values, backup) for view in views)


def play_out(
    model: Model, values: Array, yardstick: Yardstick, games: int, generator: Array
) -> Playouts:
    openings = model.views.openings
    seats = np.flatnonzero(openings)
    counts = np.ceil(games * np.maximum(openings[seats], 0.1 / len(seats))).astype(int)
    weights = (openings[seats] / counts).repeat(counts)
    by_game, by_seat = np.zeros((2, len(weights))), np.zeros((2, len(openings)))
    played = Playouts(seats.repeat(counts), weights, *by_game, *by_seat)
    joint, backup = opening_beliefs(model.views), make_backup(model, np.float64)
    _play(model, values, yardstick, joint, backup, joint[0].copy(), generator, played)
    return played


@kernel
def _opening_value(model: Model, view: int, joint: Array, values: Array, backup: Backup) -> float:
    return _value_at(model, view, joint, values, backup)


@compiled
def _value_at(model: Model, view: int, belief: Array, values: Array, backup: Backup) -> float:
    set_tails(backup.cell, belief)
    value = 0.0
    for index in range(interpolate(model.grid, model.views, view, backup.cell, backup.onward, 0)):
        value += backup.onward.weights[index] * values[backup.onward.points[index]]
    return value


@kernel
def _play(
    model: Model,
    values: Array,
    yardstick: Yardstick,
    joint: Array,
    backup: Backup,
    belief: Array,
    generator: Array,
    played: Playouts,
) -> None:
    views = model.views
    for game, opening in enumerate(played.seat):
        view, deck = views.of_seat[opening], views.deck[opening]
        for other in range(len(belief)):
            belief[other] = joint[view, other] / joint[view].sum()
        expected = _value_at(model, view, belief, values[-1], backup)
        played.gain[game] = _fair_value(model, yardstick, view, deck, len(values) - 1)
        for left in range(len(values) - 1, 0, -1):
            value = best_reply(model, view, belief, values[left - 1], backup)
            # What was dropped counts as a win in the values, and here as a loss.
            dropped = backup.nodes[0, 0] * (view_after(model, view, 0) == ~DROPPED)
            played.shortfall[game] += expected - value + 2 * dropped

            seat, loss = views.seats[view, deck], -_fair_value(model, yardstick, view, deck, left)
            for branch in range(count_branches(model.trees, views.tree[view])):
                chance = backup.marks[branch] * chance_of(model, view, deck, branch)
                if chance > 0:
                    after = view_after(model, view, branch)
                    loss += chance * _fair_value(model, yardstick, after, deck, left - 1)
            played.gain[game] += loss
            played.losses[seat] += played.weight[game] * loss
            played.visits[seat] += played.weight[game]

            branch = draw_branch(model, view, deck, backup.marks, generator)
            expected = backup.nodes[branch, 0] / update_belief(model, view, branch, belief)
            view = view_after(model, view, branch)
            if view < 0:
                break


@compiled
def _fair_value(model: Model, yardstick: Yardstick, view: int, deck: int, left: int) -> float:
    if view < 0:
        return PAYOFFS[~view]
    start, role = divmod(model.views.seats[view, deck], 2)
    return yardstick.values[left, yardstick.position[start]] * (1 if role == OWNER else -1)
