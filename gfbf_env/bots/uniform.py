"""The bot `random`."""

from gfbf_env.engine.state import Array


class RandomBot:
    """Every legal action is equally likely."""

    observation = "table"

    def probabilities(self, observations: Array, action_masks: Array) -> Array:
        return action_masks / action_masks.sum(axis=1, keepdims=True)
