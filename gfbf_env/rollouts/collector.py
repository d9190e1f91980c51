"""Playing a batch of games, and keeping one bot's decisions."""

from typing import Any, Unpack

import numpy as np

from gfbf_env.bots.loading import OpponentSource, load_bot, weighted_opponents
from gfbf_env.bots.mixtures import make_mixture, members_of
from gfbf_env.bots.protocol import BotSource, LoadedBot
from gfbf_env.engine.generator import check_seed
from gfbf_env.engine.layout import SIZES, STATE_SIZE, check_level
from gfbf_env.envs.batch import MAX_GAMES, BatchEnv
from gfbf_env.rollouts.buffer import DecisionBuffer
from gfbf_env.rollouts.games import Games
from gfbf_env.rollouts.rollout import Rollout
from gfbf_env.rules import RuleOptions, Rules, resolve_rules
from gfbf_env.support.checks import check_flag, check_integer

MAX_MOVES = 1 << 26  # in one call
_KEYWORDS = ("num_games", "seed", "opponents", "observation", "privileged", "random_starts")


class Collector:
    """`num_games` games that go on from one `collect` to the next.

    With no `opponents` the bot plays every seat. Otherwise it has one seat of each game, and each
    other seat draws from `opponents`: a bot or a mixture, a list of bots, or a dict of weights.
    `observation` is the level of the rollouts, by default the first bot's. With `privileged` they
    also hold the hidden cards, for a critic. `random_starts` is as for `BatchEnv`.
    """

    def __init__(
        self,
        num_games: int = 1024,
        seed: int | None = 0,
        opponents: OpponentSource | None = None,
        *,
        observation: str | None = None,
        privileged: bool = False,
        random_starts: float = 0.0,
        **rule_options: Unpack[RuleOptions],
    ) -> None:
        self.rules: Rules = resolve_rules(rule_options, _KEYWORDS)
        self.num_games = check_integer("num_games", num_games, 1, MAX_GAMES)
        self._seed = check_seed(seed)
        self._level = None if observation is None else check_level(observation)
        privileged = check_flag("privileged", privileged)
        BatchEnv(1, rules=self.rules, random_starts=random_starts)  # which checks that share
        self._options: dict[str, Any] = {"random_starts": random_starts, "privileged": privileged}
        self._opponents = [] if opponents is None else [load_opponents(opponents, self.rules)]
        self._games: Games | None = None

    def collect(self, bot: BotSource, steps: int = 64) -> Rollout:
        """Make `steps` moves in every game, whoever is to move, and hand out the bot's decisions.

        The bot may be another at each call, with the same level and size of state. If a bot fails,
        the decisions so far are kept for the next call.
        """
        steps = check_integer("steps", steps, 1, MAX_MOVES // self.num_games)
        learner = _batched(load_bot(bot, rules=self.rules))
        self._level = self._level or learner.observation
        if SIZES[learner.observation] > SIZES[self._level]:
            raise ValueError(
                f"bot {learner.name!r} needs observation={learner.observation!r}, and this "
                f"collector's is {self._level!r}"
            )
        games = self._games = self._games or self._start(learner, self._level)
        if _state_sizes(learner) != self._state_sizes:
            raise ValueError(
                f"bot {learner.name!r} has a state of another size than the bot that began these "
                "games. Make a new Collector for it"
            )
        if games.half_changed:
            raise ValueError(
                "an earlier call was interrupted in the middle of a move, so these games cannot "
                "go on. Make a new Collector"
            )
        self._buffer.reserve(steps * self.num_games)
        for _ in range(steps):
            games.move([learner, *self._opponents], {0: self._buffer})
        games.half_changed = True
        rollout, games.half_changed = self._buffer.take_rollout(), False
        return rollout

    def _start(self, learner: LoadedBot, level: str) -> Games:
        shape = self.num_games, self.rules.num_players
        sizes = SIZES[level], learner.state_size, STATE_SIZE * self._options["privileged"]
        self._buffer, self._state_sizes = DecisionBuffer(*shape, *sizes), _state_sizes(learner)
        seating = np.zeros(shape, np.int64)
        seating[:, 1:] = len(self._opponents)
        bots, rotate = [learner, *self._opponents], bool(self._opponents)
        return Games(
            seating, self.rules, level, self._seed, **self._options, bots=bots, rotate=rotate
        )


def load_opponents(opponents: OpponentSource, rules: Rules) -> LoadedBot:
    """As one mixture that can play a batch."""
    bots, weights = weighted_opponents(opponents, rules)
    return _batched(make_mixture(bots, weights.tolist(), "opponents"))


def _state_sizes(bot: LoadedBot) -> tuple[int, int]:
    """Its own, and the largest of its members'."""
    return bot.state_size, max(member.state_size for member, _ in members_of(bot))


def _batched(bot: LoadedBot) -> LoadedBot:
    for member, _ in members_of(bot):
        if member.needs_views:
            raise ValueError(
                f"bot {member.name!r} plays one game at a time, and a Collector plays a batch. "
                "Give it probabilities() or step(), or use gfbf/SingleAgent-v0"
            )
    return bot
