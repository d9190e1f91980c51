"""Mixtures: bots that draw one of their members for each game and seat."""

import math
from collections.abc import Sequence
from numbers import Real

import numpy as np

from gfbf_env.bots.protocol import LoadedBot, Player
from gfbf_env.engine.layout import LEVELS
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief


class _Drawing:
    def __init__(self, bots: Sequence[LoadedBot], chances: Array) -> None:
        self._bots, self._chances = bots, chances
        self.observation = longest_level(bots)

    def new_player(self, rng: np.random.Generator) -> Player:
        return self._bots[rng.choice(len(self._bots), p=self._chances)].new_player(rng)


def make_mixture(bots: Sequence[LoadedBot], weights: Sequence[float], name: str) -> LoadedBot:
    """Its members are no mixtures themselves, and each has a chance above 0."""
    members, shares = unmix(bots, check_weights("a mixture", weights))
    members = [member for member, share in zip(members, shares, strict=True) if share]
    chances = shares[shares > 0] / shares.sum()
    mixed = LoadedBot(_Drawing(members, chances), name)
    mixed.members = tuple(zip(members, chances.tolist(), strict=True))
    return mixed


def check_weights(owner: str, weights: Sequence[object]) -> Array:
    """Scaled so that the largest is 1."""
    numbers = [float(each) if isinstance(each, Real) else math.nan for each in weights]
    if not (all(0 <= each < math.inf for each in numbers) and any(numbers)):
        raise ValueError(
            f"the weights of {owner} must be finite numbers, none negative and not all "
            f"zero, not {brief(weights)}"
        )
    return np.array(numbers) / max(numbers)


def members_of(bot: LoadedBot) -> tuple[tuple[LoadedBot, float], ...]:
    """A bot that is no mixture is its own only member."""
    return bot.members or ((bot, 1.0),)


def unmix(bots: Sequence[LoadedBot], weights: Array) -> tuple[list[LoadedBot], Array]:
    """The bots with each mixture's members in its place, and its weight shared among them."""
    parts = [
        (member, weight * chance)
        for bot, weight in zip(bots, weights, strict=True)
        for member, chance in members_of(bot)
    ]
    return [member for member, _ in parts], np.array([weight for _, weight in parts])


def draw_members(bots: Sequence[LoadedBot], lineups: Array, rng: np.random.Generator) -> Array:
    """`lineups` index `bots`. The result indexes the list that `unmix` makes of them."""
    if not any(bot.members for bot in bots):
        return lineups
    # One number for each seat, so that more games begin with the same ones.
    drawn, first, draws = np.empty(lineups.shape, np.int32), 0, rng.random(lineups.shape)
    for index, bot in enumerate(bots):
        seats, totals = lineups == index, np.cumsum([chance for _, chance in members_of(bot)])
        drawn[seats] = first + (totals / totals[-1]).searchsorted(draws[seats], side="right")
        first += len(totals)
    return drawn


def all_members(bots: Sequence[LoadedBot]) -> list[LoadedBot]:
    return unmix(bots, np.ones(len(bots)))[0]


def longest_level(bots: Sequence[LoadedBot]) -> str:
    return max((bot.observation for bot in bots), key=LEVELS.index)
