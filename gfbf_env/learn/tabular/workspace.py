"""What an update of one group works with: its settings, its place in the table, and scratch."""

from typing import NamedTuple

import numpy as np

from gfbf_env.compiling.jit import inlined
from gfbf_env.learn.tabular.table import Table
from gfbf_env.solver.two_player.graph import Graph
from gfbf_env.solver.two_player.policy_table import BOT, Views
from gfbf_env.support.arrays import Array


class Settings(NamedTuple):
    responders: Array  # those who take part. Responder r is player r + 1
    shares: Array  # [responders]: each one's weight for the bot
    best_response_shares: Array  # [responders]: in its values. The rest is its average policy's
    bonuses: Array  # [responders]: what each is paid when the game goes on to another round
    learns: Array  # [players]
    iterations: int  # of regret matching, in each update
    regret_decay: float
    tremble: float  # the bot's share of random moves, when visits are counted
    least_rate: float  # at which an average policy moves
    peak_decay: float


class Group(NamedTuple):
    """Where a group lies in the table. A workspace counts from its first start, view and entry."""

    first_start: int
    first_view: int
    first_entry: int
    starts: range
    bots_views: range
    responders_views: range
    view_bounds: Array  # [players + 1]: where each player's views begin


class Workspace(NamedTuple):
    """A matchup is a responder in a role at a start: the first three axes, where there are four."""

    view_weights: Array  # [views]: the visits to each
    view_paces: Array  # [views]: the share of a full step by which each learns
    event_values: Array  # [matchups, events], to the owner
    ending_events: Array  # [matchups, endings]: the event that the owner flips on to
    ending_values: Array  # [matchups, endings]: that event's value
    policy: Array  # [entries]: the present iterate
    action_values: Array  # [entries]: counterfactual values
    reach: Array  # [entries]: the chance that a decision comes up, at its first entry
    event_chances: Array  # [events]


class Context(NamedTuple):
    graph: Graph
    views: Views
    table: Table
    work: Workspace
    settings: Settings


@inlined
def locate(graph: Graph, views: Views, number: int) -> Group:
    players = len(views.at)
    bounds = views.of_group[players * number :]
    return Group(
        first_start=graph.group_starts[number],
        first_view=bounds[BOT],
        first_entry=views.first_entry[bounds[BOT]],
        starts=range(graph.group_starts[number], graph.group_starts[number + 1]),
        bots_views=range(bounds[BOT], bounds[BOT + 1]),
        responders_views=range(bounds[BOT + 1], bounds[players]),
        view_bounds=bounds,
    )


@inlined
def views_of(group: Group, responder: int) -> range:
    return range(group.view_bounds[responder + 1], group.view_bounds[responder + 2])


def make_workspace(graph: Graph, views: Views, table: Table) -> Workspace:
    """Room for the largest group."""
    by_group = views.of_group[:: len(views.at)]
    most_views, entries = np.diff(by_group).max(), np.diff(views.first_entry[by_group]).max()
    _, endings, events = graph.plans.counts.max(axis=0)
    matchups = (len(table.values), 2, np.diff(graph.group_starts).max())
    return Workspace(
        view_weights=np.zeros(most_views),
        view_paces=np.ones(most_views),
        event_values=np.zeros((*matchups, events), np.float32),
        ending_events=np.zeros((*matchups, endings), np.uint32),
        ending_values=np.zeros((*matchups, endings), np.float32),
        policy=np.zeros(entries, np.float32),
        action_values=np.zeros(entries, np.float32),
        reach=np.zeros(entries, np.float32),
        event_chances=np.zeros(events),
    )
