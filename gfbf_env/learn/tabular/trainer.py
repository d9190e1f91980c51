"""The two stages: the table learns against responders, and then the network learns the table."""

import numpy as np
from torch import nn

from gfbf_env.engine.layout import COUNTS_SIZE
from gfbf_env.learn.common.columns import saved_columns
from gfbf_env.learn.common.state import Part, load_parts, nest, save_parts
from gfbf_env.learn.common.trainer import Metrics, StateDict
from gfbf_env.learn.tabular.config import TabularConfig
from gfbf_env.learn.tabular.distillation import Student
from gfbf_env.learn.tabular.teacher import Teacher
from gfbf_env.support.arrays import Array

_STEPS_IN_AN_UPDATE = 100


class TabularTrainer:
    def __init__(self, config: TabularConfig) -> None:
        self.config = config
        self.moves = 0  # the table's views, and then the network's decisions, that have learned
        self._table_updates = 0
        self._teacher = Teacher(config)
        self._student = Student(config, self._teacher)

    def update(self) -> Metrics:
        config, student = self.config, self._student
        rng = np.random.default_rng([config.seed, self.moves])
        metrics: Metrics = {}
        if self.moves < config.table_share * config.moves:
            learned, metrics = self._teacher.update(self._table_updates, rng)
            self._table_updates += 1
            self.moves += learned
            if self.moves < config.moves:  # or else the run would end with an untrained network
                return metrics
        before, steps = int(student.optimiser.steps), min(config.steps, _STEPS_IN_AN_UPDATE)
        done = self.moves + config.minibatch * np.arange(steps)
        left = np.maximum(1 - done / config.moves, 0) / (1 - config.table_share)
        if not before and not left[-1]:  # its only update gets the whole schedule
            left = np.linspace(1, 0, steps, endpoint=False)
        metrics["policy/distance"] = student.learn(config.learning_rate * left, rng)
        self.moves += config.minibatch * steps
        if before // config.steps < (before + steps) // config.steps:
            metrics["policy/exploiter_return"] = student.meet_exploiter(rng)
        return metrics

    def policy(self) -> nn.Sequential:
        return self._student.network.on_whole_observations(COUNTS_SIZE)

    def state_dict(self) -> StateDict:
        counts = {"moves": np.array(self.moves), "table_updates": np.array(self._table_updates)}
        arrays = {name: array.copy() for name, array in self._arrays().items()}
        return (
            save_parts(self._parts()) | self._student.network.columns.state_dict() | counts | arrays
        )

    def load_state_dict(self, state: StateDict) -> None:
        self.moves, self._table_updates = int(state["moves"]), int(state["table_updates"])
        columns = saved_columns(state, self._student.network.columns, self.config.observation)
        if not np.array_equal(columns.obs, self._student.network.columns.obs):
            self._student = Student(self.config, self._teacher, columns)
        for name, array in self._arrays().items():
            array[:] = state[name].reshape(array.shape)
        load_parts(self._parts(), state)

    def _parts(self) -> dict[str, Part]:
        return {"network": self._student.network, "soap": self._student.optimiser}

    def _arrays(self) -> dict[str, Array]:
        own = {"errors": self._student.errors, "visits": self._student.visits}
        return nest("table", self._teacher.table._asdict()) | own
