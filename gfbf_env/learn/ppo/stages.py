"""PPO with a warm start by exploitability descent, or a final league of rivals, as one run.

Descent's bot has no deep holes but is timid, since it fears a responder who knows the deal.
Self-play that is pulled toward it learns to use the card count without opening new holes.

With three players or more, each run of self-play settles on habits of its own, and does badly alone
at a table with other habits. Rivals are short runs from other seeds, to practise against.
"""

import numpy as np
from torch import nn

from gfbf_env.bots.loading import load_bot
from gfbf_env.engine.generator import seed_words
from gfbf_env.learn.common.hooks import NO_HOOKS, Hooks
from gfbf_env.learn.common.state import load_parts, save_parts
from gfbf_env.learn.common.trainer import Metrics, StateDict, Trainer
from gfbf_env.learn.descent.trainer import DescentTrainer
from gfbf_env.learn.ppo.config import PPOConfig
from gfbf_env.learn.ppo.trainer import PPOTrainer

_RIVAL_STREAM = 5
_RIVALS_SHARE = 0.6


def make_trainer(config: PPOConfig, hooks: Hooks = NO_HOOKS) -> Trainer:
    return (StagedTrainer if config.descent_moves or config.rivals else PPOTrainer)(config, hooks)


class StagedTrainer:
    """The hooks apply to self-play and to the league. Rivals are default runs."""

    def __init__(self, config: PPOConfig, hooks: Hooks) -> None:
        self._config = config
        self._stages: dict[str, DescentTrainer | PPOTrainer] = {}
        if config.descent_moves:
            if hooks.network is not None or hooks.start_from is not None:
                raise ValueError("descent_moves makes the first network: give none of your own")
            self._stages["descent"] = DescentTrainer(config.descent())
        self._main = PPOTrainer(_lasting(config, config.self_play_moves), hooks)
        self._last = self._stages["self_play"] = self._main
        self._rivals = [PPOTrainer(each) for each in _rival_configs(config)]
        self._stages |= {f"rival{i}": rival for i, rival in enumerate(self._rivals)}
        if config.rivals:
            self._last = self._stages["league"] = PPOTrainer(_league_config(config), hooks)
        self._seat_rivals()

    @property
    def moves(self) -> int:
        """A stage that ran over its length counts as its length, so that no later one is cut."""
        earlier = [*self._stages.values()][:-1]
        return sum(min(each.moves, each.config.moves) for each in earlier) + self._last.moves

    def update(self) -> Metrics:
        unfinished = (each for each in self._stages.values() if each.moves < each.config.moves)
        stage = next(unfinished, self._last)
        if self._rivals and stage is self._last and not stage.moves:
            self._last.start_from(self._main.average)
        metrics = stage.update()
        if isinstance(stage, DescentTrainer):
            self._main.start_from(stage.policy())
        if stage in self._rivals:
            return {f"rival_{name}": value for name, value in metrics.items()}
        return metrics

    def policy(self) -> nn.Module:
        return (self._last if self._last.moves else self._main).policy()

    def state_dict(self) -> StateDict:
        return save_parts(self._stages) | {"moves": np.array(self.moves)}

    def load_state_dict(self, state: StateDict) -> None:
        load_parts(self._stages, state)
        self._seat_rivals()  # loading made new networks
        if self._rivals and self._rivals[0].moves:
            # Self-play is over, so any change in the run's length goes to the league.
            main, league = self._main, self._last
            others = self.moves - min(main.moves, main.config.moves)
            change = main.config.moves - (int(state["moves"]) - others)
            main.config = _lasting(main.config, main.config.moves - change)
            league.config = _lasting(league.config, max(league.config.moves + change, 1))

    def _seat_rivals(self) -> None:
        rivals = [rival.average for rival in self._rivals]
        sparring = len(rivals) * self._config.spar_with_heuristic
        self._last.rivals = [*rivals, *[load_bot("heuristic", rules=self._config.rules)] * sparring]


def _lasting(config: PPOConfig, moves: int) -> PPOConfig:
    return config.model_copy(update={"moves": moves})


def _rival_configs(config: PPOConfig) -> list[PPOConfig]:
    """Default self-play without past versions. Every other one also goes without the magnet."""
    names = ("rules", "observation", "device", "precision", "games", "steps", "minibatch")
    shared = {name: getattr(config, name) for name in names}
    base = PPOConfig(moves=config.rival_moves, past_share=0.0, **shared)
    seeds = seed_words(config.seed, config.rivals, _RIVAL_STREAM).tolist()
    return [
        base.model_copy(update={"seed": seed >> 1, "magnet_weight": base.magnet_weight * (i % 2)})
        for i, seed in enumerate(seeds)
    ]


def _league_config(config: PPOConfig) -> PPOConfig:
    halved = ("learning_rate", "entropy", "magnet_weight")
    return config.model_copy(
        update={name: getattr(config, name) / 2 for name in halved}
        | {"moves": config.league_moves, "past_share": _RIVALS_SHARE * (1 - config.exploiter_share)}
    )
