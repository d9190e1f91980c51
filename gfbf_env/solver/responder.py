"""The best response of the two-player game with a known deal, as a bot."""

import numpy as np

from gfbf_env.cards import ACTIONS, FLIP, PASS
from gfbf_env.engine import layout
from gfbf_env.engine.state import OFFERED
from gfbf_env.rules import Rules
from gfbf_env.solver.best_response import BestResponse
from gfbf_env.solver.equilibrium import RoundPlay, policy_of
from gfbf_env.solver.tree import round_tree
from gfbf_env.solver.whole_game.tree import hash_rows
from gfbf_env.support.arrays import Array

_ROUND = layout.observation_layout("history")["round"]
_OWN_FLIPS = slice(layout.FLIPPED_GOODS.start, sum(layout.FLIPPED_GOODS))


class RoundResponder:
    """Its state is how many Goods it means to flip, since with `good_stays` a flip can hide which
    position the round began in. Each round's moves are worked out when they are first needed."""

    observation, state_size = "history", 1

    def __init__(self, response: BestResponse, rules: Rules) -> None:
        # The tree is large and is cached elsewhere, so it is not kept here.
        self._opponent, self._values, self._rules = response.opponent, response.values, rules
        self._rounds: dict[int, tuple[Array, Array]] = {}
        self._index: tuple[Array, Array] | None = None

    def step(self, observations: Array, action_masks: Array, states: Array) -> tuple[Array, Array]:
        choices = self._choices(observations[:, : layout.TABLE_SIZE])
        rounds = observations[:, _ROUND] @ (1 << np.arange(layout.ROUND_BITS))
        actions, wanted = np.zeros((2, len(choices)), np.int64)
        for finished in np.unique(rounds).tolist():
            rows = rounds == finished
            tables = self._round(max(self._rules.max_rounds - finished, 1))
            actions[rows], wanted[rows] = (table[choices[rows]] for table in tables)
        offered = observations[:, layout.PHASE.start + OFFERED] > 0
        flipped = observations[:, _OWN_FLIPS].sum(axis=1)
        wanted = np.where(flipped == 0, wanted, states[:, 0])
        actions[offered] = np.where(flipped < wanted, FLIP, PASS)[offered]
        legal = action_masks[np.arange(len(actions)), actions] > 0
        actions = np.where(legal, actions, action_masks.argmax(axis=1))
        return np.eye(ACTIONS)[actions], wanted[:, None]

    def _choices(self, rows: Array) -> Array:
        """Any number will do for a forced move, which is not among the tree's choices."""
        if self._index is None:
            hashes = hash_rows(round_tree(self._rules).observations)
            self._index = np.sort(hashes), hashes.argsort()
        keys, order = self._index
        return order[keys.searchsorted(hash_rows(rows)) % len(keys)]

    def _round(self, rounds_left: int) -> tuple[Array, Array]:
        """By choice: the action, and at an offer, how many Goods to flip."""
        if rounds_left not in self._rounds:
            tree = round_tree(self._rules)
            reply = BestResponse(tree, self._opponent, self._values).reply(rounds_left)
            plans = np.zeros(len(tree.plan_offer))
            plans[reply.plan] = 1
            flips = np.eye(tree.plan_endings.shape[1])[reply.flips]
            policy = policy_of(tree, RoundPlay(np.empty(0), plans, flips, reply.own_flips))
            wanted = np.zeros(len(policy) + 1, np.int8)  # the last is for NO_CHOICE
            wanted[tree.offer_choices[:, 0]] = reply.flips
            self._rounds[rounds_left] = policy.argmax(axis=1).astype(np.int8), wanted
        return self._rounds[rounds_left]
