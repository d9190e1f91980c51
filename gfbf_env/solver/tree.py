"""One round from every position that play can reach, as flat arrays.

Every round follows the same tree, so a whole game is solved by walking it once for each round.
"""

import functools
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from gfbf_env.cards import LETTERS
from gfbf_env.rules import Rules
from gfbf_env.solver.expansion import (
    NEXT_ROUND,
    NO_CHOICE,
    Builds,
    Expansion,
    Returns,
    Stacks,
    distinct_rows,
)
from gfbf_env.solver.positions import deals, keys_of, positions_of, start_games
from gfbf_env.support.arrays import Array

_POSITIONS_AT_ONCE = 32

_Table = TypeVar("_Table", bound=tuple[Array, ...])


@dataclass(frozen=True)
class RoundTree:
    """An offer is what a recipient is told: a position and a stack's size. An ending stands for
    all returns with the same outcomes, and a plan for all stacks of an offer with the same endings.
    """

    positions: Array  # in the order of their keys
    deals: Array  # the first positions
    deal_chances: Array
    observations: Array  # each distinct one at which a player has a choice
    masks: Array
    builds: Builds
    stacks: Stacks
    returns: Returns
    offer_position: Array  # ascending
    offer_choices: Array  # [offers, flips]
    stack_offer: Array
    return_ending: Array
    ending_outcomes: Array  # [endings, flips + 1]
    plan_stack: Array  # one of the plan's stacks
    plan_offer: Array  # ascending
    plan_endings: Array  # [plans, flips + 1]

    @property
    def outcome_count(self) -> int:
        return NEXT_ROUND + 2 * len(self.positions)

    @functools.cached_property
    def plan_position(self) -> Array:
        return self.offer_position[self.plan_offer]

    @functools.cached_property
    def position_plans(self) -> Array:
        """Each position's first plan."""
        return first_of_each(self.plan_position)

    @functools.cached_property
    def offer_plans(self) -> Array:
        """Each offer's first plan, and then the number of plans."""
        return np.append(first_of_each(self.plan_offer), len(self.plan_offer))

    def spell_stack(self, stack: int) -> str:
        bads = self.stacks.bads[stack]
        return "".join(LETTERS[bads >> depth & 1] for depth in range(self.stacks.size[stack]))


def round_tree(rules: Rules, every_stack: bool = True) -> RoundTree:
    """The tree for rules that `why_not_solvable` accepts. The last one is kept.

    Without `every_stack`, stacks that differ only in cards that cannot be flipped count as one.
    """
    # With a limit of two, a round that is not a win leads to the start of another.
    return _expand(replace(rules, max_rounds=2), every_stack)


def outcome_values(sign: int, owning_again: Array, not_owning: Array) -> Array:
    """Each outcome's value to the round's owner (sign 1) or its recipient (-1), from their
    values of the positions when the round's owner owns next, and when the other does."""
    return np.concatenate([[sign, -sign, 0], np.stack([owning_again, not_owning], 1).ravel()])


def first_of_each(ascending: Array) -> Array:
    """Where each run of equal numbers starts."""
    return np.flatnonzero(np.diff(ascending, prepend=-1))


def best_of_each(values: Array, group: Array) -> Array:
    """The index of the first largest value in each group. Groups count up from 0."""
    starts = first_of_each(group)
    best = np.flatnonzero(values == np.maximum.reduceat(values, starts)[group])
    return best[best.searchsorted(starts)]


@functools.lru_cache(maxsize=1)
def _expand(rules: Rules, every_stack: bool) -> RoundTree:
    # The longest run of flips sends two Bads away, then wins.
    parts = Expansion(2 + rules.goods_to_win, every_stack)
    first_positions, chances = deals(rules)
    keys = _explore(parts, keys_of(first_positions), rules)
    observations, masks, renumber = _distinct_choices(parts)
    builds, stacks, returns = _joined(parts.builds), _joined(parts.stacks), _joined(parts.returns)
    builds = builds._replace(choice=renumber[builds.choice])
    stacks = stacks._replace(
        position=keys.searchsorted(stacks.position), choices=renumber[stacks.choices]
    )
    returns = Returns(renumber[returns.choices], _numbered(returns.outcomes, keys))
    return RoundTree(
        positions_of(keys),
        keys.searchsorted(keys_of(first_positions)),
        chances,
        observations,
        masks,
        builds,
        stacks,
        returns,
        **_group(stacks, returns),
    )


def _explore(parts: Expansion, waiting: Array, rules: Rules) -> Array:
    """Expand these positions and all that they lead to. Gives the keys, sorted."""
    known = np.sort(waiting)
    while len(waiting):
        keys, waiting = np.split(waiting, [_POSITIONS_AT_ONCE])
        outcomes = parts.add(start_games(positions_of(keys), rules), keys)
        found = np.setdiff1d((outcomes[outcomes >= NEXT_ROUND] - NEXT_ROUND) // 2, known)
        known, waiting = np.union1d(known, found), np.concatenate([waiting, found])
    return known


def _distinct_choices(parts: Expansion) -> tuple[Array, Array, Array]:
    observations = _drain(parts.observations)
    first, kind = distinct_rows(observations)
    renumber = np.append(kind, NO_CHOICE).astype(np.int32)
    return observations[first], _drain(parts.masks)[first], renumber


def _drain(arrays: list[Array]) -> Array:
    whole = np.concatenate(arrays)
    arrays.clear()
    return whole


def _joined(tables: list[_Table]) -> _Table:
    whole = type(tables[0])(*map(np.concatenate, zip(*tables, strict=True)))
    tables.clear()
    return whole


def _numbered(outcomes: Array, keys: Array) -> Array:
    """Outcomes with each position's index in place of its key."""
    by_key = np.concatenate(
        [np.arange(NEXT_ROUND), NEXT_ROUND + (2 * keys[:, None] + (0, 1)).ravel()]
    )
    return by_key.searchsorted(outcomes).astype(np.int32)


def _group(stacks: Stacks, returns: Returns) -> dict[str, Array]:
    sizes = int(stacks.size.max()) + 1
    offers, stack_offer = np.unique(stacks.position * sizes + stacks.size, return_inverse=True)
    # A recipient sees the same in all stacks of an offer, as far as their top Goods go.
    offer_choices = np.full((len(offers), stacks.choices.shape[1]), NO_CHOICE, np.int32)
    np.maximum.at(offer_choices, stack_offer, stacks.choices)
    endings, return_ending = distinct_rows(returns.outcomes)
    stack_endings = return_ending[stacks.returns]
    plans, _ = distinct_rows(np.column_stack([stack_offer, stack_endings]))
    plans = plans[np.lexsort((plans, stack_offer[plans]))]
    return {
        "offer_position": offers // sizes,
        "offer_choices": offer_choices,
        "stack_offer": stack_offer,
        "return_ending": return_ending,
        "ending_outcomes": returns.outcomes[endings],
        "plan_stack": plans,
        "plan_offer": stack_offer[plans],
        "plan_endings": stack_endings[plans],
    }
