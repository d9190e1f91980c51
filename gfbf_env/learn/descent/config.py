"""The settings of exploitability descent."""

from typing import Literal

from pydantic import Field

from gfbf_env.learn.common import schedules
from gfbf_env.learn.common.config import Precision, RunConfig, Share, Whole
from gfbf_env.rules import Rules


class DescentConfig(RunConfig):
    """A two-player "table" bot, trained against its own exact best response."""

    algorithm: Literal["descent"] = Field("descent", description="The algorithm")
    observation: Literal["table"] = Field("table", description="The bot's observation level")
    precision: Precision = "auto"
    positions: Whole = Field(
        48,
        ge=1,
        le=65_536,
        description="Starts of rounds sampled for a gradient step, in each role",
    )
    steps: Whole = Field(150, ge=1, description="Gradient steps between exact best responses")
    learning_rate: float = Field(2e-3, gt=0, description="Adam's step size, which falls linearly")
    final_learning_rate: float = Field(5e-5, gt=0, description="The step size at the end")
    temperature: float = Field(0.05, gt=0, description="The temperature of the responder's softmax")
    final_temperature: float = Field(0.003, gt=0, description="The temperature at the end")
    entropy: float = Field(0.01, gt=0, description="The entropy bonus")
    final_entropy: float = Field(2e-4, gt=0, description="The entropy bonus at the end")
    discount: Share = Field(0.999, description="Gamma, applied once for each round")
    focus: Share = Field(
        0.7,
        description="The share of those starts drawn by the responder's visits, and not uniformly",
    )
    revival: Share = Field(
        0.03,
        description="Added to a good action's gradient weight, so that a rare one can recover",
    )
    imitate_after: Whole = Field(
        0, ge=0, description="The moves after which it imitates the solver; 0 is never"
    )
    imitation_rate: float = Field(1.5e-3, gt=0, description="The first step size of that imitation")

    def schedule(self, progress: float) -> tuple[float, float, float]:
        """The learning rate, the temperature and the entropy bonus, this far through the run."""
        return (
            schedules.linear(self.learning_rate, self.final_learning_rate, progress),
            schedules.geometric(self.temperature, self.final_temperature, progress),
            schedules.geometric(self.entropy, self.final_entropy, progress),
        )

    def model_post_init(self, _: object) -> None:
        if reason := why_no_descent(self.rules):
            raise ValueError(reason)


def why_no_descent(rules: Rules) -> str | None:
    from gfbf_env.solver.limits import why_not_solvable

    reason = why_not_solvable(rules)
    return reason and f"descent needs an exact best response, and {reason}"
