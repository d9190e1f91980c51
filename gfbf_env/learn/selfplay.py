"""Masked PPO in self-play: one seat-relative network makes every move."""

import copy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gfbf_env.cards import ACTIONS
from gfbf_env.engine.layout import SIZES
from gfbf_env.engine.state import Array
from gfbf_env.envs.batch import BatchEnv
from gfbf_env.envs.saving import restore_games, save_games
from gfbf_env.learn.advantages import own_move_advantages
from gfbf_env.learn.config import SelfPlayConfig
from gfbf_env.learn.network import PolicyNetwork, choose_device, choose_precision, run_network


class Moves(NamedTuple):
    """Moves to learn from, one a row."""

    observations: Tensor
    masks: Tensor
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor


class SelfPlay:
    def __init__(self, config: SelfPlayConfig) -> None:
        self.config = config
        self.moves = 0
        self._device = choose_device(config.device)
        self._precision = choose_precision(config.precision, self._device)
        self._generator = torch.Generator().manual_seed(config.seed)
        size = SIZES[config.observation]
        self.network = PolicyNetwork(size, config.hidden).initialise(self._generator)
        self.network.to(self._device)
        # A slow average of the weights. The pull toward it damps self-play's cycles.
        self._magnet = copy.deepcopy(self.network).requires_grad_(False)
        self._optimiser = torch.optim.Adam(self.network.parameters(), eps=1e-5, fused=True)
        self._batch = BatchEnv(
            config.games,
            rules=config.rules,
            observation=config.observation,
            seed=config.seed,
            reuse_buffers=True,
            random_starts=config.random_starts,
        )
        self._step = self._batch.reset()
        self._observations = np.empty((config.steps, config.games, size), np.int8)

    def update(self) -> dict[str, float]:
        """Play `steps` moves in every game and learn from them. Returns figures to log."""
        config = self.config
        done = min(1.0, self.moves / config.moves)
        rate = config.learning_rate + done * (config.final_learning_rate - config.learning_rate)
        entropy = config.entropy + done * (config.final_entropy - config.entropy)
        self._optimiser.param_groups[0]["lr"] = rate

        moves, usable, figures = self._play()
        losses = []
        for _ in range(config.epochs):
            order = usable[torch.randperm(len(usable), generator=self._generator)]
            for rows in order.to(self._device).tensor_split(-(-len(order) // config.minibatch)):
                losses.append(
                    self._learn(Moves(*(m.index_select(0, rows) for m in moves)), entropy)
                )
        with torch.no_grad():
            for slow, fast in zip(
                self._magnet.parameters(), self.network.parameters(), strict=True
            ):
                slow.lerp_(fast, config.magnet_rate)
        self.moves += config.games * config.steps

        means = torch.stack(losses).mean(0).tolist()
        names = ("loss/policy", "loss/value", "policy/entropy", "policy/magnet_kl")
        return figures | dict(zip(names, means, strict=True)) | {"schedule/learning_rate": rate}

    def policy(self) -> PolicyNetwork:
        return self.network

    def save(self) -> dict[str, Array]:
        """Everything that the rest of the run depends on, as plain arrays."""
        tensors = {"generator": self._generator.get_state()}
        for part, module in (("network", self.network), ("magnet", self._magnet)):
            tensors |= {f"{part}/{name}": value for name, value in module.state_dict().items()}
        for name, weights in self.network.named_parameters():
            tensors |= {f"adam/{name}/{k}": v for k, v in self._optimiser.state[weights].items()}
        arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        games = {f"games/{name}": array for name, array in save_games(self._batch).items()}
        return arrays | games | {"moves": np.array(self.moves)}

    def restore(self, arrays: dict[str, Array]) -> None:
        self.moves = int(arrays["moves"])
        self._generator.set_state(torch.from_numpy(arrays["generator"]))
        self.network.load_state_dict(tensors_under(arrays, "network"))
        self._magnet.load_state_dict(tensors_under(arrays, "magnet"))
        names = [name for name, _ in self.network.named_parameters()]
        moments = {i: tensors_under(arrays, f"adam/{name}") for i, name in enumerate(names)}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": moments})
        self._step = restore_games(self._batch, arrays_under(arrays, "games"))

    @torch.no_grad()
    def _play(self) -> tuple[Moves, Tensor, dict[str, float]]:
        """The moves made, the rows whose advantage is known, and figures on the games."""
        config = self.config
        shape = (config.steps, config.games)
        masks = np.empty((*shape, ACTIONS), np.int8)
        players, actions = np.empty(shape, np.int64), np.empty(shape, np.int64)
        log_probs, values = np.empty(shape, np.float32), np.empty(shape, np.float32)
        rewards = np.empty((*shape, config.rules.num_players), np.float32)
        won, cut_off = np.empty(shape, np.bool_), np.empty(shape, np.bool_)
        every_game = np.arange(config.games)
        for t in range(config.steps):
            step = self._step
            self._observations[t], masks[t], players[t] = step[:3]
            inputs = self._tensor(step.observation).to(self._precision)
            log_policy, value = run_network(self.network, inputs, self._tensor(masks[t]).T)
            policy = log_policy.exp().cpu().numpy().T
            if np.isnan(policy).any():
                raise ValueError("training diverged: the policy is NaN. Lower learning_rate")
            actions[t] = self._batch.sample_actions(policy)
            log_probs[t] = log_policy.cpu().numpy()[actions[t], every_game]
            values[t] = value.cpu().numpy()
            self._step = self._batch.step(actions[t])
            rewards[t], won[t], cut_off[t] = self._step[3:]

        # A cut-off is a real ending here: it scores 0, so nothing is bootstrapped past it.
        ended = won | cut_off
        advantages, known = own_move_advantages(
            players, values, rewards, ended, config.discount, config.gae_lambda
        )
        scaled = advantages / (advantages[known].std() + 1e-8)
        columns = (self._observations, masks, actions, log_probs, scaled, advantages + values)
        moves = Moves(*(self._tensor(column).flatten(0, 1) for column in columns))
        figures = {}
        if ended.any():
            figures = {
                "games/moves_each": float(ended.size / ended.sum()),
                "games/cut_off": float(cut_off.sum() / ended.sum()),
            }
        return moves, torch.from_numpy(np.flatnonzero(known)), figures

    def _learn(self, moves: Moves, entropy_weight: float) -> Tensor:
        """One gradient step. Returns the four terms of the loss."""
        config = self.config
        inputs, masks = moves.observations.to(self._precision), moves.masks.T.contiguous()
        log_policy, values = run_network(self.network, inputs, masks)
        policy = log_policy.exp()

        ratio = (log_policy.gather(0, moves.actions[None])[0] - moves.log_probs).exp()
        clipped = ratio.clamp(1 - config.clip, 1 + config.clip)
        policy_loss = -torch.minimum(ratio * moves.advantages, clipped * moves.advantages).mean()
        value_loss = (values - moves.returns).square().mean()
        entropy = -(policy * log_policy).sum(0).mean()
        magnet_kl = torch.zeros_like(entropy)
        if config.magnet_weight:
            log_magnet, _ = run_network(self._magnet, inputs, masks)
            magnet_kl = (policy * (log_policy - log_magnet)).sum(0).mean()
        loss = (
            policy_loss
            + config.value_weight * value_loss
            - entropy_weight * entropy
            + config.magnet_weight * magnet_kl
        )

        self._optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), config.max_grad_norm)
        self._optimiser.step()
        return torch.stack([policy_loss, value_loss, entropy, magnet_kl]).detach()

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._device)


def arrays_under(arrays: dict[str, Array], part: str) -> dict[str, Array]:
    prefix = f"{part}/"
    return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}


def tensors_under(arrays: dict[str, Array], part: str) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays_under(arrays, part).items()}
