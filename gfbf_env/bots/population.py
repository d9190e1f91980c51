"""The bot `random`, and the population: simple styles that scores are reported against.

Published scores depend on every number here. A change to any style is a new POPULATION_VERSION.
"""

from typing import NamedTuple

import numpy as np

from gfbf_env.bots.heuristic import stoppers_in
from gfbf_env.cards import ACTIONS, FIRST_CARD, FLIP, MAX_CARDS, MAX_PLAYERS, PASS
from gfbf_env.compiling.jit import compiled, threaded_kernel
from gfbf_env.engine import layout as at
from gfbf_env.engine.encode import read
from gfbf_env.engine.state import BUILDING, KEEPING, OFFERED
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

POPULATION_VERSION = 1


class _Style(NamedTuple):
    size: int  # of its stacks, where the hand and the rules allow
    bad_on_top: float  # a chance, as are the next four
    bad_below: float
    flip_empty: float  # of flipping another's stack, when its own Party holds no Good
    flip_some: float
    flip_last: float  # when one more Good would win
    counts: bool = False  # flips by the card count instead, once it has Goods to lose
    guards: bool = False  # leads with a Bad whenever another player needs one Good


_STYLES = {
    "always-flip": _Style(2, 0.5, 0.5, 1.0, 1.0, 1.0),
    "always-pass": _Style(1, 0.0, 0.0, 0.0, 0.0, 0.0),
    "honest": _Style(2, 0.0, 0.0, 1.0, 0.5, 0.5),
    "bluffer": _Style(2, 0.8, 0.0, 0.7, 0.3, 0.3),
    "hoarder": _Style(1, 1.0, 1.0, 1.0, 0.2, 0.2),
    "long-stack": _Style(MAX_CARDS, 0.3, 0.4, 0.8, 0.5, 0.5),
    "trapper": _Style(3, 0.0, 1.0, 1.0, 0.6, 0.1, guards=True),
    "cautious": _Style(1, 0.3, 0.3, 0.5, 0.2, 0.2, guards=True),
    "card-counter": _Style(2, 0.4, 0.4, 1.0, 0.0, 0.0, counts=True, guards=True),
}
STYLES = tuple(_STYLES)

PLAY_GOOD, PLAY_BAD = FIRST_CARD, FIRST_CARD + 1


class RandomBot:
    """Every legal action is equally likely."""

    observation = "table"

    def probabilities(self, observations: Array, action_masks: Array) -> Array:
        if len(action_masks) == 1:  # so that a single game compiles nothing here
            return action_masks / action_masks.sum()
        shares = np.empty(action_masks.shape)
        _share_evenly(action_masks.ravel(), shares.ravel())
        return shares


@threaded_kernel
def _share_evenly(masks: Array, shares: Array) -> None:
    """NumPy's broadcasting is five times as slow, on rows this short."""
    for row in range(len(masks) // ACTIONS):
        count = 0
        for action in range(ACTIONS):
            count += masks[ACTIONS * row + action]
        for action in range(ACTIONS):
            shares[ACTIONS * row + action] = masks[ACTIONS * row + action] * (1 / count)


class StyleBot:
    def __init__(self, name: str, rules: Rules) -> None:
        self._style = _STYLES[name]
        self._goal = rules.goods_to_win
        self.observation = "counts" if self._style.counts else "table"

    def probabilities(self, observations: Array, action_masks: Array) -> Array:
        result = np.zeros(action_masks.shape)
        _choose_all(observations, action_masks, self._goal, tuple(self._style), result)
        return result


@threaded_kernel
def _choose_all(rows: Array, masks: Array, goal: int, numbers: tuple, result: Array) -> None:
    style = _Style(*numbers)  # a plain tuple crosses into compiled code much faster
    for i in range(len(rows)):
        row, mask, chances = rows[i], masks[i], result[i]
        if read(row, at.PHASE, BUILDING):
            _build(row, mask, goal, style, chances)
        elif read(row, at.PHASE, KEEPING):
            _choose_card(mask, 0.0, chances)
        else:
            chances[FLIP] = _flip_chance(row, goal, style) if mask[PASS] else 1.0
            chances[PASS] = 1 - chances[FLIP]


@compiled
def _build(row: Array, mask: Array, goal: int, style: _Style, chances: Array) -> None:
    built = read(row, at.STACK_SIZE, 0)
    if built >= style.size or mask[FIRST_CARD:].sum() == 0:
        chances[PASS] = 1.0
    elif built > 0:
        _choose_card(mask, style.bad_below, chances)
    elif style.guards and _most_goods_of_others(row) == goal - 1:
        _choose_card(mask, 1.0, chances)
    else:
        _choose_card(mask, style.bad_on_top, chances)


@compiled
def _choose_card(mask: Array, bad: float, chances: Array) -> None:
    """A wild card counts as a Bad. With only one sort in hand, there is no choice."""
    kinds = mask[PLAY_BAD:].sum()
    if kinds == 0 or not mask[PLAY_GOOD]:
        bad = 1.0 if kinds else 0.0
    chances[PLAY_GOOD] = 1 - bad
    for action in range(PLAY_BAD, ACTIONS):
        chances[action] = mask[action] * bad / max(kinds, 1)


@compiled
def _most_goods_of_others(row: Array) -> int:
    most = 0
    for seat in range(1, MAX_PLAYERS):
        most = max(most, read(row, at.PARTY_GOODS, seat))
    return most


@compiled
def _flip_chance(row: Array, goal: int, style: _Style) -> float:
    if not read(row, at.PHASE, OFFERED):
        return 0.0 if stoppers_in(row) & 1 else 1.0
    goods = read(row, at.PARTY_GOODS, 0)
    if goods == 0:
        return style.flip_empty
    if style.counts:
        return 1.0 if _owners_share_of_goods(row) > 0.7 else 0.0
    return style.flip_last if goods == goal - 1 else style.flip_some


@compiled
def _owners_share_of_goods(row: Array) -> float:
    """The expected share of Goods in the owner's hand and stack, leaving wild cards aside."""
    owner, goods, bads = 0, read(row, at.UNSEEN_GOODS, 0), read(row, at.UNSEEN_BADS, 0)
    for seat in range(1, MAX_PLAYERS):
        owner += seat * read(row, at.OWNER, seat)
        goods -= read(row, at.KNOWN_GOODS, seat)
        bads -= read(row, at.KNOWN_BADS, seat)
    held = read(row, at.HAND_SIZE, owner) + read(row, at.STACK_SIZE, 0)
    known = read(row, at.KNOWN_GOODS, owner)
    unknown = held - known - read(row, at.KNOWN_BADS, owner)
    return (known + unknown * goods / max(goods + bads, 1)) / max(held, 1)
