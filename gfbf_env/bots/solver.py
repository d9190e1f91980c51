"""The bot `solver`: one round's equilibrium of the two-player open-deck game, as a table.

Rebuild its file with: gfbf solve --out gfbf_env/bots/shipped/solver.onnx --overwrite
"""

import functools
import math
from importlib import resources
from typing import cast

import numpy as np

from gfbf_env.bots.heuristic import HeuristicBot
from gfbf_env.bots.onnx_file import INPUTS, OUTPUT, OnnxPolicy, open_model
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.cards import MAX_CARDS
from gfbf_env.engine import layout
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

KNOWN = "known"  # a solved bot's second output: whether its table holds the observation
# With any other option changed, the table's moves are those of another game.
_HARMLESS = {"num_players", "open_deck", "max_rounds", "direction", "max_stack", "greedy_to"}
_UNSEEN = [layout.observation_layout()[name] for name in ("unseen_goods", "unseen_bads")]


class SolverBot:
    """Plays from its table where it can, and elsewhere as `heuristic` would without counting."""

    observation = "table"

    def __init__(self, table: OnnxPolicy, rules: Rules) -> None:
        self._table = table
        self._fallback = HeuristicBot(rules)
        self._guesses = _left_out_guesses(rules)

    @property
    def has_table(self) -> bool:
        """Whether the table is of these rules."""
        return bool(self._guesses)

    def table_weights(self, observations: Array, action_masks: Array) -> Array:
        """[n, 7], in proportion to its chances. A row is zero where the table has no answer."""
        weights = np.zeros(action_masks.shape)
        for left_out, chance in self._guesses.items():
            feed = dict(zip(INPUTS, (_shown(observations, left_out), action_masks), strict=True))
            chances, known = self._table.session.run([OUTPUT, KNOWN], feed)
            weights += chance * chances * known
        return weights

    def probabilities(self, observations: Array, action_masks: Array) -> Array:
        weights = self.table_weights(observations, action_masks)
        lost = ~weights.any(axis=1)
        if lost.any():
            no_counts = ((0, 0), (0, layout.COUNTS_SIZE - layout.TABLE_SIZE))
            rows = np.pad(observations[lost], no_counts)
            weights[lost] = self._fallback.probabilities(rows, action_masks[lost])
        return weights / weights.sum(axis=1, keepdims=True)


def make_solver(rules: Rules) -> LoadedBot:
    file = _shipped()
    policy = SolverBot(cast(OnnxPolicy, file.policy), rules)
    return LoadedBot(policy, "solver", file.rules, file.metadata, pure=True, digest=file.digest)


@functools.cache
def _shipped() -> LoadedBot:
    return open_model(
        (resources.files("gfbf_env.bots") / "shipped/solver.onnx").read_bytes(), "solver"
    )


def _left_out_guesses(rules: Rules) -> dict[tuple[int, int], int]:
    """The Goods and Bads that may be left out unseen, and the ways for that to happen."""
    if rules.num_players != 2 or rules.changes().keys() - _HARMLESS:
        return {}
    goods, bads = rules.deck
    hidden = 0 if rules.open_deck else goods + bads - 2 * rules.hand_size
    return {
        (some, hidden - some): math.comb(goods, some) * math.comb(bads, hidden - some)
        for some in range(hidden + 1)
    }


def _shown(observations: Array, left_out: tuple[int, int]) -> Array:
    """The observations as they would be if these cards were shown. Impossible ones match no key."""
    if not any(left_out):
        return observations
    rows = observations.copy()
    for where, count in zip(_UNSEEN, left_out, strict=True):
        width = where.stop - where.start
        tallies = [layout.tally(number, width) for number in range(MAX_CARDS + 1)]
        rows[:, where] = np.array(tallies, np.int8)[rows[:, where].sum(axis=1) - count]
    return rows
