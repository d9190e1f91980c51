"""Solving one group's round a little further, by predictive regret matching.

tests/learn/tabular/numpy_update.py does the same with matrices. Read it first.
"""

import math
from typing import NamedTuple

import numpy as np

from gfbf_env.compiling.jit import compiled, kernel
from gfbf_env.learn.tabular.round_values import (
    back_up_values,
    choose_events,
    pass_on_visits,
    value_actions,
    value_events,
    weigh_views,
)
from gfbf_env.learn.tabular.table import Table
from gfbf_env.learn.tabular.workspace import (
    Context,
    Group,
    Settings,
    locate,
    make_workspace,
    views_of,
)
from gfbf_env.solver.two_player.graph import Graph
from gfbf_env.solver.two_player.policy_table import BOT, Views
from gfbf_env.support.arrays import Array

_MEMORY = 3  # the average weights an update by about the square of its number
_LEAST_CHANCE = 1e-12  # keeps averages from decaying to denormal numbers, which are slow


class _Mix(NamedTuple):
    """Shares of a softmax of the action values and of uniform play. The rest is the average."""

    softmax: float
    temperature: float
    uniform: float


_NEARLY_GREEDY = 1e-5  # a temperature
_AVERAGE = _Mix(softmax=0.0, temperature=1.0, uniform=0.0)
_EXPLORING = _Mix(softmax=0.2, temperature=0.05, uniform=0.0)  # a responder whose visits count


def improve(graph: Graph, views: Views, table: Table, groups: Array, settings: Settings) -> None:
    """Update these groups in order."""
    _update_all(Context(graph, views, table, make_workspace(graph, views, table), settings), groups)


@kernel
def _update_all(context: Context, groups: Array) -> None:
    graph, views, table, _, settings = context
    for number in groups:
        group = locate(graph, views, number)
        rate = max(_MEMORY / (table.updates[number] + 2 * _MEMORY), settings.least_rate)
        table.updates[number] += 1
        weigh_views(context, group)
        value_events(context, group, rate)
        choose_events(context, group)
        _raise_to_peaks(context, group)
        _iterate(context, group, rate)

        _play(context, group, group.bots_views, _AVERAGE)
        value_actions(context, group, group.responders_views)
        for responder in settings.responders:
            share = settings.best_response_shares[responder]
            mix = _Mix(softmax=share, temperature=_NEARLY_GREEDY, uniform=0.0)
            _play(context, group, views_of(group, responder), mix)
        back_up_values(context, group)

        trembling = _Mix(softmax=0.0, temperature=1.0, uniform=settings.tremble)
        _play(context, group, group.bots_views, trembling)
        for responder in settings.responders:
            _play(context, group, views_of(group, responder), _EXPLORING)
        pass_on_visits(context, group)


@compiled
def _raise_to_peaks(context: Context, group: Group) -> None:
    """Responders leave a view once the bot plays it well. It then learns as slowly as they are
    rare, so that the few who stay do not undo what the many taught it."""
    _, _, table, work, settings = context
    work.view_paces[:] = 1
    for view in group.bots_views:
        own = view - group.first_view
        now = work.view_weights[own]
        peak = table.peaks[view] = max(now, settings.peak_decay * table.peaks[view])
        work.view_weights[own], work.view_paces[own] = peak, now / peak


@compiled
def _iterate(context: Context, group: Group, rate: float) -> None:
    """The bot and its responders take turns, starting from the policies that their regrets give."""
    _, views, _, work, settings = context
    work.action_values[: views.first_entry[group.responders_views.stop] - group.first_entry] = 0
    for iteration in range(settings.iterations + 1):
        decay = settings.regret_decay if iteration else 1.0
        step = rate / settings.iterations if iteration else 0.0
        if settings.learns[BOT]:
            if iteration:
                value_actions(context, group, group.bots_views)
            _match_regrets(context, group, group.bots_views, decay, step)
        elif not iteration:
            _play(context, group, group.bots_views, _AVERAGE)
        if iteration:
            value_actions(context, group, group.responders_views)
        for responder in settings.responders:
            if settings.learns[responder + 1]:
                _match_regrets(context, group, views_of(group, responder), decay, step)
            elif not iteration:
                _play(context, group, views_of(group, responder), _AVERAGE)


@compiled
def _match_regrets(context: Context, group: Group, own: range, decay: float, step: float) -> None:
    """Predictive regret matching+ in these views, and a step of the average toward its policy."""
    _, views, table, work, _ = context
    for view in own:
        count, pace = np.uint64(views.choices[view]), work.view_paces[view - group.first_view]
        kept, moved = np.float32(1 - (1 - decay) * pace), np.float32(step * pace)
        begin, end = views.first_entry[view], views.first_entry[view + 1]
        for entry in range(begin, end, views.choices[view]):
            at = entry - group.first_entry
            policy, values = work.policy[at:], work.action_values[at:]
            regrets, average = table.regrets[entry:], table.policy[entry:]
            value, total, zero = np.float32(0), np.float32(0), np.float32(0)
            for choice in range(count):
                value += policy[choice] * values[choice]
            for choice in range(count):
                regret = values[choice] - value
                regrets[choice] = max(kept * regrets[choice] + regret, zero)
                policy[choice] = max(regrets[choice] + regret, zero)
                total += policy[choice]
            if total < 1e-20:
                for choice in range(count):
                    policy[choice] = average[choice]
                continue
            scale, least = np.float32(1) / total, np.float32(_LEAST_CHANCE)
            for choice in range(count):
                policy[choice] *= scale
                average[choice] += moved * (policy[choice] + least - average[choice])


@compiled
def _play(context: Context, group: Group, own: range, mix: _Mix) -> None:
    """Set the workspace's policy in these views."""
    _, views, table, work, _ = context
    for view in own:
        count = views.choices[view]
        for entry in range(views.first_entry[view], views.first_entry[view + 1], count):
            at = entry - group.first_entry
            policy, values = work.policy[at:], work.action_values[at:]
            soft = mix.softmax * (work.reach[at] > 0)
            best, total = -math.inf, 1e-30
            if soft:
                scale = 1 / (mix.temperature * work.reach[at])
                for choice in range(count):
                    best = max(best, values[choice])
                for choice in range(count):
                    exponent = (values[choice] - best) * scale
                    policy[choice] = math.exp(exponent) if exponent > -20 else 0
                    total += policy[choice]
            for choice in range(count):
                average = (1 - soft - mix.uniform) * table.policy[entry + choice]
                policy[choice] = average + soft / total * policy[choice] + mix.uniform / count
