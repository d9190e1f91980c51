"""Which moves are legal, and what each does."""

from gfbf_env.cards import BAD, FIRST_CARD, FLIP, GOOD, GREEDY, KINDS, PASS, SAD
from gfbf_env.engine.generator import draw_kind
from gfbf_env.engine.hands import add_to_hand, pick_up_from_party, reveal_from_stack
from gfbf_env.engine.jit import compiled, inlined
from gfbf_env.engine.party import resolve_bad, resolve_good
from gfbf_env.engine.rounds import hand_over, move_on
from gfbf_env.engine.state import (
    BUILDING,
    DEALING,
    KEEPING,
    OFFERED,
    OVER,
    RETURNED,
    Game,
    seat_at,
)
from gfbf_env.engine.wilds import deal_away, keep_card, resolve_blank, resolve_greedy, resolve_sad


@inlined
def legal_actions(game: Game) -> int:
    """A bit for each legal action. While DEALING, a bit for each card that chance can deal."""
    hand = seat_at(game, game.holder).hand
    cards = 0
    for kind in range(KINDS):
        cards |= (hand[kind] > 0) << (FIRST_CARD + kind)
    # Arithmetic, not branches: the phase is too random for the processor to predict.
    building = game.phase == BUILDING
    facing = (game.phase == OFFERED) | (game.phase == RETURNED)
    parting = (game.phase == KEEPING) | (game.phase == DEALING)
    may_choose = (building & (game.stack_size < game.rules.max_stack)) | parting
    may_pass = (building & (game.stack_size > 0)) | (facing & (not game.must_flip))
    return facing << FLIP | may_pass << PASS | cards * may_choose


@compiled
def apply(game: Game, action: int) -> None:
    """Make a legal move, or while DEALING, deal the named card."""
    if action == FLIP:
        flip(game)
    elif action == PASS:
        if game.phase == RETURNED:
            move_on(game)
        else:
            hand_over(game)
    elif game.phase == BUILDING:
        add_to_stack(game, action - FIRST_CARD)
    elif game.phase == KEEPING:
        keep_card(game, action - FIRST_CARD)
    else:
        deal_away(game, action - FIRST_CARD)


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
    seat = seat_at(game, game.holder)
    kind = take_top_card(game)
    game.must_flip = False
    reveal_from_stack(game, kind)
    if seat.party[GREEDY] > 0:
        pick_up_from_party(game, game.holder, GREEDY, 1)
    seat.flipped_other = kind
    if kind == GOOD:
        seat.flipped_goods += 1
        resolve_good(game, game.holder)
        if game.stack_size == 0 and game.phase != OVER:
            move_on(game)
    elif kind == BAD:
        resolve_bad(game, game.holder)
        move_on(game)
    elif kind == GREEDY:
        resolve_greedy(game)
    elif kind == SAD:
        resolve_sad(game)
    else:
        resolve_blank(game)
