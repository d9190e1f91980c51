"""What a player with perfect recall knows between rounds, against a bot without memory.

Every card that changes hands is seen, so the only secret is the deck: how many Goods were dealt.
A view is all the rest: the player's hand, the Parties, the card counts and who owns. A seat is a
role at a start, 2 * start + role, and so a view together with a deck.
"""

from typing import NamedTuple

import numpy as np

from gfbf_env.cards import GOOD, MAX_CARDS
from gfbf_env.compiling.jit import kernel
from gfbf_env.rules import Rules
from gfbf_env.solver.expansion import DRAWN, LOST, NEXT_ROUND, WON
from gfbf_env.solver.limits import shows_the_deal
from gfbf_env.solver.two_player.graph import Graph
from gfbf_env.solver.two_player.trees import Trees, make_trees
from gfbf_env.support.arrays import Array

OWNER, RECIPIENT = range(2)  # the roles
# A game's ends, for the responder. The last is for the moves that the bot's tabulation dropped.
ENDS, DROPPED = 4, 3
PAYOFFS = np.array([1.0, -1.0, 0.0, 1.0])
NO_SEAT = -1


class Views(NamedTuple):
    keys: Array  # [views], ascending
    of_seat: Array  # [seats]
    seats: Array  # [views, decks], or NO_SEAT
    seat: Array  # [views]: the one with most Goods dealt, where a recipient meets every decision
    deck: Array  # [seats]
    tree: Array  # [views]
    first_event: Array  # [views + 1]
    next_view: Array  # for each event of each view: a view, or ~(an end)
    openings: Array  # [seats]: the chance that a game starts there


def view_keys(
    role: Array, hand: Array, unseen_goods: Array, other_size: Array, parties: Array, known: Array
) -> Array:
    """`hand` is [n, kind]. `parties` and `known` are [n, place, kind], the player's own first."""
    piles = (each.reshape(len(role), -1) for each in (parties, known, hand))
    digits = np.column_stack([*piles, role, other_size, unseen_goods]).astype(np.int64)
    return digits @ (MAX_CARDS + 1) ** np.arange(digits.shape[1])[::-1]


def make_views(graph: Graph, games: Array, rules: Rules) -> tuple[Views, Trees]:
    start, role = np.divmod(np.arange(2 * len(games)), 2)
    players = games["seats"][start[:, None], np.column_stack([role, 1 - role])]
    hands, parties, known = (players[name][..., :2] for name in ("hand", "party", "known"))
    left_out = games["left_out"][start, GOOD]
    unseen = hands[:, 1, GOOD] + left_out * (not rules.open_deck)
    keys = view_keys(role, hands[:, 0], unseen, players["hand_size"][:, 1], parties, known)
    keys, first, of_seat = np.unique(keys, return_index=True, return_inverse=True)
    deck = (left_out - left_out.min()).astype(np.int64) * (not shows_the_deal(rules))
    seats = np.full((len(keys), deck.max() + 1), NO_SEAT, np.int32)
    seats[of_seat, deck] = np.arange(len(deck))

    owning = 2 * np.unique(graph.layout, return_index=True)[1]
    settings = np.column_stack([players["hand_size"][owning, 0], parties[owning].reshape(-1, 4)])
    trees = make_trees(graph.plans, np.unique(settings, axis=0, return_inverse=True)[1].ravel())
    layout = graph.layout[start[first]]
    tree = np.where(role[first] == OWNER, layout, len(owning) + trees.setting[layout])
    first_event = np.append(0, trees.event_counts[trees.setting[tree]].cumsum())
    next_view = np.full(first_event[-1], ~DROPPED, np.int32)
    openings = graph.deal_chances.repeat(2) / 2
    seat = seats[np.arange(len(keys)), (seats != NO_SEAT).argmax(axis=1)].astype(np.int64)
    views = Views(keys, of_seat, seats, seat, deck, tree, first_event, next_view, openings)
    _link(graph, trees.event_places, views)
    return views, trees


def opening_beliefs(views: Views) -> Array:
    """[views, decks]: the chance that a game starts with each."""
    return np.where(views.seats == NO_SEAT, 0, views.openings[views.seats])


@kernel
def _link(graph: Graph, event_places: Array, views: Views) -> None:
    for seat in range(len(views.of_seat)):
        start, role = divmod(seat, 2)
        onward = views.next_view[views.first_event[views.of_seat[seat]] :]
        outcomes = graph.outcomes[graph.first_outcome[start] : graph.first_outcome[start + 1]]
        for event, outcome in enumerate(outcomes):
            if outcome >= NEXT_ROUND:
                view = views.of_seat[(outcome - NEXT_ROUND) ^ role]
            elif outcome == DRAWN:
                view = ~DRAWN
            else:
                view = ~(WON if (outcome == WON) == (role == OWNER) else LOST)
            onward[event_places[graph.layout[start], event]] = view
