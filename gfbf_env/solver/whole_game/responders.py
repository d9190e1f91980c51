"""A best response in a whole game, as a bot."""

import itertools

import numpy as np

from gfbf_env.belief.recall import InfoStateCache
from gfbf_env.bots.protocol import Policy
from gfbf_env.bots.traced import TracedPolicy
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.trace import Trace, holder_after
from gfbf_env.rules import Rules
from gfbf_env.solver.whole_game.response import Response, realisation_plan
from gfbf_env.solver.whole_game.tree import GameTree, hash_rows
from gfbf_env.support.arrays import Array

_TIE = 1e-13
_LOST = -1
_STEP = np.uint64(0x9E3779B97F4A7C15)


class _ByOwnTurns:
    """Its state numbers the observations of its turns so far. Off its table, it plays at random."""

    observation, state_size = "history", 1

    def __init__(self, keys: Array, next_states: Array, actions: Array) -> None:
        order = keys.argsort()
        self._keys, self._next_states, self._actions = (
            x[order] for x in (keys, next_states, actions)
        )

    def step(self, observations: Array, action_masks: Array, states: Array) -> tuple[Array, Array]:
        keys = _keys(states[:, 0].astype(np.int64), hash_rows(observations))
        places = self._keys.searchsorted(keys) % len(self._keys)
        chosen = np.eye(ACTIONS)[self._actions[places]] * action_masks
        known = ((self._keys[places] == keys) & chosen.any(axis=1))[:, None]
        uniform = action_masks / action_masks.sum(axis=1, keepdims=True)
        return np.where(known, chosen, uniform), np.where(
            known, self._next_states[places, None], _LOST
        )


class _ByInformationState(TracedPolicy):
    def __init__(self, actions: dict[str, int]) -> None:
        self._actions = actions

    def probabilities_after(self, trace: Trace, mask: Array, rules: Rules) -> Array:
        action = self._actions.get(_information_state(trace, rules))
        return mask / mask.sum() if action is None else np.eye(ACTIONS)[action]


def responder_policy(response: Response) -> Policy:
    """One that plays in batches, unless it must know more than it sees at its own turns.

    That is its seat's number, against a policy that depends on it, or a move made long ago.
    """
    tree, values = response.tree, response.action_values
    hashes, memories = hash_rows(tree.sets.observation), _memories(tree)
    _, first, memory = np.unique(memories, True, True)
    is_best = values >= values.max(axis=1, keepdims=True) - _TIE
    best_for_all = np.ones((len(first), ACTIONS), np.bool_)
    np.logical_and.at(best_for_all, memory, is_best)
    agreed = best_for_all[memory].sum(axis=1) > 0
    actions = np.where(agreed[:, None], best_for_all[memory], is_best).argmax(axis=1)
    parents = tree.sets.parent
    reached = realisation_plan(tree, np.eye(ACTIONS)[actions])[parents] > 0
    if not agreed[reached].all():
        traces = itertools.compress(tree.traces(), reached)
        texts = (_information_state(trace, tree.rules) for trace in traces)
        return _ByInformationState(dict(zip(texts, actions[reached].tolist(), strict=True)))
    kept, states = first[reached[first]], np.append(memory + 1, 0)
    keys = _keys(states[(parents[kept] - 1) // ACTIONS], hashes[kept])
    return _ByOwnTurns(keys, states[kept], actions[kept])


def _memories(tree: GameTree) -> Array:
    """For each information set, a hash of its player's observations and moves at their turns."""
    memories = np.append(hash_rows(tree.sets.observation), np.uint64(0))
    for rows in tree.depths:
        earlier, action = np.divmod(tree.sets.parent[rows] - 1, ACTIONS)
        before = memories[earlier] + action.astype(np.uint64)
        memories[rows] += (before ^ before >> np.uint64(31)) * _STEP
    return memories[:-1]


def _keys(states: Array, hashes: Array) -> Array:
    return hashes + states.astype(np.uint64) * _STEP


def _information_state(trace: Trace, rules: Rules) -> str:
    return InfoStateCache().recall(trace, rules, holder_after(trace)).text
