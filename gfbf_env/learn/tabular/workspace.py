"""What a visit to one group works with: its settings, and its scratch arrays."""

from typing import NamedTuple

import numpy as np

from gfbf_env.learn.tabular.table import Table, Views
from gfbf_env.solver.two_player.graph import Graph
from gfbf_env.support.arrays import Array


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


class Work(NamedTuple):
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


def make_work(graph: Graph, views: Views, table: Table) -> Work:
    """Room for the largest group."""
    by_group = views.of_group[:: len(views.at)]
    _, endings, events = graph.plans.counts.max(axis=0)
    duels = (len(table.values), 2, np.diff(graph.group_starts).max())
    current, gains, reach = np.zeros((3, np.diff(views.first_entry[by_group]).max()), np.float32)
    return Work(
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
