"""Where each player's chances lie in one flat policy, by what that player can see."""

from typing import NamedTuple

import numpy as np

from gfbf_env.solver.two_player.graph import Graph
from gfbf_env.solver.two_player.plans import STOPS
from gfbf_env.solver.two_player.views import OWNER
from gfbf_env.support.arrays import Array

BOT, INFORMED = range(2)  # the first two players. The informed responder knows the deal


class Views(NamedTuple):
    """A view is a player in a role, at the starts that they cannot tell apart.

    It has a run of entries in a policy: the owner's chance of each plan, or the recipient's
    chance of each stop for each size. Views are in the order of group, player and role.
    """

    at: Array  # [players, role, starts]
    of_group: Array  # [groups * players + 1]: the first view of each player in each group
    first_entry: Array  # [views + 1]
    choices: Array  # [views]: the entries that add up to 1 come in runs of this many
    first_event: Array  # [views + 1]: where an owner's events begin, among those of all views


def make_views(graph: Graph, players: int) -> Views:
    """Every player but the informed responder tells a group's starts apart by their own hand."""
    count, groups = len(graph.layout), len(graph.group_starts) - 1
    group = np.arange(groups).repeat(np.diff(graph.group_starts))
    seen = np.stack([graph.goods.T] * players)
    seen[INFORMED : INFORMED + 1] = np.arange(count) - graph.group_starts[group]
    player, role, start = np.indices(seen.shape)
    block = group * players + player
    keys = (2 * block + role) * (seen.max() + 1) + seen
    _, first, at = np.unique(keys.ravel(), return_index=True, return_inverse=True)
    owns, layout = role.ravel()[first] == OWNER, graph.layout[start.ravel()[first]]
    plans, _, events = graph.plans.counts[layout].T.astype(np.int64)
    longest = graph.plans.sizes.max(axis=1)[layout]
    return Views(
        at=at.reshape(seen.shape),
        of_group=block.ravel()[first].searchsorted(np.arange(groups * players + 1)),
        first_entry=np.append(0, np.where(owns, plans, STOPS * longest).cumsum()),
        choices=np.where(owns, plans, STOPS),
        first_event=np.append(0, (events * owns).cumsum()),
    )


def entries_of(views: Views, player: int) -> Array:
    """A mask over the entries. All players' but the informed responder's are in one order."""
    return _runs_of(views, player, views.first_entry)


def events_of(views: Views, player: int) -> Array:
    """A mask over the events of all views."""
    return _runs_of(views, player, views.first_event)


def _runs_of(views: Views, player: int, firsts: Array) -> Array:
    blocks = np.arange(len(views.of_group) - 1)
    return (blocks % len(views.at) == player).repeat(np.diff(firsts[views.of_group]))


def bots_seats(graph: Graph, views: Views) -> tuple[Array, Array]:
    """The bot's views, and a seat that has each, as 2 * start + role: both [views of the bot].

    Of those it is one where the owner has most Goods, so that a recipient meets every decision.
    """
    order = np.argsort(-graph.goods[:, OWNER].repeat(2), kind="stable")
    own, first = np.unique(views.at[BOT].T.ravel()[order], return_index=True)
    return own, order[first]
