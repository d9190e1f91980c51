"""The settings of the algorithm `tabular`."""

from typing import Literal

from pydantic import Field

from gfbf_env.learn.common.config import Layers, Precision, RunConfig, Share, Weight, Whole


class TabularConfig(RunConfig):
    """A two-player table that learns against responders, a network that copies it, and descent."""

    algorithm: Literal["tabular"] = Field("tabular", description="The algorithm")
    observation: Literal["counts"] = Field("counts", description="The bot's observation level")
    moves: Whole = Field(66_000_000, ge=1, description="The run's length, rounded up to an update")
    hidden: Layers = Field([192, 192, 192], description="The sizes of the hidden layers")
    checkpoint_seconds: Weight = Field(300.0, description="The time between checkpoints")
    precision: Precision = "auto"
    table_share: float = Field(
        0.2,
        gt=0,
        lt=1,
        description="The table's share of the moves before descent. The network gets the rest",
    )
    sweeps: Whole = Field(6, ge=1, description="Passes over the table in each update")
    warm_up: Whole = Field(25, ge=0, description="Updates before the first exploiter joins")
    exploiters: Whole = Field(
        3,
        ge=1,
        le=16,
        description="Exploiters that oppose the table. Each update renews one",
    )
    told_share: float = Field(
        0.15, gt=0, le=1, description="The share of the table's opponents that see both hands"
    )
    heuristic_share: Share = Field(0.005, description="The share of them that are `heuristic`")
    stalling_cost: Share = Field(
        0.01, description="The bot's penalty for each round against `heuristic`, where a win is 1"
    )
    minibatch: Whole = Field(
        2048, ge=1, le=65_536, description="Decisions in each of the network's gradient steps"
    )
    steps: Whole = Field(
        1500, ge=1, description="Gradient steps between searches for the network's worst errors"
    )
    learning_rate: float = Field(
        0.01, gt=0, description="The network's first step size, which falls linearly to 0"
    )

    descent_share: Share = Field(
        0.0, description="The share of `moves` for descent. At 1, the network is `champion-v2`'s"
    )
    phase_rounds: Whole = Field(
        2_000_000, ge=1, description="Rounds of descent against each fresh responder"
    )
    lookup_size: Whole = Field(
        600_000, ge=1, description="The most observations that the bot file looks up"
    )

    def model_post_init(self, _: object) -> None:
        from gfbf_env.solver.limits import why_not_solvable

        if reason := why_not_solvable(self.rules, every_stack=False):
            raise ValueError(f"tabular needs a table of every position, and {reason}")
        if self.told_share + self.heuristic_share > 1:
            raise ValueError("told_share and heuristic_share must add up to at most 1")
