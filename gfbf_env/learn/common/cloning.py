"""A memoryless clone of a bot with memory, which round trees can be grown against."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from gfbf_env.arena.matches import play_games
from gfbf_env.bots.loading import load_bot
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.cards import ACTIONS
from gfbf_env.envs.batch import BatchEnv
from gfbf_env.learn.common.exploiters import Budget
from gfbf_env.learn.common.module_bot import ModuleBot
from gfbf_env.learn.common.networks import ILLEGAL_LOGIT, plain_network
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

_SHARE_OF_BUDGET, _MOST_MOVES = 0.15, 1_000_000
_VISITORS = ("heuristic", "random")  # who lead it to the positions that an exploiter may
_HIDDEN, _MINIBATCH, _EPOCHS, _LEARNING_RATE = (128, 128), 256, 6, 3e-3


def clone(
    target: LoadedBot, rules: Rules, seconds: float, moves: int | None, seed: int
) -> LoadedBot:
    """A network fitted to the bot's moves, which are watched for a share of this budget."""
    level = "history" if target.observation == "history" else "counts"
    budget, rng = Budget(seconds, moves, None), np.random.default_rng([seed, 1])
    seen: list[list[Array]] = []
    while budget.spent < _SHARE_OF_BUDGET and budget.played < _MOST_MOVES:
        games = 4 * (len(seen) + 1)  # few at first, since the bot may be slow
        seen.append(_watch(target, rules, level, games, budget, int(rng.integers(1 << 63))))
    generator = torch.Generator().manual_seed(int(rng.integers(1 << 63)))
    return LoadedBot(ModuleBot(_fit(seen, generator), level), "clone")


def _watch(
    target: LoadedBot, rules: Rules, level: str, games: int, budget: Budget, seed: int
) -> list[Array]:
    """The observations, masks and actions of the bot's choices, with a visitor in seat 0."""
    bots = [target, *(load_bot(name, rules=rules) for name in _VISITORS)]
    lineups = np.zeros((games, rules.num_players), np.int64)
    lineups[:, 0] = 1 + np.arange(games) % len(_VISITORS)
    deals = np.random.default_rng(seed).integers(1 << 63, size=games, dtype=np.uint64)
    played = play_games(bots, lineups, deals, rules, seed, record=games).actions
    budget.record(sum(map(len, played)), 0, 0.0)
    longest = max(map(len, played))
    batch = BatchEnv(games, rules=rules, observation=level, auto_reset=False)
    step, choices = batch.reset(seeds=deals), []
    for actions in np.array([game + [0] * (longest - len(game)) for game in played]).T:
        chooses = (step.player > 0) & (step.action_mask.sum(axis=1) > 1)
        choices.append((step.observation[chooses], step.action_mask[chooses], actions[chooses]))
        step = batch.step(actions)
    return [np.concatenate(part) for part in zip(*choices, strict=True)]


def _fit(seen: list[list[Array]], generator: torch.Generator) -> nn.Module:
    observations, masks, actions = map(torch.tensor, map(np.concatenate, zip(*seen, strict=True)))
    network = plain_network([observations.shape[1], *_HIDDEN, ACTIONS], generator)
    optimiser, steps = torch.optim.Adam(network.parameters()), _EPOCHS * len(actions) // _MINIBATCH
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * (1 - step / steps)
        rows = torch.randint(len(actions), (_MINIBATCH,), generator=generator)
        logits = network(observations[rows].float()).masked_fill(masks[rows] == 0, ILLEGAL_LOGIT)
        optimiser.zero_grad()
        functional.cross_entropy(logits, actions[rows]).backward()
        optimiser.step()
    return network
