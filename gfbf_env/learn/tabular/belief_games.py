"""Sampled games in which a table and a responder that tracks its belief both learn.

The responder keeps an alpha vector, its return under each deck, at the points of a coarse grid of
beliefs. In each round the bot learns under every deck that the responder thinks possible, by
multiplicative weights on those returns.
"""

import math
from typing import NamedTuple

from gfbf_env.compiling.jit import compiled, inlined, kernel
from gfbf_env.engine.generator import uniform
from gfbf_env.solver.two_player.backups import (
    Backup,
    Model,
    chance_of,
    copy_into,
    draw_index,
    view_after,
)
from gfbf_env.solver.two_player.grid import (
    MISSING,
    add_point,
    find_corners,
    find_point,
    set_tails,
)
from gfbf_env.solver.two_player.plans import STOPS, Plans
from gfbf_env.solver.two_player.trees import (
    CODES,
    count_branches,
    evaluate_tree,
    mark_best_reply,
    turn_code,
    turn_of,
)
from gfbf_env.solver.two_player.views import NO_SEAT, OWNER, PAYOFFS
from gfbf_env.support.arrays import Array

_DISCOUNT, _LONGEST_GAME = 0.998, 200
_FIRST_STEP, _LEAST_STEP = 0.3, 0.001  # of a view, which falls with the root of its visits
_FIRST_VISITS, _LEAST_RATE = 0.3, 0.01  # for the running means of events' values
# Each side explores in this share of the rounds. The rest of the game then counts for less.
_EXPLORATION, _WEIGHT_AFTER_EXPLORING, _LEAST_WEIGHT = 0.15, 0.1, 1e-4
_LEAST_NOISE, _MOST_NOISE = 0.1, 2.0
_LEAST_BELIEF = 1e-3  # in a deck, for the bot to learn under it
_LEAST_CHANCE = 1e-5  # of any move, so that it can come back
_NEGLIGIBLE = 1e-4  # a branch that is less likely does not sway the responder's choice
_TREMBLE = 1e-9  # gives a belief after a move that the bot never makes


class BotTable(NamedTuple):
    """The bot's policy. Views are numbered as the responder's are."""

    policy: Array  # an owner's chance of each plan; a recipient's of each stop, for each size
    event_values: Array  # what an owner expects of each event, and so how far they flip on
    visits: Array  # [views]: the weight of the rounds that it has learned from
    first_entry: Array  # [views]
    first_event: Array  # [views]
    plans: Plans
    columns: Array  # [settings, keys]: each branch's place in an owner's row of chances


class Responder(NamedTuple):
    alphas: Array  # [points, decks]
    informed: Array  # [views, decks]: the values if it is told the deal, at which alphas start
    level: int  # of its grid
    openings: Array  # the seats at which a game starts
    opening_chances: Array
    priors: Array  # [views, decks]: its belief at an opening


class Round(NamedTuple):
    """Scratch arrays."""

    backup: Backup
    alphas: Array  # [branches, decks]: the responder's, after each
    is_valued: Array  # [branches]
    beliefs: Array  # [2, decks]: the game's, and one after a branch
    costs: Array  # [plans or stops]: to the bot
    stops: Array  # [sizes]: the responder's
    event_totals: Array  # [2, events]: weighted values, and weights
    generator: Array


@kernel
def write_chances(model: Model, bot: BotTable) -> None:
    for view in range(len(bot.visits)):
        _write_row(model, bot, view)


@kernel
def play_games(
    model: Model, bot: BotTable, responder: Responder, now: Round, rounds: int, pace: float
) -> None:
    """So many rounds in all. `pace` scales the bot's steps, and at 0 only the responder learns."""
    views, belief, later, generator = model.views, now.beliefs[0], now.beliefs[1], now.generator
    while rounds:
        seat = responder.openings[draw_index(responder.opening_chances, generator)]
        view, deck, weight = views.of_seat[seat], views.deck[seat], 1.0
        copy_into(responder.priors[view], belief)
        for _ in range(min(rounds, _LONGEST_GAME)):
            rounds -= 1
            _value_branches(model, responder, now, view)
            _reply(model, responder, now, view)
            _move_alphas(model, responder, now, view)
            if uniform(generator, 0) < _EXPLORATION:
                weight *= _WEIGHT_AFTER_EXPLORING
                _add_noise(model, now, view)
                _reply(model, responder, now, view)
            explores = uniform(generator, 0) < _EXPLORATION
            branch = _draw_branch(model, now, view, deck, explores)
            _believe_after(model, now, view, branch)
            for other in range(len(belief)):
                if pace and belief[other] > _LEAST_BELIEF:
                    _learn(model, bot, now, view, other, weight * belief[other], pace)
            weight *= _WEIGHT_AFTER_EXPLORING if explores else 1.0
            copy_into(later, belief)
            view = view_after(model, view, branch)
            if view < 0 or weight < _LEAST_WEIGHT:
                break


@inlined
def _chance(model: Model, now: Round, view: int, branch: int) -> float:
    total = 0.0
    for deck in range(now.beliefs.shape[1]):
        total += now.beliefs[0, deck] * chance_of(model, view, deck, branch)
    return total


@compiled
def _value_branches(model: Model, responder: Responder, now: Round, view: int) -> None:
    values = now.backup.nodes[:, 0]
    for branch in range(count_branches(model.trees, model.views.tree[view])):
        chance = _chance(model, now, view, branch)
        values[branch], now.is_valued[branch] = 0, False
        if chance > _NEGLIGIBLE:
            _find_alpha(model, responder, now, view, branch)
            for deck in range(now.beliefs.shape[1]):
                values[branch] += chance * now.beliefs[1, deck] * now.alphas[branch, deck]


@compiled
def _add_noise(model: Model, now: Round, view: int) -> None:
    """From a little, for a reply that is nearly the best, to enough for a random one."""
    noise = _LEAST_NOISE * (_MOST_NOISE / _LEAST_NOISE) ** uniform(now.generator, 0)
    for branch in range(count_branches(model.trees, model.views.tree[view])):
        draw = 2 * uniform(now.generator, 0) - 1
        now.backup.nodes[branch, 0] += noise * draw * _chance(model, now, view, branch)


@compiled
def _reply(model: Model, responder: Responder, now: Round, view: int) -> None:
    """Mark the best reply to the branches' values, and find an alpha for all that it can meet."""
    tree, marks = model.views.tree[view], now.backup.marks
    evaluate_tree(model.trees, tree, now.backup.nodes)
    mark_best_reply(model.trees, tree, now.backup.nodes[:, 0], marks)
    for branch in range(count_branches(model.trees, tree)):
        if marks[branch] and not now.is_valued[branch]:
            _find_alpha(model, responder, now, view, branch)


@inlined
def _believe_after(model: Model, now: Round, view: int, branch: int) -> None:
    after, later, total = view_after(model, view, branch), now.beliefs[1], 0.0
    for deck in range(len(later)):
        possible = model.views.seats[view, deck] != NO_SEAT
        possible &= after < 0 or model.views.seats[after, deck] != NO_SEAT
        chance = chance_of(model, view, deck, branch) + _TREMBLE
        later[deck] = possible * (now.beliefs[0, deck] + _TREMBLE) * chance
        total += later[deck]
    for deck in range(len(later)):
        later[deck] /= total


@inlined
def _find_alpha(model: Model, responder: Responder, now: Round, view: int, branch: int) -> None:
    after, alpha, cell = view_after(model, view, branch), now.alphas[branch], now.backup.cell
    now.is_valued[branch] = True
    _believe_after(model, now, view, branch)
    for deck in range(len(alpha)):
        alpha[deck] = PAYOFFS[~after] if after < 0 else 0
    if after < 0:
        return
    set_tails(cell, now.beliefs[1])
    find_corners(cell, responder.level, model.grid.finest)
    for corner in range(len(alpha)):
        if cell.weights[corner] > 0:
            point = find_point(model.grid, model.views, after, cell.corners[corner])[0]
            known = responder.informed[after] if point == MISSING else responder.alphas[point]
            for deck in range(len(alpha)):
                alpha[deck] += _DISCOUNT * cell.weights[corner] * known[deck]


@compiled
def _move_alphas(model: Model, responder: Responder, now: Round, view: int) -> None:
    """Each corner of the belief's cell moves toward the marked reply's vector, by its weight."""
    cell, grid, found = now.backup.cell, model.grid, now.beliefs[1]
    for deck in range(len(found)):
        found[deck] = 0
        for branch in range(count_branches(model.trees, model.views.tree[view])):
            if now.backup.marks[branch]:
                found[deck] += chance_of(model, view, deck, branch) * now.alphas[branch, deck]
    set_tails(cell, now.beliefs[0])
    find_corners(cell, responder.level, grid.finest)
    for corner in range(len(found)):
        if cell.weights[corner] > 1e-6:
            point, slot, key = find_point(grid, model.views, view, cell.corners[corner])
            if point == MISSING:
                if grid.used[0] == len(grid.views):
                    continue
                point = add_point(grid, model.views, view, now.beliefs[0], slot, key)
                copy_into(responder.informed[view], responder.alphas[point])
            alpha = responder.alphas[point]
            for deck in range(len(found)):
                alpha[deck] += cell.weights[corner] * (found[deck] - alpha[deck])


@compiled
def _draw_branch(model: Model, now: Round, view: int, deck: int, explores: bool) -> int:
    drawn, total = 0, 0.0
    for branch in range(count_branches(model.trees, model.views.tree[view])):
        chance = now.backup.marks[branch] * chance_of(model, view, deck, branch)
        if chance > 0:
            weight = math.sqrt(math.sqrt(chance)) if explores else chance
            total += weight
            drawn = branch if uniform(now.generator, 0) * total < weight else drawn
    return drawn


@compiled
def _learn(
    model: Model, bot: BotTable, now: Round, view: int, deck: int, weight: float, pace: float
) -> None:
    """The bot's step, in the view that it has under this deck."""
    seat = model.views.seats[view, deck] ^ 1
    own = model.views.of_seat[seat]
    bot.visits[own] += weight
    step = pace * weight * max(_LEAST_STEP, _FIRST_STEP / math.sqrt(1 + bot.visits[own]))
    policy = bot.policy[bot.first_entry[own] :]
    if seat % 2 == OWNER:
        rate = weight * max(1 / (_FIRST_VISITS + bot.visits[own]), _LEAST_RATE)
        _read_stops(model, now, view)
        _cost_plans(model, bot, now, own, deck, rate)
        _reweigh(policy[: bot.plans.counts[model.views.tree[own], 0]], now.costs, step)
    else:
        size = _cost_stops(model, now, view, deck)
        _reweigh(policy[STOPS * (size - 1) : STOPS * size], now.costs, step)
    _write_row(model, bot, own)


@inlined
def _cost_stops(model: Model, now: Round, view: int, deck: int) -> int:
    """Against the responder's stack, whose size this returns."""
    tree, size = model.views.tree[view], 0
    for branch in range(count_branches(model.trees, tree)):
        if now.backup.marks[branch]:
            size, flips, passed = turn_of(model.trees, tree, branch)
            for stop in range(flips, flips + 1 if passed else STOPS):
                now.costs[stop] = now.alphas[branch, deck]
    return size


@inlined
def _read_stops(model: Model, now: Round, view: int) -> None:
    tree = model.views.tree[view]
    for size in range(len(now.stops)):
        now.stops[size] = STOPS
    for branch in range(count_branches(model.trees, tree)):
        size, flips, passed = turn_of(model.trees, tree, branch)
        if passed and now.backup.marks[branch]:
            now.stops[size] = flips


@inlined
def _cost_plans(model: Model, bot: BotTable, now: Round, own: int, deck: int, rate: float) -> None:
    """Against the responder's stops. The events that they allow move toward their values."""
    layout, trees, totals = model.views.tree[own], model.trees, now.event_totals
    values, columns = bot.event_values[bot.first_event[own] :], bot.columns[trees.setting[layout]]
    events = bot.plans.counts[layout, 2]
    for event in range(events):
        totals[0, event] = totals[1, event] = 0
    for plan in range(bot.plans.counts[layout, 0]):
        size, most = bot.plans.sizes[layout, plan], trees.plan_flips[layout, plan]
        flips, chance = min(now.stops[size], most), bot.policy[bot.first_entry[own] + plan]
        choices = bot.plans.events[layout, bot.plans.endings[layout, plan, flips]]
        first, best = turn_code(size, flips, flips < most) * CODES, best_event(choices, values)
        for event in choices:
            cost = now.alphas[columns[first + trees.event_codes[layout, event]], deck]
            totals[0, event] -= chance * cost
            totals[1, event] += chance
            now.costs[plan] = cost if event == best else now.costs[plan]
    for event in range(events):
        if totals[1, event]:
            values[event] += rate * (totals[0, event] / totals[1, event] - values[event])


@inlined
def best_event(events: Array, values: Array) -> int:
    best = events[0]
    for event in events:
        best = event if values[event] > values[best] else best
    return best


@compiled
def _reweigh(chances: Array, costs: Array, step: float) -> None:
    total = 0.0
    for index in range(len(chances)):
        chances[index] = max(chances[index] * math.exp(-step * costs[index]), _LEAST_CHANCE)
        total += chances[index]
    for index in range(len(chances)):
        chances[index] /= total


@compiled
def _write_row(model: Model, bot: BotTable, view: int) -> None:
    """The view's row of chances, from its policy."""
    rows, trees, policy = model.chances.own_rows, model.trees, bot.policy[bot.first_entry[view] :]
    row, layout = model.chances.entries[rows[view] : rows[view + 1]], model.views.tree[view]
    if model.views.seat[view] % 2 != OWNER:
        for size in range(1, len(row) // turn_code(1, 0, 0)):
            going_on = 0.0
            for stop in range(STOPS - 1, -1, -1):
                chance = policy[STOPS * (size - 1) + stop]
                going_on += chance
                row[turn_code(size, stop, 1)], row[turn_code(size, stop, 0)] = chance, going_on
        return
    values, columns = bot.event_values[bot.first_event[view] :], bot.columns[trees.setting[layout]]
    for column in range(len(row)):
        row[column] = 0
    for plan in range(bot.plans.counts[layout, 0]):
        size, most = bot.plans.sizes[layout, plan], trees.plan_flips[layout, plan]
        for flips in range(most + 1):
            event = best_event(
                bot.plans.events[layout, bot.plans.endings[layout, plan, flips]], values
            )
            key = turn_code(size, flips, flips < most) * CODES + trees.event_codes[layout, event]
            row[columns[key]] += policy[plan]
