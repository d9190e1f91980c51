"""A network that learns the table's policy, most closely where responders go and it is wrong."""

import numpy as np
import torch

from gfbf_env.learn.common.columns import Columns, pick
from gfbf_env.learn.common.networks import PolicyNetwork, choose_device, choose_precision
from gfbf_env.learn.common.soap import Soap
from gfbf_env.learn.common.transfers import to_device
from gfbf_env.learn.tabular.config import TabularConfig
from gfbf_env.learn.tabular.examples import Examples, draw_examples
from gfbf_env.learn.tabular.teacher import Teacher
from gfbf_env.solver.two_player.policy_table import bots_seats
from gfbf_env.solver.two_player.tabulation import tabulate
from gfbf_env.support.arrays import Array

_MOMENTUM = 0.9
_VISITS_POWER = 0.7  # below 1, since the next exploiter will go where the last ones did not
_LEAST_VISITS, _LEAST_ERROR = 1e-8, 0.01
_ERROR_RATE = 0.5
_ROWS_AT_ONCE = 4096


class Student:
    def __init__(
        self, config: TabularConfig, teacher: Teacher, columns: Columns | None = None
    ) -> None:
        self._teacher, self._minibatch = teacher, config.minibatch
        self._device = choose_device(config.device)
        self._precision = choose_precision(config.precision, self._device)
        self._views, self._seats = bots_seats(teacher.graph, teacher.views)
        self.network = PolicyNetwork(columns or self._varying_columns(), config.hidden)
        self.network.initialise(torch.Generator().manual_seed(config.seed)).to(self._device)
        self.optimiser = Soap([*self.network.layers, self.network.head], _MOMENTUM)
        self.optimiser.to(self._device)
        # For each of the bot's views: how far the network is from the table, and the most that
        # one of the network's own exploiters has visited it.
        self.errors = np.full(len(self._views), 0.1)
        self.visits = np.zeros(len(self._views))

    def learn(self, rates: Array, rng: np.random.Generator) -> float:
        """A gradient step for each step size. Returns the mean distance to the table's policy."""
        visits = np.maximum(self._teacher.table.peaks[self._views], self.visits)
        chances = (visits + _LEAST_VISITS) ** _VISITS_POWER * (self.errors + _LEAST_ERROR)
        count = len(rates) * self._minibatch
        seats = rng.permutation(self._seats.repeat(rng.multinomial(count, chances / chances.sum())))
        examples = self._examples(seats, count, int(rng.integers(1 << 63)))
        distances = np.zeros(len(examples.views))
        batches = np.array_split(rng.permutation(len(distances)), len(rates))
        for rows, rate in zip(batches, rates, strict=True):
            log_policy = self._log_policy(examples.observations, examples.masks, rows)
            (targets,) = to_device(self._device, np.ascontiguousarray(examples.targets[rows].T))
            (targets * -log_policy).sum(0).mean().backward()
            self.optimiser.step(rate)
            distances[rows] = (log_policy.detach().exp() - targets).abs().sum(0).cpu().numpy() / 2
        places = self._views.searchsorted(examples.views)
        counts = np.bincount(places, minlength=len(self.errors))
        means = np.bincount(places, distances, len(counts)) / np.maximum(counts, 1)
        self.errors += _ERROR_RATE * (counts > 0) * (means - self.errors)
        return float(distances.mean())

    def meet_exploiter(self, rng: np.random.Generator) -> float:
        """Train an exploiter of the network, note where it goes, and give its return."""

        @torch.no_grad()
        def log_policy(observations: Array, masks: Array) -> Array:
            parts = np.array_split(np.arange(len(masks)), len(masks) // _ROWS_AT_ONCE + 1)
            logs = [self._log_policy(observations, masks, rows) for rows in parts]
            return torch.cat(logs, 1).T.cpu().numpy()

        teacher = self._teacher
        policy = tabulate(teacher.graph, teacher.views, teacher.games, log_policy)
        found, visits = teacher.exploit(policy, rng)
        np.maximum(self.visits, visits[self._views], out=self.visits)
        return found

    def _log_policy(self, observations: Array, masks: Array, rows: Array) -> torch.Tensor:
        seen = pick(observations, rows, self.network.columns.obs)
        obs, legal = to_device(self._device, seen, masks[rows])
        return self.network(obs.to(self._precision), legal)[0]

    def _examples(self, seats: Array, count: int, seed: int) -> Examples:
        teacher = self._teacher
        return draw_examples(
            teacher.graph, teacher.views, teacher.table, teacher.games, seats, count, seed
        )

    def _varying_columns(self) -> Columns:
        seats = np.random.default_rng(0).choice(self._seats, 1 << 17)
        seen = self._examples(seats, len(seats), 0).observations
        varying = np.flatnonzero(seen.min(axis=0) < seen.max(axis=0))
        return Columns(varying, varying[:0])
