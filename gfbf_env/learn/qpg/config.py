"""The settings of self-play by Q-based policy gradients."""

from typing import Literal

from pydantic import Field

from gfbf_env.learn.common import schedules
from gfbf_env.learn.common.config import Layers, RunConfig, Share, Whole, check_rollout


class QPGConfig(RunConfig):
    """One network in every seat, led by a critic that values each action for each player."""

    algorithm: Literal["qpg"] = Field("qpg", description="The algorithm")
    critic_hidden: Layers = Field([128, 96], description="The widths of the critic's layers")
    games: Whole = Field(2048, ge=1, description="Games played side by side")
    steps: Whole = Field(16, ge=8, description="Moves in each game for one rollout")
    minibatches: Whole = Field(8, ge=1, description="Gradient steps in each update")
    learning_rate: float = Field(1e-3, gt=0, description="The policy's step size")
    final_learning_rate: float = Field(
        2.5e-5, gt=0, description="The policy's step size at the end"
    )
    critic_rate: float = Field(2e-3, gt=0, description="The critic's step size")
    final_critic_rate: float = Field(1.5e-4, gt=0, description="The critic's step size at the end")
    entropy: float = Field(0.025, gt=0, description="The entropy bonus, in units of return")
    final_entropy: float = Field(0.005, gt=0, description="The entropy bonus at the end")
    discount: Share = Field(0.995, description="Gamma, applied once for each round")
    trace: Share = Field(
        0.8, description="The lambda of the critic's Retrace targets, for each decision"
    )
    exploration: Share = Field(0.03, description="The share of decisions made uniformly at random")
    revival: Share = Field(
        0.03,
        description="Added to each action's gradient weight, so that a rare one can recover",
    )
    random_starts: Share = Field(
        0.25, description="The share of games that start from a random position"
    )
    average_rate: float = Field(
        0.008, gt=0, le=1, description="The Polyak rate of the exported weights, for each update"
    )

    def schedule(self, progress: float) -> tuple[float, float, float]:
        """The policy's rate, the critic's, and the entropy bonus, this far through the run."""
        return (
            schedules.geometric(self.learning_rate, self.final_learning_rate, progress),
            schedules.geometric(self.critic_rate, self.final_critic_rate, progress),
            schedules.geometric(self.entropy, self.final_entropy, progress),
        )

    def model_post_init(self, _: object) -> None:
        check_rollout(self.games, self.steps)
        if self.minibatches > self.games:
            raise ValueError("minibatches must be at most games, since each takes whole games")
