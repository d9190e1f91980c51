"""The bot `solver`: one round's equilibrium of the two-player open-deck game, as a table.

Rebuild its file with: gfbf solve --out gfbf_env/bots/shipped/solver.onnx --overwrite
"""

import functools
import math
from typing import cast

import numpy as np

from gfbf_env.bots.champion import FOLDER
from gfbf_env.bots.onnx_file import OUTPUT, OnnxPolicy, open_model
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.cards import MAX_CARDS
from gfbf_env.engine import layout
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

KNOWN = "known"  # a solved bot's second output: whether its table holds the observation
# With any other option changed, the table's moves are those of another game.
_HARMLESS = {"num_players", "open_deck", "max_rounds", "direction", "greedy_to"}
_THIRD_SEAT = layout.observation_layout()["seated"].start + 2
_UNSEEN = [layout.observation_layout()[name] for name in ("unseen_goods", "unseen_bads")]
_GOODS, _BADS = Rules(2).deck
_LEFT_OUT = _GOODS + _BADS - 2 * Rules(2).hand_size
# The Goods and Bads that may be left out unseen, and the ways for that to happen.
_GUESSES = {
    (goods, _LEFT_OUT - goods): math.comb(_GOODS, goods) * math.comb(_BADS, _LEFT_OUT - goods)
    for goods in range(_LEFT_OUT + 1)
}


class SolverBot:
    """With a secret deal, it averages its table over the cards that may be left out.

    The table lacks the positions that its own moves never lead to. There it plays at random, as
    any solved bot's file does.
    """

    observation = "table"

    def __init__(self, table: OnnxPolicy) -> None:
        self._table = table

    def table_weights(self, observations: Array, action_masks: Array) -> Array:
        """[n, 7], in proportion to its chances. A row is zero where the table has no answer."""
        weights = self._look_up(observations, action_masks)
        if (lost := ~weights.any(axis=1)).any():
            for left_out, ways in _GUESSES.items():
                rows = _shown(observations[lost], left_out)
                weights[lost] += ways * self._look_up(rows, action_masks[lost])
        return weights

    def probabilities(self, observations: Array, action_masks: Array) -> Array:
        if observations[:, _THIRD_SEAT].any():  # it was loaded with no rules
            raise ValueError("it has a solution only for two players")
        weights = self.table_weights(observations, action_masks)
        weights = np.where(weights.any(axis=1, keepdims=True), weights, action_masks)
        return weights / weights.sum(axis=1, keepdims=True)

    def _look_up(self, *inputs: Array) -> Array:
        chances, known = self._table.run([OUTPUT, KNOWN], *inputs)
        return chances.astype(np.float64) * known


def make_solver() -> LoadedBot:
    file = _shipped()
    policy = SolverBot(cast(OnnxPolicy, file.policy))
    return LoadedBot(policy, "solver", file.rules, file.metadata, pure=True, digest=file.digest)


def why_no_solution(rules: Rules) -> str | None:
    if rules.num_players == 2 and rules.changes().keys() <= _HARMLESS:
        return None
    return (
        f"solver has no solution for the rules {rules}, only for the standard game of two players. "
        "Choose another bot, or solve other open-deck rules with gfbf solve --out"
    )


@functools.cache
def _shipped() -> LoadedBot:
    return open_model((FOLDER / "solver.onnx").read_bytes(), "solver")


def _shown(observations: Array, left_out: tuple[int, int]) -> Array:
    """The observations as they would be if these cards were shown. Impossible ones match no key."""
    rows = observations.copy()
    for where, count in zip(_UNSEEN, left_out, strict=True):
        width = where.stop - where.start
        tallies = [layout.tally(number, width) for number in range(MAX_CARDS + 1)]
        rows[:, where] = np.array(tallies, np.int8)[rows[:, where].sum(axis=1) - count]
    return rows
