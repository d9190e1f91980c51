"""Starting a game: from a shuffled deck, or from a position."""

from gfbf_env.cards import BAD, GOOD, GREEDY, KINDS, MAX_PLAYERS
from gfbf_env.compiling.jit import compiled, inlined
from gfbf_env.engine.generator import below, draw_kind
from gfbf_env.engine.hands import add_to_hand
from gfbf_env.engine.rounds import clear_round, start_round
from gfbf_env.engine.state import NOBODY, Game, seat_at
from gfbf_env.support.arrays import Array


@compiled
def clear_table(game: Game) -> None:
    """Gather every card into `left_out`, from where a deal takes them."""
    for player in range(MAX_PLAYERS):
        seat = game.seats[player]
        seat.hand_size = 0
        for kind in range(KINDS):
            seat.hand[kind] = 0
            seat.known[kind] = 0
        for kind in range(len(seat.party)):
            seat.party[kind] = 0
    for kind in range(KINDS):
        game.left_out[kind] = game.rules.deck[kind]
    clear_round(game)
    game.round = 0
    game.winner = NOBODY
    game.offender = NOBODY


@inlined
def deal_card(game: Game, player: int, kind: int) -> None:
    game.left_out[kind] -= 1
    add_to_hand(seat_at(game, player), kind, 1)


@compiled
def deal(game: Game) -> None:
    clear_table(game)
    players = game.rules.num_players
    if players == 2:
        # Their one wild card is always in play, so it is as likely in either hand.
        for kind in range(GREEDY, KINDS):
            if game.left_out[kind] > 0:
                deal_card(game, below(game.generator, 0, players), kind)
    remaining = 0
    for kind in range(KINDS):
        remaining += game.left_out[kind]
    for player in range(players):
        while game.seats[player].hand_size < game.rules.hand_size:
            deal_card(game, player, draw_kind(game.generator, game.left_out, remaining))
            remaining -= 1
    draw_owner(game)


@compiled
def draw_owner(game: Game) -> None:
    """Start the first round with a random player who holds cards. One must exist."""
    owner = below(game.generator, 0, game.rules.num_players)
    while seat_at(game, owner).hand_size == 0:
        owner = below(game.generator, 0, game.rules.num_players)
    start_round(game, owner)


@compiled
def place(game: Game, hands: Array, parties: Array, owner: int) -> None:
    """Start from a checked position: counts by seat and kind, and an owner or NOBODY."""
    clear_table(game)
    for player in range(game.rules.num_players):
        seat = game.seats[player]
        for kind in range(KINDS):
            add_to_hand(seat, kind, hands[player, kind])
            game.left_out[kind] -= hands[player, kind] + parties[player, kind]
        for kind in range(len(seat.party)):
            seat.party[kind] = parties[player, kind]
    if owner == NOBODY:
        draw_owner(game)
    else:
        start_round(game, owner)


@compiled
def scramble(game: Game) -> None:
    """Turn a fresh deal into a random position, with uneven hands and Parties under way."""
    players = game.rules.num_players
    in_hands = players * game.rules.hand_size
    for _ in range(in_hands):
        giver = seat_at(game, below(game.generator, 0, players))
        if giver.hand_size > 0:
            kind = draw_kind(game.generator, giver.hand, giver.hand_size)
            add_to_hand(giver, kind, -1)
            add_to_hand(seat_at(game, below(game.generator, 0, players)), kind, 1)
    for player in range(players):
        seat = game.seats[player]
        size = below(game.generator, 0, game.rules.goods_to_win + 2) - 2
        kind = GOOD if size >= 0 else BAD
        size = min(abs(size), seat.hand[kind], in_hands - 1)
        add_to_hand(seat, kind, -size)
        seat.party[kind] = size
        in_hands -= size
    draw_owner(game)
