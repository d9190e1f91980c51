"""How a bot plays, counted from the moves of recorded games."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gfbf_env.cards import FLIP, PASS, spell
from gfbf_env.engine import layout as at
from gfbf_env.engine.state import BUILDING, OFFERED
from gfbf_env.engine.trace import FORFEIT
from gfbf_env.envs.batch import BatchEnv
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array


@dataclass(frozen=True)
class Habits:
    """Shares of the `stacks` that a bot sent, and of the `offers` that it was free to pass.

    Offers are by its own Party: "empty", "G", "GG", "B" and so on. What never happened is left out.
    """

    stacks: int
    stack_sizes: dict[str, float]
    mean_stack_size: float | None
    bad_on_top: float | None
    offers: dict[str, int]
    flip_by_party: dict[str, float]


def count_habits(games: Sequence[list[int]], deals: Array, seats: Array, rules: Rules) -> Habits:
    """Replay each game's actions on its deal, and watch the player in its entry of `seats`."""
    lengths = np.array([len(game) for game in games])
    moves = np.zeros((lengths.max(), len(games)), np.int8)
    for index, game in enumerate(games):
        moves[: len(game), index] = game
    batch = BatchEnv(
        len(games), rules=rules, observation="table", auto_reset=False, illegal_action="forfeit"
    )
    stacks: Counter[tuple[int, int]] = Counter()  # by size, and whether a Bad is on top
    offers: Counter[tuple[int, int, int]] = Counter()  # by Bads, Goods, and whether it flipped
    step = batch.reset(seeds=deals)
    for actions in moves:
        watched = np.flatnonzero((step.player == seats) & (actions != FORFEIT))
        rows, chosen = step.observation[watched], actions[watched]
        sent = rows[(rows[:, at.PHASE.start + BUILDING] == 1) & (chosen == PASS)]
        stacks.update(zip(_first(sent, at.STACK_SIZE), _first(sent, at.STACK_BADS), strict=True))
        free = (rows[:, at.PHASE.start + OFFERED] == 1) & (step.action_mask[watched, PASS] == 1)
        party = _first(rows[free], at.PARTY_BADS), _first(rows[free], at.PARTY_GOODS)
        offers.update(zip(*party, (chosen[free] == FLIP).tolist(), strict=True))
        step = batch.step(np.where(actions == FORFEIT, step.action_mask.argmin(axis=1), actions))

    total, sizes = stacks.total(), sorted({size for size, _ in stacks})
    shares = {size: (stacks[size, 0] + stacks[size, 1]) / total for size in sizes}
    counts = {
        spell((goods, bads)) or "empty": (offers[bads, goods, 0], offers[bads, goods, 1])
        for bads, goods, _ in sorted(offers)
    }
    return Habits(
        stacks=total,
        stack_sizes={str(size): share for size, share in shares.items()},
        mean_stack_size=sum(size * share for size, share in shares.items()) if total else None,
        bad_on_top=sum(stacks[size, 1] for size in sizes) / total if total else None,
        offers={party: passed + flipped for party, (passed, flipped) in counts.items()},
        flip_by_party={party: pair[1] / sum(pair) for party, pair in counts.items()},
    )


def _first(rows: Array, spot: at.Spot) -> list[int]:
    """A feature's first number in each row: that of the observer, or of the top card."""
    return rows[:, spot.start : spot.start + spot.width].sum(axis=1).tolist()
