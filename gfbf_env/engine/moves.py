"""Which moves are legal, and what each does."""

import numpy as np

from gfbf_env.cards import BAD, BLANK, FIRST_CARD, FLIP, GOOD, GREEDY, KINDS, PASS, SAD
from gfbf_env.compiling.jit import compiled, inlined
from gfbf_env.compiling.words import packed
from gfbf_env.engine.generator import draw_kind
from gfbf_env.engine.hands import add_to_hand, pick_up_from_party, reveal_from_stack
from gfbf_env.engine.party import resolve_bad, resolve_good
from gfbf_env.engine.rounds import hand_over, move_on
from gfbf_env.engine.state import (
    BUILDING,
    DEALING,
    KEEPING,
    OFFERED,
    OVER,
    PHASES,
    RETURNED,
    Game,
    seat_at,
)
from gfbf_env.engine.wilds import deal_away, keep_card, resolve_blank, resolve_greedy, resolve_sad

_BYTES = 0x0101010101  # the lowest bit of each kind's byte
_GATHER = 0x0102040810  # a product with it has those bits side by side, from bit 32


def _allowed(phase: int, must_flip: int, full: int, empty: int) -> int:
    """The legal actions of a player who holds every kind of card."""
    any_card = (1 << KINDS) - 1 << FIRST_CARD
    if phase == BUILDING:
        return (0 if full else any_card) | (not empty) << PASS
    if phase in (OFFERED, RETURNED):
        return 1 << FLIP | (not must_flip) << PASS
    return any_card if phase in (KEEPING, DEALING) else 0


_ALLOWED = np.array([_allowed(*case) for case in np.ndindex(len(PHASES), 2, 2, 2)], np.int8)


@inlined
def legal_actions(game: Game) -> int:
    """A bit for each legal action. While DEALING, a bit for each card that chance can deal."""
    # No branch: the phase is too random for the processor to predict.
    held = packed(seat_at(game, game.holder).hand) + _BYTES * 127 >> 7 & _BYTES
    cards = (held * _GATHER >> 32 & 31) << FIRST_CARD
    full, empty = game.stack_size >= game.rules.max_stack, game.stack_size == 0
    allowed = _ALLOWED[np.uint8(8 * game.phase + 4 * game.must_flip + 2 * full + empty)]
    return allowed & (cards | 1 << FLIP | 1 << PASS)


@compiled
def apply(game: Game, action: int) -> None:
    """Make a legal move, or while DEALING, deal the named card."""
    if action == FLIP:
        flip(game)
    elif action == PASS:
        pass_on(game)
    else:
        choose_card(game, action - FIRST_CARD)


@inlined
def apply_plain(game: Game, action: int) -> None:
    """`apply` for a deck with no wild card, whose rules take a third of the time to compile."""
    if action == FLIP:
        flip_plain(game)
    elif action == PASS:
        pass_on(game)
    else:
        add_to_stack(game, action - FIRST_CARD)


@inlined
def pass_on(game: Game) -> None:
    if game.phase == RETURNED:
        move_on(game)
    else:
        hand_over(game)


@inlined
def choose_card(game: Game, kind: int) -> None:
    if game.phase == BUILDING:
        add_to_stack(game, kind)
    elif game.phase == KEEPING:
        keep_card(game, kind)
    else:
        deal_away(game, kind)


@inlined
def chance_action(game: Game) -> int:
    """While DEALING, the next card of the owner's shuffled hand."""
    owner = seat_at(game, game.owner)
    return FIRST_CARD + draw_kind(game.generator, owner.hand, owner.hand_size)


@inlined
def forfeit(game: Game) -> None:
    game.offender = game.holder
    game.must_flip = False
    if game.phase == KEEPING:
        add_to_hand(seat_at(game, game.holder), SAD, 1)
    game.phase = OVER


@inlined
def add_to_stack(game: Game, kind: int) -> None:
    add_to_hand(seat_at(game, game.owner), kind, -1)
    game.stack[kind] |= 1 << game.stack_size
    game.stack_counts[kind] += 1
    game.stack_size += 1
    game.stack_built += 1


@inlined
def take_top_card(game: Game) -> int:
    top = 0
    for kind in range(KINDS):
        top += kind * (game.stack[kind] & 1)
        game.stack[kind] >>= 1
    game.stack_counts[top] -= 1
    game.stack_size -= 1
    return top


@inlined
def flip(game: Game) -> None:
    resolve_wild(game, flip_plain(game))


@inlined
def resolve_wild(game: Game, kind: int) -> None:
    if kind == GREEDY:
        resolve_greedy(game)
    elif kind == SAD:
        resolve_sad(game)
    elif kind == BLANK:
        resolve_blank(game)


@inlined
def flip_plain(game: Game) -> int:
    """A flip, but for what a wild card then does. Returns the card's kind."""
    kind = take_top_card(game)
    if turn_up(game, kind):
        move_on(game)
    return kind


@inlined
def turn_up(game: Game, kind: int) -> bool:
    """The holder gets a card that has left the stack. Returns whether they must now move on."""
    seat = seat_at(game, game.holder)
    game.must_flip = False
    reveal_from_stack(game, kind)
    if seat.party[GREEDY] > 0:
        pick_up_from_party(game, game.holder, GREEDY, 1)
    seat.flipped_other = kind
    if kind == GOOD:
        seat.flipped_goods += 1
        resolve_good(game, game.holder)
        return (game.stack_size == 0) & (game.phase != OVER)
    if kind == BAD:
        resolve_bad(game, game.holder)
    return kind == BAD
