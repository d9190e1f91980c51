"""Descent's optional last stage: a copy of its network learns the solver's stationary policy.

A best responder punishes a mixture that is off by 1%, and descent's noisy gradient does not get
that close. Where the solver's own moves never lead, the copy keeps to descent's policy.
"""

import copy
import functools

import numpy as np
import torch

from gfbf_env.learn.common.networks import PolicyNetwork
from gfbf_env.learn.common.soap import Soap
from gfbf_env.solver.equilibrium import perfect_values
from gfbf_env.solver.solved_bots import stationary_equilibrium
from gfbf_env.solver.tree import RoundTree
from gfbf_env.support.arrays import Array

MINIBATCH = 1024
_OFF_PATH_SHARE = 0.03
_LEAST_WEIGHT = 0.01  # of a position that the responder does not visit yet
_LEAST_ERROR = 0.01
_ROWS_AT_ONCE = 4096


class Imitation:
    def __init__(
        self,
        descended: PolicyNetwork,
        tree: RoundTree,
        rounds: int,
        obs: torch.Tensor,
        masks: torch.Tensor,
    ) -> None:
        self._descended, self._tree, self._rounds = descended, tree, rounds
        self._obs, self._masks = obs, masks
        self.network = copy.deepcopy(descended)
        self.optimiser = Soap([*self.network.layers, self.network.head])
        self.optimiser.to(descended.head.weight.device)

    @property
    def has_begun(self) -> bool:
        return bool(self.optimiser.steps)

    def policy_table(self) -> Array:
        """[choices, 7]. Until its first step, the copy follows descent's network."""
        if not self.has_begun:
            self.network.move_toward(self._descended, 1.0)
        return self._table(self.network)

    def learn(self, policy: Array, visits: Array, rates: Array, rng: np.random.Generator) -> None:
        """A gradient step for each of the step sizes in `rates`.

        `policy` is from `policy_table`, and `visits` [choices] are those of each one's position.
        """
        targets, on_path = self._targets
        weights = np.sqrt(np.minimum(visits, 1)) + _LEAST_WEIGHT
        off_path = weights[~on_path].sum()
        weights[~on_path] *= _OFF_PATH_SHARE * weights[on_path].sum() / (off_path or 1)
        # Wrong choices are drawn more often, and only half of that is undone, on a log scale.
        errors = np.einsum("ij->i", np.abs(policy - targets)) / 2 + _LEAST_ERROR
        chances = weights * errors / (weights @ errors)
        batches = rng.choice(len(chances), (len(rates), MINIBATCH), p=chances)
        for rows, rate in zip(batches, rates, strict=True):
            wanted = torch.from_numpy(targets[rows].T / np.sqrt(errors[rows] / _LEAST_ERROR))
            log_policy = self._log_policy(self.network, torch.from_numpy(rows))
            (wanted.to(log_policy) * -log_policy).sum(0).mean().backward()
            self.optimiser.step(rate)

    @functools.cached_property
    def _targets(self) -> tuple[Array, Array]:
        """The policy to learn, and the choices at which it is the solver's."""
        solved, _ = stationary_equilibrium(self._tree, perfect_values(self._tree, self._rounds))
        on_path = np.einsum("ij->i", solved) > 0
        targets = self._table(self._descended)
        targets[on_path] = 0
        targets[on_path, : solved.shape[1]] = solved[on_path]
        return targets, on_path

    @torch.no_grad()
    def _table(self, network: PolicyNetwork) -> Array:
        parts = torch.arange(len(self._obs)).split(_ROWS_AT_ONCE)
        log_policy = torch.cat([self._log_policy(network, rows).T for rows in parts])
        return log_policy.exp().cpu().double().numpy()

    def _log_policy(self, network: PolicyNetwork, rows: torch.Tensor) -> torch.Tensor:
        """In float32, since bfloat16's rounding is as large as the errors that are left."""
        device = network.head.weight.device
        return network(self._obs[rows].to(device).float(), self._masks[rows].to(device))[0]
