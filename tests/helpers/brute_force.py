"""Every game of a small deck, by trying every deal and every move. It uses the engine alone."""

import itertools
import math
from collections import Counter
from typing import NamedTuple

import numpy as np

import gfbf_env
from gfbf_env.cards import FIRST_CARD, LETTERS
from gfbf_env.engine import single
from gfbf_env.engine.layout import HISTORY_SIZE
from gfbf_env.engine.state import BUILDING, DEALING, KEEPING, deck_counts
from gfbf_env.engine.trace import thaw


class Line(NamedTuple):
    """A game so far. `seen` has, for each seat, all its observations and own actions in order."""

    hands: tuple
    start: bytes
    moves: bytes
    record: bytes
    weights: tuple
    seen: tuple


def openings(rules, owner):
    """Every deal, weighted by the number of ways to pick its cards from the deck."""
    env, deck = (
        gfbf_env.env(rules=rules),
        Counter(dict(zip(LETTERS, deck_counts(rules), strict=True))),
    )
    hands = list(itertools.combinations_with_replacement(+deck, rules.hand_size))
    for deal in itertools.product(map("".join, hands), repeat=rules.num_players):
        left, ways = deck.copy(), 1
        for hand in deal:
            for card, count in Counter(hand).items():
                ways *= math.comb(max(left[card], 0), count)
                left[card] -= count
        if ways and not (rules.num_players == 2 and any(left[wild] for wild in "RSX")):
            env.reset(seed=0, options={"hands": deal, "owner": owner})
            record, seats = env._game.tobytes(), range(rules.num_players)
            seen = tuple((sight(env._game, seat),) for seat in seats)
            yield Line(deal, record, b"", record, (ways,) * len(seats), seen)


def sight(game, seat):
    row, mask = np.zeros(HISTORY_SIZE, np.int8), np.zeros(7, np.int8)
    single.observe_game(game, seat, row, mask)
    return row.tobytes() + mask.tobytes()


def phase(line):
    return single.status_of(thaw(line.record)) >> single.PHASE_SHIFT


def after(line, move):
    """To each seat, a card that chance or another seat picks is a random card of that hand."""
    game, now = thaw(line.record), phase(line)
    mover, share = int(game["holder"][0]), 1.0
    if move >= FIRST_CARD and now in (BUILDING, KEEPING, DEALING):
        hand = game["seats"]["hand"][0, mover].tolist()
        share = hand[move - FIRST_CARD] / sum(hand)
    visible = single.apply_move(game, move) >> single.PHASE_SHIFT != DEALING
    weights, seen = [], []
    for seat, (weight, past) in enumerate(zip(line.weights, line.seen, strict=True)):
        own = seat == mover and now != DEALING
        weights.append(weight if own else weight * share)
        seen.append(past + (move,) * own + ((sight(game, seat),) if visible else ()))
    moves = line.moves + bytes([move])
    return Line(line.hands, line.start, moves, game.tobytes(), tuple(weights), tuple(seen))


def next_lines(line):
    legal = single.status_of(thaw(line.record)) & single.LEGAL_MASK
    return [after(line, move) for move in range(7) if legal >> move & 1]


def every_line(rules):
    """Every point of every game at which the players look at the table."""
    lines = [line for owner in range(rules.num_players) for line in openings(rules, owner)]
    while lines:
        line = lines.pop()
        lines += next_lines(line)
        if phase(line) != DEALING:
            yield line


def look_alikes(env, seat):
    """The chance of each (hands dealt, moves) that shows the seat just what `env` showed it."""
    deal, owner = identity(env)[0], int(thaw(env._trace.start)["owner"][0])
    lines = list(openings(env.rules, owner))
    truth = next(line for line in lines if line.hands == deal)
    lines = [line for line in lines if line.seen[seat] == truth.seen[seat]]
    for move in env._trace.moves:
        truth = after(truth, move)
        lines = [
            new for old in lines for new in next_lines(old) if new.seen[seat] == truth.seen[seat]
        ]
    total = sum(line.weights[seat] for line in lines)
    return {(line.hands, line.moves): line.weights[seat] / total for line in lines}


def identity(env):
    hands = thaw(env._trace.start)["seats"]["hand"][0, : env.rules.num_players].tolist()
    return tuple("".join(map(str.__mul__, LETTERS, hand)) for hand in hands), bytes(
        env._trace.moves
    )
