"""Games as plain data: chosen positions in, snapshots out."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gfbf_env.cards import BAD, GOOD, GREEDY, LETTERS, SAD, count_kinds, spell
from gfbf_env.engine.batch import deal_game, place_game
from gfbf_env.engine.state import BUILDING, DEALING, KEEPING, NOBODY, OVER, PHASES, deck_counts
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief, check_integer, nearest, unknown

_KEYS = ("hands", "parties", "owner")
_NAMES = ("Goods", "Bads", "Greedy", "Sad", "Blank")


class Position(NamedTuple):
    """A checked start. What is None or NOBODY is left to chance."""

    hands: Array | None  # [players, kinds]
    parties: Array | None
    owner: int


def parse_position(options: Any, rules: Rules) -> Position:
    """Check the options of a reset against the rules. Keys of other meanings are passed over."""
    if options is None:
        return Position(None, None, NOBODY)
    if not isinstance(options, Mapping):
        raise ValueError(f"a position is a dict with {', '.join(_KEYS)}, not {brief(options)}")
    # PettingZoo's api_test and wrappers pass keys of their own, so only near misses are refused.
    for key in options:
        if key not in _KEYS and nearest(key, (*_KEYS, "party"), cutoff=0.75):
            raise ValueError(unknown("option", key, _KEYS))
    owner = options.get("owner")
    owner = NOBODY if owner is None else check_integer("owner", owner, 0, rules.num_players - 1)
    if options.get("hands") is None:
        if options.get("parties") is not None:
            raise ValueError("a position with parties needs hands too")
        return Position(None, None, owner)

    hands = _piles("hands", options["hands"], rules)
    parties = np.zeros_like(hands)
    if options.get("parties") is not None:
        parties = _piles("parties", options["parties"], rules)
    _check_against_deck((hands + parties).sum(axis=0), rules)
    for party in parties:
        _check_party(party, rules)
    if not hands.any():
        raise ValueError("every hand is empty, so nobody can own the first stack")
    if owner != NOBODY and not hands[owner].any():
        raise ValueError(f"the owner, player_{owner}, has no cards to build a stack from")
    return Position(hands, parties, owner)


def start_from(games: Array, index: int, position: Position) -> None:
    if position.hands is not None and position.parties is not None:
        place_game(games, index, position.hands, position.parties, position.owner)
        return
    deal_game(games, index)
    if position.owner != NOBODY:
        games["owner"][index] = games["holder"][index] = position.owner


def _piles(name: str, piles: Any, rules: Rules) -> Array:
    if not isinstance(piles, list | tuple) or len(piles) != rules.num_players:
        raise ValueError(
            f"{name} must list {rules.num_players} strings, one a player, not {brief(piles)}"
        )
    for pile in piles:
        if not isinstance(pile, str) or pile.strip(LETTERS):
            raise ValueError(f"{name} are written with the letters {LETTERS}, not {brief(pile)}")
    return np.array([count_kinds(pile) for pile in piles], np.int64)


def _check_against_deck(in_play: Array, rules: Rules) -> None:
    deck = deck_counts(rules)
    for name, used, there in zip(_NAMES, in_play, deck, strict=True):
        if used > there:
            raise ValueError(f"the position has {used} {name}, and the deck has {there}")
    dealt = rules.num_players * rules.hand_size
    if in_play.sum() != dealt:
        raise ValueError(
            f"the position has {in_play.sum()} cards, and these rules deal {dealt} from the deck"
        )
    if rules.num_players == 2 and list(in_play[GREEDY:]) != deck[GREEDY:]:
        raise ValueError("with two players the wild card is always in play")


def _check_party(party: Array, rules: Rules) -> None:
    if party[SAD:].any():
        reason = "Sad and Blank never stay in one"
    elif party[GOOD] >= rules.goods_to_win:
        reason = "it has already won"
    elif party[BAD] > 2:
        reason = "it holds at most two Bads"
    elif party[GOOD] and party[BAD] and not rules.good_stays:
        reason = "Goods and Bads mix only with good_stays"
    elif party[GOOD] and party[BAD] > 1:
        reason = "Goods share it with at most one Bad"
    else:
        return
    raise ValueError(f"a game cannot start with the Party {spell(party)!r}: {reason}")


def snapshot(game: np.void) -> dict[str, Any]:
    """The whole truth about one game record, as JSON data."""
    seats = game["seats"][: game["rules"]["num_players"]]
    phase = int(game["phase"])
    depths = list(zip(LETTERS, game["stack"].tolist(), strict=True))
    stack = [card for d in range(game["stack_size"]) for card, bits in depths if bits >> d & 1]
    flips = zip(seats["flipped_goods"].tolist(), seats["flipped_other"].tolist(), strict=True)

    def seat_or_none(field: str) -> int | None:
        return None if game[field] == NOBODY else int(game[field])

    return {
        "hands": [spell(hand) for hand in seats["hand"].tolist()],
        "parties": [spell(party) for party in seats["party"].tolist()],
        "stack": "".join(stack),
        "owner": int(game["owner"]),
        "to_act": None if phase == OVER else int(game["holder"]),
        "round": int(game["round"]),
        "winner": seat_or_none("winner"),
        "pending": LETTERS[SAD] if phase in (KEEPING, DEALING) else "",
        "phase": PHASES[phase],
        "must_flip": bool(game["must_flip"]),
        "stack_sent": 0 if phase == BUILDING else int(game["stack_built"]),
        "flips": [spell([goods]) + (LETTERS[other] if other else "") for goods, other in flips],
        "known": [spell(known) for known in seats["known"].tolist()],
        "left_out": spell(game["left_out"].tolist()),
        "forfeited_by": seat_or_none("offender"),
    }
