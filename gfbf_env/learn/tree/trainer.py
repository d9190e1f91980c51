"""Self-play on round trees, with an exploiter in the loop."""

import copy

import numpy as np
import torch
from torch import nn

from gfbf_env.bots.loading import load_bot
from gfbf_env.learn.common import schedules
from gfbf_env.learn.common.actors import BotActor, SparseActor
from gfbf_env.learn.common.columns import Columns, saved_columns, varying_columns
from gfbf_env.learn.common.handover import frozen_endgame
from gfbf_env.learn.common.networks import PolicyNetwork
from gfbf_env.learn.common.state import Part, Resumable
from gfbf_env.learn.common.trainer import Metrics, StateDict
from gfbf_env.learn.tree.config import TreeConfig
from gfbf_env.learn.tree.learner import (
    ENDGAME_VERSION,
    TreeLearner,
    handing_over,
    make_exploiter,
)
from gfbf_env.learn.tree.rounds import Played, Rounds
from gfbf_env.learn.tree.search import EXPLOITER, HEURISTIC, POLICY, Trees
from gfbf_env.learn.tree.stages import Stage, locate, plan_stages
from gfbf_env.rollouts.games import Actor


class TreeTrainer(Resumable):
    counters = ("moves", "stage", "policy_steps")
    stage = policy_steps = 0

    def __init__(self, config: TreeConfig) -> None:
        self.config, self._stages = config, plan_stages(config)
        self._generator = torch.Generator().manual_seed(config.seed)
        self._rounds = Rounds(config, self._generator)
        self._heuristic = BotActor(load_bot("heuristic", rules=config.rules))
        self._endgame = frozen_endgame(ENDGAME_VERSION) if config.hands_over else None
        self._make_networks(varying_columns(config.rules, config.observation, privileged=False))

    def update(self) -> Metrics:
        """Search one round of every game, and learn from each batch of those trees."""
        index, progress = locate(self._stages, self.moves, self.config.moves)
        stage = self._stages[index]
        if index != self.stage and stage.fresh_exploiter:
            self._exploiter = make_exploiter(copy.deepcopy(self._average), self.config)
        self.stage = index
        rng = np.random.default_rng([self.config.seed, self.moves])

        def learn(trees: Trees) -> None:
            if stage.policy:
                self._main.learn(trees, trees.decisions_of(POLICY), stage.policy.at(progress), rng)
                least = stage.averaging * self.config.average_rate
                rate = schedules.averaging_rate(least, self.policy_steps)
                self._average.move_toward(self._main.network, rate)
                self.policy_steps += 1
            if stage.exploiter:
                rows = trees.decisions_of(EXPLOITER)
                self._exploiter.learn(trees, rows, stage.exploiter.at(progress), rng)

        played = self._rounds.play(stage, progress, self._actors(stage), learn, rng)
        self.moves += played.moves
        # A game that is dropped counts as a draw, so its figures are not those of whole games.
        group = "games" if stage.game_rounds >= self.config.rules.max_rounds else "short_games"
        metrics = {"schedule/stage": index, "loss/value": played.value_loss}
        return metrics | _game_metrics(played, group)

    def policy(self) -> nn.Module:
        """The moving average of the policy's weights, which is steadier than the latest."""
        return self._main.as_bot(self._average)

    def load_state_dict(self, state: StateDict) -> None:
        self._make_networks(saved_columns(state, self._average.columns, self.config.observation))
        super().load_state_dict(state)
        for each in (self._main, self._exploiter, self._exploiter.endgame, self._rounds.critic):
            if each:
                each.refresh()

    def _make_networks(self, columns: Columns) -> None:
        network = PolicyNetwork(columns, self.config.hidden).initialise(self._generator)
        self._main = TreeLearner(network, self.config, self._endgame)
        self._exploiter = make_exploiter(copy.deepcopy(network), self.config)
        self._average: PolicyNetwork = copy.deepcopy(network)

    def _actors(self, stage: Stage) -> list[Actor]:
        """In the order POLICY, EXPLOITER, HEURISTIC."""
        policy = self._main if stage.policy else SparseActor(self._average)
        exploiter = handing_over(self._exploiter, self._exploiter.endgame)
        return [handing_over(policy, self._endgame), exploiter, self._heuristic]

    def parts(self) -> dict[str, Part]:
        return {
            "games": self._rounds.pool,
            "columns": self._average.columns,
            **self._main.parts("network"),
            **self._exploiter.parts("exploiter"),
            "critic": self._rounds.critic.network,
            "critic_soap": self._rounds.critic.optimiser,
            "average": self._average,
        }


def _game_metrics(played: Played, group: str) -> Metrics:
    means = {
        "rounds_each": played.rounds,
        "exploiter_return": played.payoffs[played.seating[:, 0] == EXPLOITER],
        "return_among_heuristics": played.payoffs[played.seating[:, 1] == HEURISTIC],
    }
    return {f"{group}/{name}": float(each.mean()) for name, each in means.items() if len(each)}
