"""Bots with a state, for tests."""

import numpy as np

from gfbf_env import Action


class Counting:
    """Counts its turns. It is keen to flip on even ones, and to pass on odd ones."""

    observation, state_size = "table", 2

    def step(self, observations, action_masks, states):
        weights = action_masks.astype(float)
        odd = states[:, 0] % 2 == 1
        weights[~odd, Action.FLIP] *= 9
        weights[odd, Action.PASS] *= 9
        return weights / weights.sum(axis=1, keepdims=True), states + np.array([1, 0])


class Scripted:
    """Takes its legal actions in rotation, so that it needs no generator."""

    observation, state_size = "table", 1

    def step(self, observations, action_masks, states):
        choice = states[:, 0].astype(int) % action_masks.sum(axis=1)
        chosen = (action_masks.cumsum(axis=1) == choice[:, None] + 1) & (action_masks > 0)
        return chosen.astype(float), states + 1


class ScriptedByViews:
    """The same policy as `Scripted`, one game at a time."""

    def new_player(self, rng):
        return _Rotation()


class _Rotation:
    turns = -1

    def act(self, view):
        self.turns += 1
        legal = np.flatnonzero(view.action_mask)
        return legal[self.turns % len(legal)]


class Always:
    """Takes the first legal action, or the last."""

    observation = "table"

    def __init__(self, last):
        self.last, self.name = last, "last" if last else "first"

    def probabilities(self, observations, action_masks):
        places = np.arange(1, 8) if self.last else np.arange(7, 0, -1)
        return np.eye(7)[(action_masks * places).argmax(axis=1)]
