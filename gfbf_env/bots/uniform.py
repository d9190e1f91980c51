"""The bot `random`."""

from gfbf_env.bots.arrays import count_legal
from gfbf_env.support.arrays import Array


class RandomBot:
    """Every legal action is equally likely."""

    observation = "table"

    def probabilities(self, observations: Array, action_masks: Array) -> Array:
        return action_masks / count_legal(action_masks)[:, None]
