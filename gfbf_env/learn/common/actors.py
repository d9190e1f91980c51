"""Actors: whatever chooses the moves of some seats in a batch of training games."""

from typing import NamedTuple, Protocol

import numpy as np
import torch

from gfbf_env.bots.mixtures import all_members, draw_members
from gfbf_env.bots.protocol import LoadedBot, Player, View
from gfbf_env.bots.seats import SeatedBots
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.generator import seed_words
from gfbf_env.engine.layout import SIZES
from gfbf_env.envs.aec import GoodFaceBadFaceEnv
from gfbf_env.envs.batch import BatchStep
from gfbf_env.learn.common.columns import pick
from gfbf_env.learn.common.networks import PolicyNetwork, numpy_layers
from gfbf_env.learn.common.transfers import to_device
from gfbf_env.networks.sparse_mlp import SparseMLP, masked_softmax
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array


class Turn(NamedTuple):
    """Every game as its player to act finds it.

    For a privileged critic, each row of `obs` goes on past the observation with the hidden cards.
    A policy reads only the columns of its observation level.
    """

    obs: Array  # int8 [games, D]
    masks: Array  # int8 [games, 7]


class Actor(Protocol):
    def act(self, turn: Turn, games: Array) -> Array:
        """Probabilities [len(games), 7] for the games where this actor is to move."""


class NetworkActor:
    """A network that plays and records nothing."""

    def __init__(
        self, network: PolicyNetwork, device: torch.device, precision: torch.dtype = torch.float32
    ) -> None:
        self.network = network.to(device)
        self.device = device
        self.precision = precision

    @torch.no_grad()
    def act(self, turn: Turn, games: Array) -> Array:
        seen = pick(turn.obs, games, self.network.columns.obs), turn.masks[games]
        obs, masks = to_device(self.device, *seen)
        log_policy, _ = self.network(obs.to(self.precision), masks)
        return log_policy.exp().cpu().numpy().T


class SparseActor:
    """As `NetworkActor` for a ReLU network, in float32 on the CPU, and quicker on small batches."""

    def __init__(self, network: PolicyNetwork) -> None:
        self.network = network
        self._layers = [*network.layers, network.head]
        self._inference = SparseMLP(numpy_layers(self._layers), network.columns.obs)

    def act(self, turn: Turn, games: Array) -> Array:
        logits = self.logits(turn.obs, games)
        masked_softmax(logits, turn.masks, games)
        return logits

    def logits(self, obs: Array, rows: Array) -> Array:
        return self._inference(obs, rows)

    def refresh(self) -> None:
        """It plays a copy of the weights, so call this when they change."""
        self._inference.load(numpy_layers(self._layers))


class BotActor:
    """A bot that gives probabilities."""

    def __init__(self, bot: LoadedBot) -> None:
        self._bot = bot

    def act(self, turn: Turn, games: Array) -> Array:
        obs = turn.obs[games, : SIZES[self._bot.observation]]
        return self._bot.probabilities(obs, turn.masks[games])


class StatefulBotActor:
    """A bot with a state, or a mixture, in every seat but the first.

    It must be shown each turn, forced ones included, before `act`.
    """

    def __init__(self, bot: LoadedBot, rules: Rules, games: int, seed: int) -> None:
        self._bot, self._rng = bot, np.random.default_rng(seed)
        self._seated = SeatedBots(all_members([bot]), games, rules.num_players)
        self._lineups = np.zeros((games, rules.num_players), np.int64)
        self._probabilities = np.zeros((games, ACTIONS), np.float32)
        self._seat(np.arange(games))

    def show(self, step: BatchStep) -> None:
        self._seat(np.flatnonzero(step.terminated | step.truncated))
        acting = np.where(step.player, self._lineups[np.arange(len(step.player)), step.player], -1)
        self._probabilities = self._seated.probabilities(acting, step.player, *step[:2])

    def act(self, turn: Turn, games: Array) -> Array:
        return self._probabilities[games]

    def _seat(self, games: Array) -> None:
        self._seated.restart(games)
        self._lineups[games] = draw_members([self._bot], 0 * self._lineups[games], self._rng)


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

    def follow(self, actions: Array, forced: Array) -> None:
        for game, env in enumerate(self._envs):
            if forced[game] and env.agent_selection in self._players[game]:
                self._ask(game)  # it is shown every turn of its own, as in any other game
            env.step(actions[game])
            if any(env.last(observe=False)[2:4]):
                env.reset()
                self._players[game] = self._new_players(env)

    def _ask(self, game: int) -> int:
        env = self._envs[game]
        return self._players[game][env.agent_selection].act(View(env))

    def _new_players(self, env: GoodFaceBadFaceEnv) -> dict[str, Player]:
        return {agent: self._bot.new_player(self._rng.spawn(1)[0]) for agent in env.agents[1:]}
