"""The three stages: regret matching on a table, a network that copies it, and descent."""

import functools

import numpy as np
import torch
from torch import nn

from gfbf_env.bots.champion import make_champion
from gfbf_env.bots.onnx_file import graph_of
from gfbf_env.engine.layout import COUNTS_SIZE
from gfbf_env.learn.common.columns import saved_columns
from gfbf_env.learn.common.module_bot import ModuleBot
from gfbf_env.learn.common.state import Part, load_parts, nest, nested, save_parts
from gfbf_env.learn.common.trainer import Metrics, StateDict
from gfbf_env.learn.tabular.config import TabularConfig
from gfbf_env.learn.tabular.descent import Descent
from gfbf_env.learn.tabular.distillation import Student
from gfbf_env.learn.tabular.teacher import Teacher
from gfbf_env.networks.onnx_layers import plain_layers
from gfbf_env.rules import Rules

_STEPS_IN_AN_UPDATE = 100


class TabularTrainer:
    def __init__(self, config: TabularConfig) -> None:
        self.config = config
        self.moves = 0  # the table's views and the network's decisions that learned, then rounds
        self.table: Descent | None = None
        self._fitting = _Fitting(config) if config.descent_share < 1 else None

    def update(self) -> Metrics:
        config = self.config
        rng = np.random.default_rng([config.seed, self.moves])
        if self._fitting and not self.table and not self._fitting.is_done(self.moves):
            self.moves, metrics = self._fitting.update(self.moves, rng)
            return metrics
        if not self.table:
            self.table = Descent(config)
            self.table.start_from(ModuleBot(self.policy(), config.observation).probabilities)
        rounds = min(config.phase_rounds, config.moves - self.moves)
        self.moves += rounds
        return self.table.learn(rounds, rng)

    def policy(self) -> nn.Sequential:
        if self._fitting:
            return self._fitting.student.network.on_whole_observations(COUNTS_SIZE)
        return _champions_network()

    def state_dict(self) -> StateDict:
        state = {"moves": np.array(self.moves)}
        if self._fitting:
            state |= self._fitting.state_dict(self.moves)
        return state | (nest("descent", self.table.state_dict()) if self.table else {})

    def load_state_dict(self, state: StateDict) -> None:
        self.moves = int(state["moves"])
        if self._fitting:
            self._fitting.load_state_dict(state)
        if saved := nested(state, "descent"):
            self.table = Descent(self.config)
            self.table.load_state_dict(saved)


@functools.cache
def _champions_network() -> nn.Sequential:
    parts: list[nn.Module] = []
    for weight, bias in plain_layers(graph_of(make_champion(Rules(2), version=2))).layers:
        layer = nn.utils.skip_init(nn.Linear, *weight.shape[::-1])
        layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
        parts += [layer, nn.ReLU()]
    return nn.Sequential(*parts[:-1])


class _Fitting:
    """The first two stages."""

    def __init__(self, config: TabularConfig) -> None:
        self._config, self._table_updates = config, 0
        self._end = (1 - config.descent_share) * config.moves
        self._teacher = Teacher(config)
        self.student = Student(config, self._teacher)

    def is_done(self, moves: int) -> bool:
        return moves >= self._end

    def update(self, moves: int, rng: np.random.Generator) -> tuple[int, Metrics]:
        """Returns the moves so far, too."""
        config, student = self._config, self.student
        metrics: Metrics = {}
        if moves < config.table_share * self._end:
            learned, metrics = self._teacher.update(self._table_updates, rng)
            self._table_updates += 1
            moves += learned
            if moves < self._end:  # or else the stage would end with an untrained network
                return moves, metrics
        before, steps = int(student.optimiser.steps), min(config.steps, _STEPS_IN_AN_UPDATE)
        done = moves + config.minibatch * np.arange(steps)
        left = np.maximum(1 - done / self._end, 0) / (1 - config.table_share)
        if not before and not left[-1]:  # its only update gets the whole schedule
            left = np.linspace(1, 0, steps, endpoint=False)
        metrics["policy/distance"] = student.learn(config.learning_rate * left, rng)
        if before // config.steps < (before + steps) // config.steps:
            metrics["policy/exploiter_return"] = student.meet_exploiter(rng)
        return moves + config.minibatch * steps, metrics

    def state_dict(self, moves: int) -> StateDict:
        student, is_learning = self.student, moves < self._config.table_share * self._end
        own = {"errors": student.errors.copy(), "visits": student.visits.copy()}
        own |= {"table_updates": np.array(self._table_updates)}
        table = nest("table", self._teacher.state_dict(is_learning))
        return save_parts(self._parts()) | student.network.columns.state_dict() | own | table

    def load_state_dict(self, state: StateDict) -> None:
        self._table_updates = int(state["table_updates"])
        columns = saved_columns(state, self.student.network.columns, self._config.observation)
        if not np.array_equal(columns.obs, self.student.network.columns.obs):
            self.student = Student(self._config, self._teacher, columns)
        self._teacher.load_state_dict(nested(state, "table"))
        self.student.errors[:], self.student.visits[:] = state["errors"], state["visits"]
        load_parts(self._parts(), state)

    def _parts(self) -> dict[str, Part]:
        return {"network": self.student.network, "soap": self.student.optimiser}
