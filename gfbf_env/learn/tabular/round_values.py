"""The values of one group's round, given the values of the rounds that follow.

The bot forgets earlier rounds, so what it should believe of the deal depends on who led it here.
It therefore weights each start by how often its responders reach it.
"""

import numpy as np

from gfbf_env.compiling.jit import compiled, inlined
from gfbf_env.learn.tabular.workspace import Context, Group, views_of
from gfbf_env.solver.expansion import LOST, NEXT_ROUND, WON
from gfbf_env.solver.two_player.plans import STOPS
from gfbf_env.solver.two_player.policy_table import BOT, Views
from gfbf_env.solver.two_player.views import OWNER, RECIPIENT

_DISCOUNT = 0.997  # for each round
_LEAST_VISITS = 1e-12


@inlined
def _seats(views: Views, responder: int, role: int, start: int) -> tuple[int, int]:
    """The views of the owner and of the recipient, when the responder has this role."""
    player = responder + 1
    return views.at[player * (1 - role), OWNER, start], views.at[player * role, RECIPIENT, start]


@inlined
def _weight(context: Context, responder: int, role: int, start: int, view: int) -> float:
    """What a matchup counts for in one of its two views."""
    _, views, table, _, settings = context
    visits = max(table.visits[responder, 2 * start + role], _LEAST_VISITS)
    return visits * settings.shares[responder] if view == views.at[BOT, 1 - role, start] else visits


@compiled
def weigh_views(context: Context, group: Group) -> None:
    _, views, _, work, settings = context
    work.view_weights[:] = 0
    for responder in settings.responders:
        for role in range(2):
            for start in group.starts:
                for view in _seats(views, responder, role, start):
                    weight = _weight(context, responder, role, start, view)
                    work.view_weights[view - group.first_view] += weight


@compiled
def value_events(context: Context, group: Group, rate: float) -> None:
    """Each event's value in each matchup, and in each owner's view. The bot's is a running mean."""
    graph, views, table, work, settings = context
    bots_rate, bots = rate * settings.learns[BOT], group.bots_views
    for event in range(views.first_event[bots.start], views.first_event[bots.stop]):
        table.event_values[event] *= 1 - bots_rate
    for responder in settings.responders:
        own = views_of(group, responder)
        table.event_values[views.first_event[own.start] : views.first_event[own.stop]] = 0
        for role in range(2):
            for start in group.starts:
                owner, _ = _seats(views, responder, role, start)
                weight = _weight(context, responder, role, start, owner)
                total = work.view_weights[owner - group.first_view]
                weight *= (1 if role == OWNER else bots_rate) / total
                first = graph.first_outcome[start]
                for event in range(graph.first_outcome[start + 1] - first):
                    outcome = graph.outcomes[first + event]
                    value = 1.0 * (outcome == WON) - (outcome == LOST)
                    if outcome >= NEXT_ROUND:
                        later = table.values[responder, (outcome - NEXT_ROUND) ^ role]
                        value = _DISCOUNT * (1 - 2 * role) * (later + settings.bonuses[responder])
                    work.event_values[responder, role, start - group.first_start, event] = value
                    table.event_values[views.first_event[owner] + event] += weight * value


@compiled
def choose_events(context: Context, group: Group) -> None:
    """At each ending, the owner flips on to the event that they expect most of."""
    graph, views, table, work, settings = context
    for responder in settings.responders:
        for role in range(2):
            for start in group.starts:
                owner, _ = _seats(views, responder, role, start)
                expected = table.event_values[views.first_event[owner] :]
                layout, matchup = graph.layout[start], (responder, role, start - group.first_start)
                _, endings, _ = graph.plans.counts[layout]
                for ending in range(endings):
                    best = graph.plans.events[layout, ending, 0]
                    for stop in range(1, STOPS):
                        event = graph.plans.events[layout, ending, stop]
                        best = event if expected[event] > expected[best] else best
                    work.ending_events[matchup][ending] = best
                    work.ending_values[matchup][ending] = work.event_values[matchup][best]


@compiled
def value_actions(context: Context, group: Group, own: range) -> None:
    """The counterfactual values in the bot's views or the responders', against the other side.

    Unsigned indices spare Numba's check for negative ones.
    """
    graph, views, _, work, settings = context
    for_bot, base = own.start == group.bots_views.start, group.first_entry
    entries = slice(views.first_entry[own.start] - base, views.first_entry[own.stop] - base)
    work.action_values[entries] = work.reach[entries] = 0
    for responder in settings.responders:
        if not (for_bot or settings.learns[responder + 1]):
            continue
        for role in range(2):
            for start in group.starts:
                owner, recipient = _seats(views, responder, role, start)
                view = owner if (role == OWNER) != for_bot else recipient
                total = work.view_weights[view - group.first_view]
                weight = np.float32(_weight(context, responder, role, start, view) / total)
                if weight < 1e-6:
                    continue
                layout = graph.layout[start]
                sizes, endings = graph.plans.sizes[layout], graph.plans.endings[layout]
                values = work.ending_values[responder, role, start - group.first_start]
                sends, stops = views.first_entry[owner] - base, views.first_entry[recipient] - base
                plans = views.choices[owner]
                if view == owner:
                    work.reach[sends] += weight
                    for plan in range(np.uint64(plans)):
                        at = np.uint64(stops + STOPS * (sizes[plan] - 1))
                        value = np.float32(0)
                        for stop in range(np.uint64(STOPS)):
                            value += work.policy[at + stop] * values[endings[plan, stop]]
                        work.action_values[np.uint64(sends) + plan] += weight * value
                    continue
                for plan in range(np.uint64(plans)):
                    chance = weight * work.policy[np.uint64(sends) + plan]
                    if chance > 1e-12:
                        at = np.uint64(stops + STOPS * (sizes[plan] - 1))
                        work.reach[at] += chance
                        for stop in range(np.uint64(STOPS)):
                            work.action_values[at + stop] -= chance * values[endings[plan, stop]]


@compiled
def back_up_values(context: Context, group: Group) -> None:
    """Each start's value to each responder, under the workspace's policy."""
    _, _, table, work, settings = context
    for responder in settings.responders:
        for role in range(2):
            for start in group.starts:
                events, value = _play_round(context, group, responder, role, start), 0.0
                values = work.event_values[responder, role, start - group.first_start]
                for event in range(events):
                    value += work.event_chances[event] * values[event]
                table.values[responder, 2 * start + role] = (1 - 2 * role) * value


@compiled
def pass_on_visits(context: Context, group: Group) -> None:
    """Bring up to date what each start adds to the visits of those that follow it."""
    graph, _, table, work, settings = context
    for responder in settings.responders:
        for role in range(2):
            for start in group.starts:
                events = _play_round(context, group, responder, role, start)
                visits = _DISCOUNT * max(table.visits[responder, 2 * start + role], 0)
                first = graph.first_outcome[start]
                outcomes, flows = graph.outcomes[first:], table.flows[responder, role, first:]
                for event in range(events):
                    if outcomes[event] >= NEXT_ROUND:
                        before = np.float64(flows[event])
                        flows[event] = visits * work.event_chances[event]
                        onward = (outcomes[event] - NEXT_ROUND) ^ role
                        table.visits[responder, onward] += flows[event] - before


@inlined
def _play_round(context: Context, group: Group, responder: int, role: int, start: int) -> int:
    """Set the workspace's `event_chances` by its policy. Returns the number of events."""
    graph, views, _, work, _ = context
    owner, recipient = _seats(views, responder, role, start)
    sends = views.first_entry[owner] - group.first_entry
    stops = views.first_entry[recipient] - group.first_entry
    layout = graph.layout[start]
    chosen = work.ending_events[responder, role, start - group.first_start]
    chances = work.event_chances[: graph.first_outcome[start + 1] - graph.first_outcome[start]]
    chances[:] = 0
    for plan in range(views.choices[owner]):
        at, sent = stops + STOPS * (graph.plans.sizes[layout, plan] - 1), work.policy[sends + plan]
        if sent > 1e-9:
            for stop in range(STOPS):
                ending = graph.plans.endings[layout, plan, stop]
                chances[chosen[ending]] += sent * work.policy[at + stop]
    return len(chances)
