"""Which moves are legal, what each does, and the stack's way round the table."""

import jax
import jax.numpy as jnp

from gfbf_env.cards import BAD, BLANK, FIRST_CARD, FLIP, GOOD, GREEDY, MAX_CARDS, PASS, SAD
from gfbf_env.engine.state import BUILDING, KEEPING, OFFERED, OVER, RETURNED
from gfbf_env.jax.game import Game, PastRound, party_has, pick_up_from_party
from gfbf_env.jax.party import resolve_bad, resolve_good
from gfbf_env.jax.seats import Flag, Number, after, of, only
from gfbf_env.jax.wilds import keep_card, resolve_blank, resolve_greedy, resolve_sad

NO_MOVE = -1


def legal_actions(game: Game) -> Number:
    """A bit for each legal action."""
    building = game.phase == BUILDING
    facing = (game.phase == OFFERED) | (game.phase == RETURNED)
    has_room = game.stack_size < (game.rules.max_stack or MAX_CARDS)
    choosing = building & has_room | (game.phase == KEEPING)
    legal = {FLIP: facing, PASS: facing & ~game.must_flip | building & (game.stack_size > 0)}
    for kind, hand in game.hand.items():
        legal[FIRST_CARD + kind] = choosing & (of(hand, game.holder) > 0)
    return sum(jnp.int32(allowed) << action for action, allowed in legal.items())


def apply(game: Game, action: Number, key: jax.Array | None) -> None:
    """Make a legal move, or NO_MOVE."""
    for kind in game.hand:
        add_to_stack(game, kind, (game.phase == BUILDING) & (action == FIRST_CARD + kind))
    keeps = (game.phase == KEEPING) & (action != NO_MOVE)
    if SAD in game.hand:
        keep_card(game, action, keeps)
    move_on(game, flip(game, action == FLIP, key) | (action == PASS) | keeps)


def forfeit(game: Game, when: Flag) -> None:
    if SAD in game.hand:
        game.hand[SAD] += only(game.holder, when & (game.phase == KEEPING))
    game.must_flip &= ~when
    game.phase = jnp.where(when, OVER, game.phase)


def add_to_stack(game: Game, kind: int, when: Flag) -> None:
    game.hand[kind] -= only(game.owner, when)
    game.stack[kind] |= jnp.int32(when) << game.stack_size
    game.stack_size += when
    game.stack_built += when


def flip(game: Game, when: Flag, key: jax.Array | None) -> Flag:
    """Returns whether the stack moves on."""
    holder = game.holder
    flipped = {kind: when & (depths & 1 == 1) for kind, depths in game.stack.items()}
    game.stack_size -= when
    game.must_flip &= ~when
    for kind in flipped:
        game.stack[kind] >>= jnp.int32(when)
        # It may be a card that the owner was known to hold when they built the stack.
        counted = of(game.known[kind], game.owner) > game.owner_gained[kind]
        game.known[kind] -= only(game.owner, flipped[kind] & counted)
        if kind == GOOD:
            game.flipped_goods += only(holder, flipped[kind])
        else:
            game.flipped_other += only(holder, flipped[kind]) << kind - BAD

    may_go_on = flipped[GOOD] & (game.stack_size > 0)
    if GREEDY in flipped:
        pick_up_from_party(game, holder, GREEDY, when & party_has(game, holder, GREEDY))
        resolve_greedy(game, flipped[GREEDY])
    if SAD in flipped:
        may_go_on |= resolve_sad(game, flipped[SAD], key)
    if BLANK in flipped:
        resolve_blank(game, flipped[BLANK])
    resolve_good(game, holder, flipped[GOOD])
    resolve_bad(game, holder, flipped[BAD])
    return when & ~may_go_on & (game.phase != OVER)


def move_on(game: Game, when: Flag) -> None:
    """The holder is done with the stack."""
    ends = (game.phase == RETURNED) | (game.stack_size == 0)
    hand_over(game, when & ~ends)
    end_round(game, when & ends)


def hand_over(game: Game, when: Flag) -> None:
    holder = after(game.holder, game.rules.num_players)
    returned = holder == game.owner
    obliged = (game.stack_size == game.stack_built) | (game.rules.owner_must_flip == "always")
    must_flip = returned & obliged | party_has(game, holder, GREEDY)
    phase = jnp.where(returned, RETURNED, OFFERED)
    _set(game, when, holder=holder, phase=phase, must_flip=must_flip)


def end_round(game: Game, when: Flag) -> None:
    """The owner takes back what is left, and the next player with cards owns, if any."""
    for kind in game.hand:
        game.hand[kind] += only(game.owner, when * game.stack_count(kind))
    ended = PastRound(only(game.owner, 1), game.stack_built, game.flipped_goods, game.flipped_other)
    nothing = dict.fromkeys(game.hand, 0)
    _set(game, when, past=[ended, *game.past][:-1], round=game.round + 1)
    _set(game, when, stack=nothing, stack_size=0, stack_built=0, must_flip=False)
    _set(game, when, owner_gained=nothing, flipped_goods=0, flipped_other=0)

    owner, players = game.owner, game.rules.num_players
    for steps in range(players - 1, 0, -1):
        seat = after(game.owner, players, steps)
        owner = jnp.where(of(game.hand_sizes, seat) > 0, seat, owner)
    goes_on = (game.round < game.rules.max_rounds) & (game.hand_sizes != 0)
    _set(game, when & goes_on, owner=owner, holder=owner)
    _set(game, when, phase=jnp.where(goes_on, BUILDING, OVER))


def _set(game: Game, when: Flag, **fields: object) -> None:
    for name, value in fields.items():
        chosen = jax.tree.map(
            lambda new, old: jnp.where(when, new, old), value, getattr(game, name)
        )
        setattr(game, name, chosen)
