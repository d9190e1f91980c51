"""Descent's optional last stage: a copy of its network learns the solver's stationary policy.

A best responder punishes a mixture that is off by 1%, and descent's noisy gradient does not get
that close. Where the solver's own moves never lead, the copy keeps to descent's policy.
"""

import copy
import functools

import numpy as np
import torch

from gfbf_env.learn.common.actors import NetworkActor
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


class TreePolicy(NetworkActor):
    """A network that is asked at the tree's choices, by their numbers."""

    def __init__(
        self, network: PolicyNetwork, tree: RoundTree, device: torch.device, precision: torch.dtype
    ) -> None:
        super().__init__(network, device, precision)
        self.tree, self._obs = tree, tree.observations.take(network.columns.obs, axis=1)

    def at(self, choices: Array) -> torch.Tensor:
        """Log-probabilities [7, len(choices)]."""
        return self.log_policy(self._obs.take(choices, 0), self.tree.masks.take(choices, 0))

    @torch.no_grad()
    def table(self) -> Array:
        """Probabilities [choices, 7]."""
        parts = torch.arange(len(self._obs)).split(_ROWS_AT_ONCE)
        return torch.cat([self.at(rows.numpy()).T for rows in parts]).exp().cpu().double().numpy()


class Imitation(TreePolicy):
    """In float32, since bfloat16's rounding is as large as the errors that are left."""

    network: PolicyNetwork

    def __init__(self, descended: PolicyNetwork, tree: RoundTree, rounds: int) -> None:
        device, self._rounds = descended.head.weight.device, rounds
        super().__init__(copy.deepcopy(descended), tree, device, torch.float32)
        self._descended = TreePolicy(descended, tree, device, torch.float32)
        self.optimiser = Soap(self.network.policy_layers).to(device)

    def policy_table(self) -> Array:
        """[choices, 7]. Until its first step, the copy follows descent's network."""
        if not self.optimiser.steps:
            self.network.move_toward(self._descended.network, 1.0)
        return self.table()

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
            log_policy = self.at(rows)
            (wanted.to(log_policy) * -log_policy).sum(0).mean().backward()
            self.optimiser.step(rate)

    @functools.cached_property
    def _targets(self) -> tuple[Array, Array]:
        """The policy to learn, and the choices at which it is the solver's."""
        solved, _ = stationary_equilibrium(self.tree, perfect_values(self.tree, self._rounds))
        on_path = np.einsum("ij->i", solved) > 0
        targets = self._descended.table()
        targets[on_path] = 0
        targets[on_path, : solved.shape[1]] = solved[on_path]
        return targets, on_path
