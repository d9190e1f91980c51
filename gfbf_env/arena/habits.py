"""How a bot plays, counted from the moves of recorded games."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gfbf_env.cards import FLIP, PASS, spell
from gfbf_env.engine.layout import decode_observation, observation_layout
from gfbf_env.engine.state import BUILDING, OFFERED
from gfbf_env.engine.trace import FORFEIT
from gfbf_env.envs.batch import BatchEnv
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

_PHASE = observation_layout("table")["phase"]
_ROWS_AT_ONCE = 1 << 15  # bounds the memory of decoding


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
    step, tally = batch.reset(seeds=deals), _Tally()
    for actions in moves:
        phase = step.observation[:, _PHASE]
        sends = (phase[:, BUILDING] == 1) & (actions == PASS)
        chooses = (phase[:, OFFERED] == 1) & (step.action_mask[:, PASS] == 1)
        watched = (step.player == seats) & (sends | chooses) & (actions != FORFEIT)
        tally.add(step.observation[watched], actions[watched])
        step = batch.step(np.where(actions == FORFEIT, step.action_mask.argmin(axis=1), actions))
    return tally.habits()


class _Tally:
    def __init__(self) -> None:
        self._waiting: list[tuple[Array, Array]] = []
        self._rows = 0
        self._stacks: Counter[tuple[int, ...]] = Counter()  # by size, and whether a Bad is on top
        self._offers: Counter[tuple[int, ...]] = Counter()  # by Goods, Bads, and whether flipped

    def add(self, rows: Array, actions: Array) -> None:
        if self._rows > _ROWS_AT_ONCE:
            self._count_waiting()
        self._waiting.append((rows, actions))
        self._rows += len(rows)

    def habits(self) -> Habits:
        self._count_waiting()
        stacks, sizes = self._stacks.total(), sorted({size for size, _ in self._stacks})
        shares = {n: (self._stacks[n, 0] + self._stacks[n, 1]) / stacks for n in sizes}
        parties = sorted({key[:2] for key in self._offers}, key=lambda party: party[::-1])
        counts = {
            spell(party) or "empty": (self._offers[(*party, 0)], self._offers[(*party, 1)])
            for party in parties
        }
        return Habits(
            stacks=stacks,
            stack_sizes={str(size): share for size, share in shares.items()},
            mean_stack_size=sum(n * share for n, share in shares.items()) if stacks else None,
            bad_on_top=sum(self._stacks[n, 1] for n in sizes) / stacks if stacks else None,
            offers={party: passed + flipped for party, (passed, flipped) in counts.items()},
            flip_by_party={party: pair[1] / sum(pair) for party, pair in counts.items()},
        )

    def _count_waiting(self) -> None:
        rows, actions = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting, self._rows = [], 0
        features = decode_observation(rows)
        sent = features["phase"][:, BUILDING] == 1
        stacks = np.column_stack([features["stack_size"], features["stack_bads"][:, 0]])
        party = features["party_goods"][:, 0], features["party_bads"][:, 0]
        offers = np.column_stack([*party, actions == FLIP])
        self._stacks.update(map(tuple, stacks[sent].tolist()))
        self._offers.update(map(tuple, offers[~sent].tolist()))
