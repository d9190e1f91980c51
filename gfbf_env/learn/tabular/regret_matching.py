"""Solving one group's round a little further, given the values of the rounds that follow.

The bot forgets earlier rounds, so what it should believe of the deal depends on who led it here.
It therefore weights each start by how often its responders reach it.
"""

import math
from typing import NamedTuple

import numpy as np

from gfbf_env.engine.jit import compiled, inlined, kernel
from gfbf_env.engine.state import Array
from gfbf_env.learn.tabular.graph import Graph
from gfbf_env.learn.tabular.plans import STOPS
from gfbf_env.learn.tabular.table import BOT, OWNER, RECIPIENT, Table, Views
from gfbf_env.solver.expansion import LOST, NEXT_ROUND, WON

_DISCOUNT = 0.997  # for each round
_MEMORY = 3  # the average weights a visit by about the square of its number
# Visits are counted as if a responder took this share of its moves from a softmax of its gains.
_EXPLORATION, _TEMPERATURE = 0.2, 0.05
_NEARLY_GREEDY = 1e-5
_LEAST_VISITS = 1e-12
_LEAST_CHANCE = 1e-12  # keeps averages from decaying to denormal numbers, which are slow


class Settings(NamedTuple):
    responders: Array  # those who take part, each one less than its number as a player
    shares: Array  # [responders]: each one's weight for the bot
    greed: Array  # [responders]: how far its values are those of its best reply, not its average
    bonuses: Array  # [responders]: what each is paid when the game goes on to another round
    learns: Array  # [players]
    iterations: int  # of regret matching, in each visit
    regret_decay: float
    slip: float  # the bot's share of random moves, when visits are counted
    least_rate: float  # at which a policy's average moves
    peak_decay: float


class _Work(NamedTuple):
    """One group's numbers. Starts, views and entries count from its first."""

    place: Array  # [4]: its first start, the next group's, its first view, its first entry
    view_weights: Array
    view_steps: Array
    event_values: Array  # [responders, role, starts, events], for the owner
    ending_events: Array  # [responders, role, starts, endings]: what the owner makes of each
    ending_values: Array
    current: Array  # a policy
    gains: Array  # each entry's counterfactual value
    reach: Array  # at the first entry of each choice
    chances: Array  # [events]


def improve(graph: Graph, views: Views, table: Table, groups: Array, settings: Settings) -> None:
    """Visit these groups in order."""
    by_group = views.of_group[:: len(views.at)]
    _, endings, events = graph.plans.counts.max(axis=0)
    duels = (len(table.values), 2, np.diff(graph.group_starts).max())
    current, gains, reach = np.zeros((3, np.diff(views.first_entry[by_group]).max()), np.float32)
    work = _Work(
        np.zeros(4, np.int64),
        np.zeros(np.diff(by_group).max()),
        np.ones(np.diff(by_group).max()),
        np.zeros((*duels, events), np.float32),
        np.zeros((*duels, endings), np.uint32),
        np.zeros((*duels, endings), np.float32),
        current,
        gains,
        reach,
        np.zeros(events),
    )
    _visit_all(graph, views, table, work, groups, settings)


@kernel
def _visit_all(
    graph: Graph, views: Views, table: Table, work: _Work, groups: Array, settings: Settings
) -> None:
    players = len(views.at)
    for group in groups:
        first = views.of_group[players * group : players * group + players + 1]  # by player
        work.place[0], work.place[1] = graph.group_starts[group], graph.group_starts[group + 1]
        work.place[2], work.place[3] = first[BOT], views.first_entry[first[BOT]]
        rate = max(_MEMORY / (table.updates[group] + 2 * _MEMORY), settings.least_rate)
        table.updates[group] += 1
        _weigh_views(views, table, work, settings, first[players])
        _expect_events(graph, views, table, work, settings, rate, first)
        _choose_events(graph, views, table, work, settings)
        _raise_to_peaks(table, work, settings, first)
        _iterate(graph, views, table, work, settings, rate, first)

        _reply(views, table, work, first[BOT], first[BOT + 1], 0.0, 0.0, 0.0)
        _add_gains(graph, views, table, work, settings, False, first[BOT + 1], first[players])
        for responder in settings.responders:
            own, after = first[responder + 1], first[responder + 2]
            _reply(views, table, work, own, after, settings.greed[responder], _NEARLY_GREEDY, 0.0)
        _back_up(graph, views, table, work, settings, False)

        _reply(views, table, work, first[BOT], first[BOT + 1], 0.0, 0.0, settings.slip)
        for responder in settings.responders:
            own, after = first[responder + 1], first[responder + 2]
            _reply(views, table, work, own, after, _EXPLORATION, _TEMPERATURE, 0.0)
        _back_up(graph, views, table, work, settings, True)


@compiled
def _raise_to_peaks(table: Table, work: _Work, settings: Settings, first: Array) -> None:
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
    work: _Work,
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
                _add_gains(graph, views, table, work, settings, True, first[BOT], first[BOT + 1])
            _match_regrets(views, table, work, first[BOT], first[BOT + 1], decay, step)
        elif not iteration:
            _reply(views, table, work, first[BOT], first[BOT + 1], 0.0, 0.0, 0.0)
        if iteration:
            _add_gains(graph, views, table, work, settings, False, first[BOT + 1], first[-1])
        for responder in settings.responders:
            own, after = first[responder + 1], first[responder + 2]
            if settings.learns[responder + 1]:
                _match_regrets(views, table, work, own, after, decay, step)
            elif not iteration:
                _reply(views, table, work, own, after, 0.0, 0.0, 0.0)


@inlined
def _seats(views: Views, responder: int, role: int, start: int) -> tuple[int, int]:
    """The views of the owner and of the recipient, when the responder has this role."""
    player = responder + 1
    return views.at[player * (1 - role), OWNER, start], views.at[player * role, RECIPIENT, start]


@inlined
def _weight(table: Table, settings: Settings, duel: tuple[int, int, int], for_bot: bool) -> float:
    responder, role, start = duel
    visits = max(table.visits[responder, 2 * start + role], _LEAST_VISITS)
    return visits * settings.shares[responder] if for_bot else visits


@compiled
def _weigh_views(views: Views, table: Table, work: _Work, settings: Settings, last: int) -> None:
    work.view_weights[: last - work.place[2]] = 0
    for responder in settings.responders:
        for role in range(2):
            for start in range(work.place[0], work.place[1]):
                duel = responder, role, start
                own, bots = views.at[responder + 1, role, start], views.at[BOT, 1 - role, start]
                work.view_weights[own - work.place[2]] += _weight(table, settings, duel, False)
                work.view_weights[bots - work.place[2]] += _weight(table, settings, duel, True)


@compiled
def _expect_events(
    graph: Graph,
    views: Views,
    table: Table,
    work: _Work,
    settings: Settings,
    rate: float,
    first_view: Array,
) -> None:
    """Each event's value at each start, and in each owner's view. A responder has no average."""
    bots_rate, bots = rate * settings.learns[BOT], first_view[BOT]
    for event in range(views.first_event[bots], views.first_event[first_view[BOT + 1]]):
        table.event_values[event] *= 1 - bots_rate
    for responder in settings.responders:
        own, after = first_view[responder + 1], first_view[responder + 2]
        table.event_values[views.first_event[own] : views.first_event[after]] = 0
    for responder in settings.responders:
        for role in range(2):
            for start in range(work.place[0], work.place[1]):
                view, _ = _seats(views, responder, role, start)
                weight = _weight(table, settings, (responder, role, start), role != OWNER)
                weight *= (1 if role == OWNER else bots_rate) / work.view_weights[view - bots]
                first = graph.first_outcome[start]
                for event in range(graph.first_outcome[start + 1] - first):
                    outcome = graph.outcomes[first + event]
                    value = 1.0 * (outcome == WON) - (outcome == LOST)
                    if outcome >= NEXT_ROUND:
                        later = table.values[responder, (outcome - NEXT_ROUND) ^ role]
                        value = _DISCOUNT * (1 - 2 * role) * (later + settings.bonuses[responder])
                    work.event_values[responder, role, start - work.place[0], event] = value
                    table.event_values[views.first_event[view] + event] += weight * value


@compiled
def _choose_events(
    graph: Graph, views: Views, table: Table, work: _Work, settings: Settings
) -> None:
    """At each ending, the owner flips on to the event that they expect most of."""
    for responder in settings.responders:
        for role in range(2):
            for start in range(work.place[0], work.place[1]):
                view, _ = _seats(views, responder, role, start)
                expected = table.event_values[views.first_event[view] :]
                layout, duel = graph.layout[start], (responder, role, start - work.place[0])
                for ending in range(graph.plans.counts[layout, 1]):
                    best = graph.plans.events[layout, ending, 0]
                    for stop in range(1, STOPS):
                        event = graph.plans.events[layout, ending, stop]
                        best = event if expected[event] > expected[best] else best
                    work.ending_events[duel][ending] = best
                    work.ending_values[duel][ending] = work.event_values[duel][best]


@compiled
def _add_gains(
    graph: Graph,
    views: Views,
    table: Table,
    work: _Work,
    settings: Settings,
    for_bot: bool,
    first: int,
    after: int,
) -> None:
    """The counterfactual values of the bot's entries or the responders', against `current`."""
    base = work.place[3]
    work.gains[views.first_entry[first] - base : views.first_entry[after] - base] = 0
    work.reach[views.first_entry[first] - base : views.first_entry[after] - base] = 0
    for responder in settings.responders:
        if not (for_bot or settings.learns[responder + 1]):
            continue
        for role in range(2):
            for start in range(work.place[0], work.place[1]):
                owner, recipient = _seats(views, responder, role, start)
                as_owner = (role == OWNER) != for_bot
                weight = np.float32(
                    _weight(table, settings, (responder, role, start), for_bot)
                    / work.view_weights[(owner if as_owner else recipient) - work.place[2]]
                )
                if weight < 1e-6:
                    continue
                layout = graph.layout[start]
                sizes, endings = graph.plans.sizes[layout], graph.plans.endings[layout]
                values = work.ending_values[responder, role, start - work.place[0]]
                sends, stops = views.first_entry[owner] - base, views.first_entry[recipient] - base
                plans = views.choices[owner]
                if as_owner:
                    work.reach[sends] += weight
                    for plan in range(np.uint64(plans)):
                        at = np.uint64(stops + STOPS * (sizes[plan] - 1))
                        total = np.float32(0)
                        for stop in range(np.uint64(STOPS)):
                            total += work.current[at + stop] * values[endings[plan, stop]]
                        work.gains[np.uint64(sends) + plan] += weight * total
                    continue
                for plan in range(np.uint64(plans)):
                    chance = weight * work.current[np.uint64(sends) + plan]
                    if chance > 1e-12:
                        at = np.uint64(stops + STOPS * (sizes[plan] - 1))
                        work.reach[at] += chance
                        for stop in range(np.uint64(STOPS)):
                            work.gains[at + stop] -= chance * values[endings[plan, stop]]


@compiled
def _match_regrets(
    views: Views, table: Table, work: _Work, first: int, after: int, decay: float, step: float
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
    work: _Work,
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


@compiled
def _back_up(
    graph: Graph, views: Views, table: Table, work: _Work, settings: Settings, flow: bool
) -> None:
    """Play `current` from each start, for its value or else for the visits that it leads to."""
    base = work.place[3]
    for responder in settings.responders:
        for role in range(2):
            for start in range(work.place[0], work.place[1]):
                owner, recipient = _seats(views, responder, role, start)
                layout, duel = graph.layout[start], (responder, role, start - work.place[0])
                sends, stops = views.first_entry[owner] - base, views.first_entry[recipient] - base
                first, chosen = graph.first_outcome[start], work.ending_events[duel]
                events = graph.first_outcome[start + 1] - first
                work.chances[:events] = 0
                for plan in range(views.choices[owner]):
                    at = stops + STOPS * (graph.plans.sizes[layout, plan] - 1)
                    sent = work.current[sends + plan]
                    if sent > 1e-9:
                        for stop in range(STOPS):
                            ending = graph.plans.endings[layout, plan, stop]
                            work.chances[chosen[ending]] += sent * work.current[at + stop]
                if not flow:
                    value = 0.0
                    for event in range(events):
                        value += work.chances[event] * work.event_values[duel][event]
                    table.values[responder, 2 * start + role] = (1 - 2 * role) * value
                    continue
                visits = _DISCOUNT * max(table.visits[responder, 2 * start + role], 0)
                for event in range(events):
                    outcome = graph.outcomes[first + event]
                    if outcome >= NEXT_ROUND:
                        flows, onward = table.flows[responder, role], (outcome - NEXT_ROUND) ^ role
                        before = np.float64(flows[first + event])
                        flows[first + event] = visits * work.chances[event]
                        table.visits[responder, onward] += flows[first + event] - before
