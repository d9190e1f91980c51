"""The policies and regrets of the bot and its responders."""

from typing import NamedTuple

import numpy as np

from gfbf_env.solver.two_player.graph import Graph
from gfbf_env.solver.two_player.policy_table import BOT, Views, entries_of
from gfbf_env.support.arrays import Array


class Table(NamedTuple):
    """All that regret matching changes. A seat is 2 * start + role. Checkpoints use these names."""

    policy: Array  # [entries]: the average over the updates
    regrets: Array  # [entries]
    event_values: Array  # [events of all views]: what an owner expects, and so how far they flip on
    values: Array  # [responders, seats]: the responder's
    visits: Array  # [responders, seats]: how many rounds of a game start there
    flows: Array  # [responders, role, outcomes]: what each event adds to the next start's visits
    updates: Array  # [groups]
    peaks: Array  # [views]: the largest recent weight of each of the bot's


def make_table(graph: Graph, views: Views) -> Table:
    responders = len(views.at) - 1
    table = Table(
        policy=np.empty(views.first_entry[-1], np.float32),
        regrets=np.zeros(views.first_entry[-1], np.float32),
        event_values=np.zeros(views.first_event[-1], np.float32),
        values=np.zeros((responders, 2 * len(graph.layout)), np.float32),
        visits=np.empty((responders, 2 * len(graph.layout))),
        flows=np.zeros((responders, 2, len(graph.outcomes)), np.float32),
        updates=np.zeros(len(graph.group_starts) - 1, np.int64),
        peaks=np.zeros(len(views.choices)),
    )
    for player in range(len(views.at)):
        reset_player(graph, views, table, player)
    return table


def reset_player(graph: Graph, views: Views, table: Table, player: int) -> None:
    """To a uniform policy with no regrets, and for a responder, no visits beyond the deal."""
    own, entries = np.unique(views.at[player]), entries_of(views, player)
    table.policy[entries] = (1 / views.choices[own]).repeat(np.diff(views.first_entry)[own])
    table.regrets[entries] = 0
    if player != BOT:
        table.visits[player - 1] = graph.deal_chances.repeat(2) / 2
        table.flows[player - 1] = 0
