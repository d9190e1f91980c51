"""The values of one group's round, given the values of the rounds that follow.

The bot forgets earlier rounds, so what it should believe of the deal depends on who led it here.
It therefore weights each start by how often its responders reach it.
"""

import numpy as np

from gfbf_env.compiling.jit import compiled, inlined
from gfbf_env.learn.tabular.table import BOT, OWNER, RECIPIENT, Table, Views
from gfbf_env.learn.tabular.workspace import Settings, Work
from gfbf_env.solver.expansion import LOST, NEXT_ROUND, WON
from gfbf_env.solver.two_player.graph import Graph
from gfbf_env.solver.two_player.plans import STOPS
from gfbf_env.support.arrays import Array

_DISCOUNT = 0.997  # for each round
_LEAST_VISITS = 1e-12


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
def weigh_views(views: Views, table: Table, work: Work, settings: Settings, last: int) -> None:
    work.view_weights[: last - work.place[2]] = 0
    for responder in settings.responders:
        for role in range(2):
            for start in range(work.place[0], work.place[1]):
                duel = responder, role, start
                own, bots = views.at[responder + 1, role, start], views.at[BOT, 1 - role, start]
                work.view_weights[own - work.place[2]] += _weight(table, settings, duel, False)
                work.view_weights[bots - work.place[2]] += _weight(table, settings, duel, True)


@compiled
def expect_events(
    graph: Graph,
    views: Views,
    table: Table,
    work: Work,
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
def choose_events(graph: Graph, views: Views, table: Table, work: Work, settings: Settings) -> None:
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
def add_gains(
    graph: Graph,
    views: Views,
    table: Table,
    work: Work,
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
def back_up(
    graph: Graph, views: Views, table: Table, work: Work, settings: Settings, flow: bool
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
