"""The settings of training on round trees."""

from typing import Literal

from pydantic import Field

from gfbf_env.learn.common.config import Layers, Precision, RunConfig, Share, Weight, Whole
from gfbf_env.rules import Rules


class TreeConfig(RunConfig):
    """RunConfig adds `rules`, `seed`, `moves` and `hidden`. stages.py has the schedules."""

    algorithm: Literal["tree"] = Field("tree", description="The algorithm")
    precision: Precision = "auto"
    critic_hidden: Layers = Field([128, 64], description="The widths of the critic's layers")
    games: Whole = Field(
        4096, ge=1, le=1 << 20, description="Games in progress. An update plays a round of each"
    )
    trees: Whole = Field(256, ge=1, le=1 << 16, description="Rounds searched for a gradient step")
    minibatch: Whole = Field(4096, ge=1, description="The most decisions in a gradient step")
    branch_reach: float = Field(
        0.1, gt=0, le=1, description="The reach probability below which nodes are pruned at random"
    )
    tremble: Share = Field(
        0.05, description="The share of uniform play in reach probabilities, for exploration"
    )
    building_tremble: Share = Field(0.15, description="That share while a learner builds a stack")
    belief_tremble: Share = Field(
        0.15, description="The part of the others' trembles that a player's beliefs allow for"
    )
    discount: Share = Field(0.995, description="Gamma, applied once for each round")
    revival: Share = Field(
        0.02,
        description="Added to an action's gradient weight, so that a rare one can recover",
    )
    learning_rate: float = Field(
        1.5e-3, gt=0, description="The policy's first step size, which scales all its later ones"
    )
    entropy: float = Field(0.003, gt=0, description="The policy's final entropy bonus")
    magnet_weight: Weight = Field(
        0.05, description="The weight of the KL penalty toward the magnet, doubled in self-play"
    )
    magnet_rate: Share = Field(
        0.004, description="The magnet's Polyak rate, for each gradient step"
    )
    average_rate: float = Field(
        0.003, gt=0, le=1, description="The Polyak rate of the exported weights, likewise"
    )
    habit_share: Share = Field(
        0.3,
        description="The share of games where one seat makes half its moves by fixed random odds",
    )
    random_starts: Share = Field(
        0.25, description="The share of games that start from a random position"
    )
    game_rounds: Whole = Field(
        50,
        ge=1,
        description="Rounds after which a game is dropped, unless the stage plays whole games",
    )
    exploiter_share: Share = Field(0.7, description="The share of games with an exploiter")
    heuristic_share: Share = Field(
        0.1, description="The share of games alone among copies of `heuristic`"
    )
    loop_length: Whole = Field(
        6,
        ge=1,
        le=1000,
        description="The moves of training beside an exploiter, as a multiple of self-play's",
    )
    cycles: Whole = Field(
        0,
        ge=0,
        le=1000,
        description="How many times a fresh exploiter attacks, and the policy answers",
    )
    slow_cycles: Whole = Field(
        0, ge=0, le=1000, description="How many longer cycles follow, in whole games"
    )
    handover: bool = Field(
        True, description="In the standard two-player game, whether to [hand over](#two-players)"
    )

    @property
    def hands_over(self) -> bool:
        return self.handover and self.rules == Rules(num_players=2) and self.observation != "table"

    def model_post_init(self, _: object) -> None:
        if self.exploiter_share + self.heuristic_share > 1:
            raise ValueError("exploiter_share and heuristic_share must add up to at most 1")
