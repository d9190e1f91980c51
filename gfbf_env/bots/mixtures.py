"""Mixtures: bots that draw one of their members for each game and seat."""

import math
from collections.abc import Iterable, Sequence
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
    members, shares = unmix(bots, check_weights("the mixture", weights))
    members = [member for member, share in zip(members, shares, strict=True) if share]
    chances = shares[shares > 0] / shares.sum()
    mixed = LoadedBot(_Drawing(members, chances), name)
    mixed.members = tuple(zip(members, chances.tolist(), strict=True))
    return mixed


def check_weights(owner: str, weights: Sequence[object]) -> Array:
    """Scaled so that the largest is 1."""
    if not len(weights):
        raise ValueError(f"{owner} is empty: give at least one bot")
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
    pairs = zip(bots, weights, strict=True)
    shares = [weight * chance for bot, weight in pairs for _, chance in members_of(bot)]
    return all_members(bots), np.array(shares)


def draw_members(bots: Sequence[LoadedBot], lineups: Array, rng: np.random.Generator) -> Array:
    """`lineups` index `bots`. The result indexes `all_members` of them."""
    if not any(bot.members for bot in bots):
        return lineups
    # One number for each seat, so that more games begin with the same ones.
    drawn, first, draws = np.empty(lineups.shape, np.int32), 0, rng.random(lineups.shape)
    for index, bot in enumerate(bots):
        seats, totals = lineups == index, np.cumsum([chance for _, chance in members_of(bot)])
        drawn[seats] = first + (totals / totals[-1]).searchsorted(draws[seats], side="right")
        first += len(totals)
    return drawn


def all_members(bots: Iterable[LoadedBot]) -> list[LoadedBot]:
    return [member for bot in bots for member, _ in members_of(bot)]


def longest_level(bots: Sequence[LoadedBot]) -> str:
    return max((bot.observation for bot in bots), key=LEVELS.index)
