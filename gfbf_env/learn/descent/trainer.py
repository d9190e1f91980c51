"""Exploitability descent: a network that learns from its own exact best response.

Each update finds what a best responder makes of every position, then moves the policy, a few
positions at a time, to where that responder wins less. imitation.py is an optional last stage.
"""

import numpy as np
import torch
from torch import nn

from gfbf_env.engine.layout import TABLE_SIZE
from gfbf_env.learn.common.all_actions import all_actions_loss
from gfbf_env.learn.common.columns import Columns
from gfbf_env.learn.common.networks import PolicyNetwork, choose_device, choose_precision
from gfbf_env.learn.common.state import Part, Resumable
from gfbf_env.learn.common.trainer import Metrics, StateDict
from gfbf_env.learn.common.transfers import to_device
from gfbf_env.learn.descent.config import DescentConfig
from gfbf_env.learn.descent.imitation import MINIBATCH, Imitation, TreePolicy
from gfbf_env.learn.descent.q_values import RoundQValues
from gfbf_env.solver.best_response import BOT, RESPONDER, BestResponse, best_response
from gfbf_env.solver.expansion import NEXT_ROUND
from gfbf_env.solver.limits import shows_the_deal
from gfbf_env.solver.tree import round_tree
from gfbf_env.support.arrays import Array

_VISITS_RATE = 0.15
_LEAST_IMITATION_RATE = 2e-6
_RAREST = 0.02  # the chance of learning from a choice that the policy never reaches


class DescentTrainer(Resumable):
    """Its `moves` are the decisions that it has learned from."""

    def __init__(self, config: DescentConfig) -> None:
        self.config, device = config, choose_device(config.device)
        self._tree = tree = round_tree(config.rules)
        varying = np.flatnonzero(tree.observations.min(axis=0) < tree.observations.max(axis=0))
        self._network = network = PolicyNetwork(Columns(varying, varying[:0]), config.hidden)
        network.initialise(torch.Generator().manual_seed(config.seed))
        self._policy = TreePolicy(network, tree, device, choose_precision(config.precision, device))
        self._optimiser = torch.optim.Adam(self._network.parameters(), eps=1e-8, fused=True)
        self._rounds = RoundQValues(tree)
        self._visits = np.zeros((2, len(tree.positions)))
        self._position_order, self._decision_order = saved_order(tree.positions, tree.observations)
        rounds = config.rules.max_rounds
        self._imitation = Imitation(network, tree, rounds) if config.imitate_after else None

    def update(self) -> Metrics:
        config, rng = self.config, np.random.default_rng([self.config.seed, self.moves])
        imitation = self._imitation if self.moves >= config.imitate_after else None
        policy = imitation.policy_table() if imitation else self._policy.table()
        response = best_response(self._tree, policy, config.rules.max_rounds)
        self._visits += _VISITS_RATE * (_visits(response) - self._visits)
        if imitation:
            self._imitate(imitation, policy, rng)
        else:
            self._descend(response, policy, rng)
        bound = "" if shows_the_deal(config.rules) else "_upper_bound"  # the responder is told it
        return {f"policy/exploitability{bound}": response.value}

    def policy(self) -> nn.Sequential:
        imitation = self._imitation
        network = imitation.network if imitation and imitation.optimiser.steps else self._network
        return network.on_whole_observations(TABLE_SIZE)

    def state_dict(self) -> StateDict:
        return super().state_dict() | {
            "visits": self._visits[:, self._position_order],
            "reach": self._rounds.reach[self._decision_order],
        }

    def load_state_dict(self, state: StateDict) -> None:
        self._visits[:, self._position_order] = state["visits"]
        self._rounds.reach[self._decision_order] = state["reach"]
        super().load_state_dict(state)

    def parts(self) -> dict[str, Part]:
        parts: dict[str, Part] = {"network": self._network, "adam": self._optimiser}
        if self._imitation:
            parts |= {"imitation": self._imitation.network, "soap": self._imitation.optimiser}
        return parts

    def _descend(self, response: BestResponse, policy: Array, rng: np.random.Generator) -> None:
        config, rounds = self.config, self._rounds
        rounds.policy[:-1] = policy
        # The policy does not know the round, so it plays as in the first half of the game.
        early = response.values[config.rules.max_rounds // 2 : -1]
        rounds.set_later_values(config.discount * early.mean(axis=0))
        chances = self._visits**0.75
        chances = config.focus * chances / chances.sum(axis=1, keepdims=True)
        chances += (1 - config.focus) / chances.shape[1]
        for _ in range(config.steps):
            receiving, owning = (
                rng.choice(chances.shape[1], config.positions, p=chances[owner])
                for owner in (RESPONDER, BOT)
            )
            self._gradient_step(owning, receiving, rng)

    def _imitate(self, imitation: Imitation, policy: Array, rng: np.random.Generator) -> None:
        config, rounds = self.config, self._rounds
        visits = np.zeros(len(policy))
        for owner, choices in (BOT, rounds.owners_choices), (RESPONDER, rounds.recipients_choices):
            visits[choices.members] = self._visits[owner].repeat(np.diff(choices.starts))
        done = self.moves - config.imitate_after + MINIBATCH * np.arange(config.steps)
        progress = done / max(config.moves - config.imitate_after, 1)
        rates = config.imitation_rate * np.maximum(1 - progress, 0) ** 2 + _LEAST_IMITATION_RATE
        imitation.learn(policy, visits, rates, rng)
        self.moves += MINIBATCH * config.steps

    def _gradient_step(self, owning: Array, receiving: Array, rng: np.random.Generator) -> None:
        config, rounds, revival = self.config, self._rounds, self.config.revival
        rate, temperature, entropy = config.schedule(
            self.moves / (config.imitate_after or config.moves)
        )
        owners = rounds.owners_choices.of(np.unique(owning))
        # Most of an owner's choices follow stacks that it hardly sends, so few of those are asked.
        kept = owners[rng.random(len(owners)) < 2 * np.sqrt(rounds.reach[owners]) + _RAREST]
        choices = np.unique(np.append(kept, rounds.recipients_choices.of(np.unique(receiving))))
        log_policy = self._policy.at(choices)
        rounds.policy[choices] = log_policy.detach().exp().cpu().numpy().T
        rounds.q_values[choices], rounds.weight[choices] = 0, 0
        rounds.add_rounds(owning, receiving, temperature)

        sums = (each[choices].T.astype(np.float32) for each in (rounds.q_values, rounds.weight))
        q_values, weights, masks = to_device(log_policy.device, *sums, self._tree.masks[choices].T)
        # The Q-values are sums, which already hold their decisions' weights.
        loss = all_actions_loss(
            log_policy, q_values, masks, entropy_weight=entropy * weights, floors=(revival, 0)
        )

        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.zero_grad()
        (loss / config.positions).backward()
        self._optimiser.step()
        self.moves += len(choices)


def saved_order(positions: Array, obs: Array) -> tuple[Array, Array]:
    """The order of a checkpoint's positions and decisions. It must never change.

    It follows from their contents alone, so the solver is free to number its tree in another way.
    """
    weights = np.asarray(np.random.PCG64(0).random_raw(obs.shape[1])).view(np.int64)
    by_hash = np.argsort(np.einsum("ij,j->i", obs, weights), kind="stable")
    # The tables have one more row, for the moves that are no decision.
    return np.lexsort(positions.reshape(len(positions), -1).T[::-1]), np.append(by_hash, len(obs))


def _visits(response: BestResponse) -> Array:
    """How many rounds start from each position, [who owns, position], if the responder keeps to
    its first round's replies."""
    tree, rounds = response.tree, len(response.values) - 1
    count = len(tree.positions)
    onward = response.next_chances(rounds)[:, NEXT_ROUND:]
    by_owner = onward[:count].T.tocsr(), onward[count:].T.tocsr()
    here, visits = np.zeros((2, 2, count))
    here[:, tree.deals] = tree.deal_chances / 2
    for _ in range(rounds):
        visits += here
        mine, theirs = ((by_owner[i] @ here[i]).reshape(count, 2).T for i in (RESPONDER, BOT))
        here = mine + theirs[::-1]
    return visits
