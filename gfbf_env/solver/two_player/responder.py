"""The bracket's responder as a bot, which works out its belief from its own observations."""

from typing import NamedTuple

import numpy as np

from gfbf_env.cards import ACTIONS, FLIP, PASS
from gfbf_env.compiling.jit import compiled, kernel
from gfbf_env.engine.layout import ROUND_BITS, decode_observation
from gfbf_env.engine.state import BUILDING, OFFERED
from gfbf_env.solver.two_player.backups import (
    Backup,
    Model,
    best_reply,
    make_backup,
    update_belief,
    view_after,
)
from gfbf_env.solver.two_player.plans import building_move, flips_code
from gfbf_env.solver.two_player.trees import CODES, branch_key, count_branches
from gfbf_env.solver.two_player.views import NO_SEAT, RECIPIENT, opening_beliefs, view_keys
from gfbf_env.support.arrays import Array

_ROUND, _VIEW, _BELIEF = range(3)  # a state's parts. The first two count from 1, and 0 is for none


class _Turns(NamedTuple):
    """What each observation shows. Flips are the recipient's Goods and Bads, then the owner's."""

    round: Array
    views: Array  # if this is the player's first turn of the round; else it may be any, or -1
    phase: Array
    stack_size: Array
    sent: Array
    flips: Array
    last_sent: Array
    last_flips: Array


class BeliefResponder:
    """Its state is the view and the belief with which it began the round."""

    observation = "history"

    def __init__(self, model: Model, values: Array, counts_cards: bool) -> None:
        self._model, self._values, self._counts_cards = model, values, counts_cards
        joint = opening_beliefs(model.views)
        # For a game that began elsewhere, or an opponent who did what the bot never does.
        guesses = np.where(joint.any(axis=1, keepdims=True), joint, model.views.seats != NO_SEAT)
        self._priors = guesses / guesses.sum(axis=1, keepdims=True)
        self.state_size = _BELIEF + joint.shape[1]

    def step(self, observations: Array, action_masks: Array, states: Array) -> tuple[Array, Array]:
        turns, states = self._read(observations), states.astype(np.float64)
        actions, backup = np.zeros(len(states), np.int64), make_backup(self._model, np.float64)
        chooses = action_masks.sum(axis=1) > 1
        _respond(self._model, self._values, self._priors, turns, chooses, backup, states, actions)
        legal = action_masks[np.arange(len(actions)), actions] > 0
        return np.eye(ACTIONS)[np.where(legal, actions, action_masks.argmax(axis=1))], states

    def _read(self, observations: Array) -> _Turns:
        seen, keys = decode_observation(observations), self._model.views.keys

        def piles(name: str) -> Array:
            return np.stack([seen[f"{name}_goods"], seen[f"{name}_bads"]], axis=-1)

        def flips(owner: Array, goods: Array, others: Array) -> Array:
            by_place = np.stack([goods[:, :2], others[:, :2, 0]], axis=-1)
            return np.where(owner[:, :1, None], by_place[:, ::-1], by_place).reshape(-1, 4)

        role, known = 1 - seen["owner"][:, 0], piles("known")[:, :2] * self._counts_cards
        other_size = seen["hand_size"][:, 1] + seen["stack_size"] * (role == RECIPIENT)
        own = role, piles("hand"), seen["unseen_goods"], other_size, piles("party")[:, :2], known
        wanted = view_keys(*own)
        places = keys.searchsorted(wanted) % len(keys)
        past = (seen[f"past_{name}"][:, 0] for name in ("owner", "flipped_goods", "flipped_other"))
        return _Turns(
            seen["round"] @ (1 << np.arange(ROUND_BITS)),
            np.where(keys[places] == wanted, places, -1),
            seen["phase"].argmax(axis=1),
            seen["stack_size"],
            seen["stack_sent"],
            flips(seen["owner"], seen["flipped_goods"], seen["flipped_other"]),
            seen["past_stack_sent"][:, 0].copy(),
            flips(*past),
        )


@kernel
def _respond(
    model: Model,
    values: Array,
    priors: Array,
    turns: _Turns,
    chooses: Array,
    backup: Backup,
    states: Array,
    actions: Array,
) -> None:
    for row, state in enumerate(states):
        view, belief = int(state[_VIEW]) - 1, state[_BELIEF:]
        if state[_ROUND] != turns.round[row] + 1:
            follows = _learn(model, view, turns.last_sent[row], turns.last_flips[row], belief)
            view = turns.views[row]
            state[_ROUND], state[_VIEW] = turns.round[row] + 1, view + 1
            if view != follows:
                for deck in range(len(belief)):
                    belief[deck] = priors[view, deck]
        if view >= 0 and chooses[row]:
            for deck in range(len(belief)):
                belief[deck] = np.float32(belief[deck])  # as the round's later turns will get it
            later = values[max(len(values) - 2 - turns.round[row], 0)]
            best_reply(model, view, belief, later, backup)
            actions[row] = _move(model, model.views.tree[view], turns, row, backup.marks)


@compiled
def _learn(model: Model, view: int, sent: int, flips: Array, belief: Array) -> int:
    """Update the belief by the round that began at `view`. Returns the view after it, or -1."""
    if view < 0:
        return -1
    trees, tree = model.trees, model.views.tree[view]
    key = _key(sent, flips)
    for branch in range(count_branches(trees, tree)):
        if trees.keys[trees.first_branch[tree] + branch] == key:
            return (
                view_after(model, view, branch)
                if update_belief(model, view, branch, belief)
                else -1
            )
    return -1


@compiled
def _move(model: Model, tree: int, turns: _Turns, row: int, marks: Array) -> int:
    """The move of the marked reply."""
    trees = model.trees
    if turns.phase[row] == BUILDING:
        plan = 0
        while not marks[trees.plan_nodes[tree, plan]]:
            plan += 1
        size, bads = trees.plan_stacks[tree, plan]
        return building_move(size, bads, turns.stack_size[row])
    passing = _key(turns.sent[row], turns.flips[row])
    for branch in range(count_branches(trees, tree)):
        key = trees.keys[trees.first_branch[tree] + branch]
        same_turn = turns.phase[row] == OFFERED and key // CODES == passing // CODES
        if marks[branch] and (key == passing or same_turn):
            return PASS
    return FLIP


@compiled
def _key(sent: int, flips: Array) -> int:
    return branch_key(sent, flips[0], flips[1], flips_code(flips[0], flips[1], flips[2], flips[3]))
