"""The settings of PPO in self-play."""

from typing import Literal

from pydantic import Field

from gfbf_env.learn.common import schedules
from gfbf_env.learn.common.config import Precision, RunConfig, Share, Weight, Whole, check_rollout
from gfbf_env.learn.descent.config import DescentConfig, why_no_descent
from gfbf_env.rules import Rules

_SHARED_WITH_DESCENT = ("rules", "seed", "hidden", "device", "precision")


class PPOConfig(RunConfig):
    """Masked PPO, with one network in every seat.

    RunConfig adds `rules`, `seed`, `moves` (total timesteps) and `hidden` (the layers' widths).
    The magnet is a slow moving average of the network's weights.
    """

    algorithm: Literal["ppo"] = Field("ppo", description="The algorithm")
    precision: Precision = "auto"
    games: Whole = Field(1024, ge=1, description="Games played side by side")
    steps: Whole = Field(64, ge=8, description="Moves in each game for one rollout")
    epochs: Whole = Field(1, ge=1, description="Passes over each rollout")
    minibatch: Whole = Field(2048, ge=2, description="Decisions in each gradient step")
    learning_rate: float = Field(2e-3, gt=0, description="Adam's step size, which falls linearly")
    final_learning_rate: Weight = Field(1e-4, description="The step size at the end")
    clip: float = Field(0.2, gt=0, description="PPO's limit on the probability ratio")
    value_weight: Weight = Field(1.0, description="The weight of the value loss")
    max_grad_norm: float = Field(1.0, gt=0, description="The norm that gradients are clipped to")
    discount: Share = Field(0.985, description="Gamma, applied once for each round")
    gae_lambda: Share = Field(0.9, description="GAE's lambda, for each decision")
    entropy: Weight = Field(0.04, description="The entropy bonus, which falls linearly")
    final_entropy: Weight = Field(0.005, description="The entropy bonus at the end")
    magnet_weight: Weight = Field(0.2, description="The weight of the KL penalty toward the magnet")
    magnet_rate: Share = Field(
        0.03, description="The magnet's Polyak rate, for each update; 0 fixes it"
    )
    random_starts: Share = Field(
        0.1, description="The share of games that start from a random position"
    )
    critic_sees_cards: bool = Field(
        True, description="Whether the critic is given the hidden cards"
    )
    average_rate: float = Field(
        0.05, gt=0, le=1, description="The Polyak rate of the exported weights, for each update"
    )
    exploiter_share: Share = Field(
        0.0, description="The share of games with an exploiter in one seat"
    )
    exploiter_entropy: Weight = Field(0.03, description="The exploiter's entropy bonus")
    exploiter_life: Whole = Field(
        200, ge=1, description="Updates before the exploiter restarts from the policy"
    )
    past_share: Share = Field(
        0.2, description="The share of games alone among one of the last eight snapshots"
    )
    past_every: Whole = Field(40, ge=1, description="Updates between snapshots")
    handover: bool = Field(
        False, description="Whether the open-deck `champion-v1` moves once the deal is known"
    )
    descent_moves: Whole = Field(
        0,
        ge=0,
        description="How many of `moves` go on a warm start by [descent](#descent)",
    )
    rivals: Whole = Field(
        0, ge=0, le=64, description="How many opponents to train for a final league"
    )
    rival_moves: Whole = Field(13_000_000, ge=1, description="How many of `moves` train each rival")
    league_moves: Whole = Field(
        32_000_000, ge=1, description="How many of `moves` go on the league"
    )
    spar_with_heuristic: bool = Field(
        False, description="Whether `heuristic` is half of the league's opponents"
    )

    @property
    def self_play_moves(self) -> int:
        league = self.rivals * self.rival_moves + self.league_moves if self.rivals else 0
        return self.moves - self.descent_moves - league

    def schedule(self, progress: float) -> tuple[float, float]:
        """The learning rate and the entropy bonus, this far through the run."""
        return (
            schedules.linear(self.learning_rate, self.final_learning_rate, progress),
            schedules.linear(self.entropy, self.final_entropy, progress),
        )

    def descent(self) -> DescentConfig:
        """The settings of the first `descent_moves`."""
        shared = {name: getattr(self, name) for name in _SHARED_WITH_DESCENT}
        return DescentConfig(moves=self.descent_moves, **shared)

    def model_post_init(self, _: object) -> None:
        check_rollout(self.games, self.steps)
        if self.exploiter_share + self.past_share > 1:
            raise ValueError("exploiter_share and past_share must add up to at most 1")
        if self.handover and (self.rules != Rules(num_players=2) or self.observation == "table"):
            raise ValueError("handover needs the standard two-player game, and the card count")
        if self.self_play_moves < 1:
            raise ValueError(
                f"moves must be over {self.moves - self.self_play_moves:,}, since it includes "
                "descent_moves, and with rivals, their rival_moves and league_moves"
            )
        if self.spar_with_heuristic and (not self.rivals or self.observation == "table"):
            raise ValueError("spar_with_heuristic needs rivals, and the card count")
        if self.handover and self.rivals:
            raise ValueError("handover and rivals cannot be used together")
        if self.descent_moves and (reason := why_no_descent(self.rules)):
            raise ValueError(reason)
