"""The policies and regrets of the bot and its responders, by what each can see."""

from typing import NamedTuple

import numpy as np

from gfbf_env.solver.two_player.graph import Graph
from gfbf_env.solver.two_player.plans import STOPS
from gfbf_env.support.arrays import Array

BOT, TOLD = range(2)  # the first two players. TOLD is a responder who is told the deal
OWNER, RECIPIENT = range(2)  # the roles


class Views(NamedTuple):
    """A view is a player in a role, at the starts that they cannot tell apart.

    It has a run of entries in a policy: the owner's chance of each plan, or the recipient's
    chance of each stop for each size. Views are in the order of group, player and role.
    """

    at: Array  # [players, role, starts]
    of_group: Array  # [groups * players + 1]: the first view of each player in each group
    first_entry: Array  # [views + 1]
    choices: Array  # [views]: the entries that add up to 1 come in runs of this many
    first_event: Array  # [views + 1]: an owner's place in `event_values`


class Table(NamedTuple):
    """All that regret matching changes. A duel is a responder in a role, against the bot."""

    policy: Array  # the average over the visits
    regrets: Array
    event_values: Array  # what an owner expects of each event, which says how far they flip on
    values: Array  # [responders, starts * role]: the responder's
    visits: Array  # [responders, starts * role]: how many rounds of a game start there
    flows: Array  # [responders, role, outcomes]: what each event adds to the next start's visits
    updates: Array  # [groups]
    peaks: Array  # [views]: the largest recent weight of each of the bot's


def make_views(graph: Graph, players: int) -> Views:
    count, groups = len(graph.layout), len(graph.group_starts) - 1
    group = np.arange(groups).repeat(np.diff(graph.group_starts))
    seen = np.stack([graph.goods.T] * players)
    seen[TOLD] = np.arange(count) - graph.group_starts[group]
    player, role, start = np.indices(seen.shape)
    block = group * players + player
    keys = (2 * block + role) * (seen.max() + 1) + seen
    _, first, at = np.unique(keys.ravel(), return_index=True, return_inverse=True)
    owns, layout = role.ravel()[first] == OWNER, graph.layout[start.ravel()[first]]
    plans, _, events = graph.plans.counts[layout].T.astype(np.int64)
    longest = graph.plans.sizes.max(axis=1)[layout]
    return Views(
        at.reshape(seen.shape),
        block.ravel()[first].searchsorted(np.arange(groups * players + 1)),
        np.append(0, np.where(owns, plans, STOPS * longest).cumsum()),
        np.where(owns, plans, STOPS),
        np.append(0, (events * owns).cumsum()),
    )


def make_table(graph: Graph, views: Views) -> Table:
    responders = len(views.at) - 1
    table = Table(
        np.empty(views.first_entry[-1], np.float32),
        np.zeros(views.first_entry[-1], np.float32),
        np.zeros(views.first_event[-1], np.float32),
        np.zeros((responders, 2 * len(graph.layout)), np.float32),
        np.empty((responders, 2 * len(graph.layout))),
        np.zeros((responders, 2, len(graph.outcomes)), np.float32),
        np.zeros(len(graph.group_starts) - 1, np.int64),
        np.zeros(len(views.choices)),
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


def entries_of(views: Views, player: int) -> Array:
    """A mask over the entries. Every player's but TOLD's are in the same order."""
    blocks = np.arange(len(views.of_group) - 1)
    return (blocks % len(views.at) == player).repeat(np.diff(views.first_entry[views.of_group]))


def bots_seats(graph: Graph, views: Views) -> tuple[Array, Array]:
    """The bot's views, and a seat that has each: 2 * start + role.

    Of those it is one where the owner has most Goods, so that a recipient meets every decision.
    """
    order = np.argsort(-graph.goods[:, OWNER].repeat(2), kind="stable")
    own, first = np.unique(views.at[BOT].T.ravel()[order], return_index=True)
    return own, order[first]
