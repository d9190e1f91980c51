"""Solving one group's round a little further, by predictive regret matching."""

import math

import numpy as np

from gfbf_env.compiling.jit import compiled, kernel
from gfbf_env.learn.tabular.round_values import (
    add_gains,
    back_up,
    choose_events,
    expect_events,
    weigh_views,
)
from gfbf_env.learn.tabular.table import BOT, Table, Views
from gfbf_env.learn.tabular.workspace import Settings, Work, make_work
from gfbf_env.solver.two_player.graph import Graph
from gfbf_env.support.arrays import Array

_MEMORY = 3  # the average weights a visit by about the square of its number
# Visits are counted as if a responder took this share of its moves from a softmax of its gains.
_EXPLORATION, _TEMPERATURE = 0.2, 0.05
_NEARLY_GREEDY = 1e-5
_LEAST_CHANCE = 1e-12  # keeps averages from decaying to denormal numbers, which are slow


def improve(graph: Graph, views: Views, table: Table, groups: Array, settings: Settings) -> None:
    """Visit these groups in order."""
    _visit_all(graph, views, table, make_work(graph, views, table), groups, settings)


@kernel
def _visit_all(
    graph: Graph, views: Views, table: Table, work: Work, groups: Array, settings: Settings
) -> None:
    players = len(views.at)
    for group in groups:
        first = views.of_group[players * group : players * group + players + 1]  # by player
        work.place[0], work.place[1] = graph.group_starts[group], graph.group_starts[group + 1]
        work.place[2], work.place[3] = first[BOT], views.first_entry[first[BOT]]
        rate = max(_MEMORY / (table.updates[group] + 2 * _MEMORY), settings.least_rate)
        table.updates[group] += 1
        weigh_views(views, table, work, settings, first[players])
        expect_events(graph, views, table, work, settings, rate, first)
        choose_events(graph, views, table, work, settings)
        _raise_to_peaks(table, work, settings, first)
        _iterate(graph, views, table, work, settings, rate, first)

        _reply(views, table, work, first[BOT], first[BOT + 1], 0.0, 0.0, 0.0)
        add_gains(graph, views, table, work, settings, False, first[BOT + 1], first[players])
        for responder in settings.responders:
            own, after = first[responder + 1], first[responder + 2]
            _reply(views, table, work, own, after, settings.greed[responder], _NEARLY_GREEDY, 0.0)
        back_up(graph, views, table, work, settings, False)

        _reply(views, table, work, first[BOT], first[BOT + 1], 0.0, 0.0, settings.slip)
        for responder in settings.responders:
            own, after = first[responder + 1], first[responder + 2]
            _reply(views, table, work, own, after, _EXPLORATION, _TEMPERATURE, 0.0)
        back_up(graph, views, table, work, settings, True)


@compiled
def _raise_to_peaks(table: Table, work: Work, settings: Settings, first: Array) -> None:
    """Responders leave a view once the bot plays it well. It then learns as slowly as they are
    rare, so that the few who stay do not undo what the many taught it."""
    for view in range(first[BOT + 1] - first[BOT]):
        now, peak = work.view_weights[view], table.peaks[first[BOT] + view :]
        peak[0] = max(now, settings.peak_decay * peak[0])
        work.view_weights[view], work.view_steps[view] = peak[0], now / peak[0]
    work.view_steps[first[BOT + 1] - first[BOT] :] = 1


@compiled
def _iterate(
    graph: Graph,
    views: Views,
    table: Table,
    work: Work,
    settings: Settings,
    rate: float,
    first: Array,
) -> None:
    """The bot and its responders take turns, starting from the policies that their regrets give."""
    work.gains[: views.first_entry[first[-1]] - work.place[3]] = 0
    for iteration in range(settings.iterations + 1):
        decay = settings.regret_decay if iteration else 1.0
        step = rate / settings.iterations if iteration else 0.0
        if settings.learns[BOT]:
            if iteration:
                add_gains(graph, views, table, work, settings, True, first[BOT], first[BOT + 1])
            _match_regrets(views, table, work, first[BOT], first[BOT + 1], decay, step)
        elif not iteration:
            _reply(views, table, work, first[BOT], first[BOT + 1], 0.0, 0.0, 0.0)
        if iteration:
            add_gains(graph, views, table, work, settings, False, first[BOT + 1], first[-1])
        for responder in settings.responders:
            own, after = first[responder + 1], first[responder + 2]
            if settings.learns[responder + 1]:
                _match_regrets(views, table, work, own, after, decay, step)
            elif not iteration:
                _reply(views, table, work, own, after, 0.0, 0.0, 0.0)


@compiled
def _match_regrets(
    views: Views, table: Table, work: Work, first: int, after: int, decay: float, step: float
) -> None:
    """Predictive regret matching+, and a step of the average toward the policy that it gives."""
    base = work.place[3]
    for view in range(first, after):
        count, pace = np.uint64(views.choices[view]), work.view_steps[view - work.place[2]]
        kept, moved = np.float32(1 - (1 - decay) * pace), np.float32(step * pace)
        begin, end = views.first_entry[view], views.first_entry[view + 1]
        for entry in range(begin, end, views.choices[view]):
            current, gains = work.current[entry - base :], work.gains[entry - base :]
            regrets, average = table.regrets[entry:], table.policy[entry:]
            value, total, zero = np.float32(0), np.float32(0), np.float32(0)
            for choice in range(count):
                value += current[choice] * gains[choice]
            for choice in range(count):
                regret = gains[choice] - value
                regrets[choice] = max(kept * regrets[choice] + regret, zero)
                current[choice] = max(regrets[choice] + regret, zero)
                total += current[choice]
            if total < 1e-20:
                for choice in range(count):
                    current[choice] = average[choice]
                continue
            scale = np.float32(1) / total
            for choice in range(count):
                current[choice] *= scale
                average[choice] += moved * (
                    current[choice] + np.float32(_LEAST_CHANCE) - average[choice]
                )


@compiled
def _reply(
    views: Views,
    table: Table,
    work: Work,
    first: int,
    after: int,
    share: float,
    temperature: float,
    slip: float,
) -> None:
    """Set `current` to the average, with shares of a softmax of the gains and of a uniform slip."""
    base = work.place[3]
    for view in range(first, after):
        count = views.choices[view]
        for entry in range(views.first_entry[view], views.first_entry[view + 1], count):
            current, gains = work.current[entry - base :], work.gains[entry - base :]
            soft = share * (work.reach[entry - base] > 0)
            best, total = -math.inf, 1e-30
            if soft:
                scale = 1 / (temperature * work.reach[entry - base])
                for choice in range(count):
                    best = max(best, gains[choice])
                for choice in range(count):
                    exponent = (gains[choice] - best) * scale
                    current[choice] = math.exp(exponent) if exponent > -20 else 0
                    total += current[choice]
            for choice in range(count):
                own = (1 - soft - slip) * table.policy[entry + choice]
                current[choice] = own + soft / total * current[choice] + slip / count
