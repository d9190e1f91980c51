"""Actors: whatever chooses the moves of some seats in a batch of training games."""

import numpy as np
import torch

from gfbf_env.bots.protocol import LoadedBot, Player, View
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.generator import seed_words
from gfbf_env.engine.layout import SIZES
from gfbf_env.envs.aec import GoodFaceBadFaceEnv
from gfbf_env.learn.common.columns import pick
from gfbf_env.learn.common.networks import Network, PolicyNetwork, numpy_layers
from gfbf_env.learn.common.transfers import to_device
from gfbf_env.networks.sparse_mlp import SparseMLP, masked_softmax
from gfbf_env.rollouts.games import FORCED, Moves, Turn
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

DIVERGED = "training diverged: the policy is NaN. Lower the learning rates"


class LogitActor:
    """Plays the softmax of its logits over the legal actions."""

    def logits(self, turn: Turn, games: Array) -> Array:
        """A new float32 array [len(games), 7]."""
        raise NotImplementedError

    def act(self, turn: Turn, games: Array) -> Array:
        logits = self.logits(turn, games)
        if not masked_softmax(logits, turn.masks, games):
            raise ValueError(DIVERGED)
        return logits


class NetworkActor(LogitActor):
    def __init__(
        self, network: Network, device: torch.device, precision: torch.dtype = torch.float32
    ) -> None:
        self.network, self.device, self._precision = network.to(device), device, precision

    def log_policy(self, obs: Array, masks: Array) -> torch.Tensor:
        """[7, n], for rows that have only the network's columns."""
        inputs, legal = to_device(self.device, obs, masks)
        return self.network(inputs.to(self._precision), legal)[0]

    @torch.no_grad()
    def logits(self, turn: Turn, games: Array) -> Array:
        seen = pick(turn.obs, games, self.network.columns.obs), turn.masks[games]
        return self.log_policy(*seen).cpu().numpy().T.copy()


class SparseActor(LogitActor):
    """As `NetworkActor` for a ReLU network, in float32 on the CPU, and quicker on small batches."""

    def __init__(self, network: PolicyNetwork) -> None:
        self.network = network
        self._inference = SparseMLP(numpy_layers(network.policy_layers), network.columns.obs)

    def logits(self, turn: Turn, games: Array) -> Array:
        return self._inference(turn.obs, games)

    def refresh(self) -> None:
        """It plays a copy of the weights, so call this when they change."""
        self._inference.load(numpy_layers(self.network.policy_layers))


class BotActor:
    """A bot that gives probabilities."""

    def __init__(self, bot: LoadedBot) -> None:
        self._bot = bot

    def act(self, turn: Turn, games: Array) -> Array:
        obs = turn.obs[games, : SIZES[self._bot.observation]]
        return self._bot.probabilities(obs, turn.masks[games])


class MemoryBotActor:
    """A bot with memory, in every seat but the first.

    It needs views, so it plays in single games that `follow` the batch move by move. They stay in
    step as long as the batch has the same seed and no game starts from a random position.
    """

    def __init__(self, bot: LoadedBot, rules: Rules, games: int, seed: int) -> None:
        self._bot = bot
        self._rng = np.random.default_rng(seed)
        self._envs = []
        for word in seed_words(seed, games).tolist():
            self._envs.append(GoodFaceBadFaceEnv(rules=rules, observation=bot.observation))
            self._envs[-1].reset(seed=word)
        self._players = [self._new_players(env) for env in self._envs]

    def act(self, turn: Turn, games: Array) -> Array:
        # A text bot's forfeit counts in the exploiter's score. Here it is any legal move.
        chances = np.vstack([np.eye(ACTIONS), np.full(ACTIONS, 1 / ACTIONS)])
        return chances[[self._ask(game) for game in games]]

    def follow(self, moves: Moves) -> None:
        for game, env in enumerate(self._envs):
            if moves.actors[game] == FORCED and env.agent_selection in self._players[game]:
                self._ask(game)  # it is shown every turn of its own, as in any other game
            env.step(moves.actions[game])
            if any(env.last(observe=False)[2:4]):
                env.reset()
                self._players[game] = self._new_players(env)

    def _ask(self, game: int) -> int:
        env = self._envs[game]
        return self._players[game][env.agent_selection].act(View(env))

    def _new_players(self, env: GoodFaceBadFaceEnv) -> dict[str, Player]:
        return {agent: self._bot.new_player(self._rng.spawn(1)[0]) for agent in env.agents[1:]}
