"""Playing a batch of games, and keeping one bot's decisions."""

from typing import Unpack

import numpy as np

from gfbf_env.bots.loading import OpponentSource, load_bot, weighted_opponents
from gfbf_env.bots.mixtures import all_members, longest_level, make_mixture, members_of
from gfbf_env.bots.protocol import BotSource, LoadedBot
from gfbf_env.bots.seats import SeatedBots
from gfbf_env.engine.generator import check_seed
from gfbf_env.engine.layout import SIZES, STATE_SIZE, check_level
from gfbf_env.envs.batch import MAX_GAMES, BatchEnv
from gfbf_env.envs.places import show_in
from gfbf_env.rollouts.buffer import DecisionBuffer
from gfbf_env.rollouts.rollout import Rollout
from gfbf_env.rules import RuleOptions, Rules, resolve_rules
from gfbf_env.support.arrays import Array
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
        self._privileged = check_flag("privileged", privileged)
        BatchEnv(1, rules=self.rules, random_starts=random_starts)  # which checks that share
        self._random_starts = random_starts
        self._opponents = None
        if opponents is not None:
            bots, weights = weighted_opponents(opponents, self.rules)
            self._opponents = _batched(make_mixture(bots, weights.tolist(), "opponents"))
        self._games: _Games | None = None

    def collect(self, bot: BotSource, steps: int = 64) -> Rollout:
        """Make `steps` moves in every game, whoever is to move, and hand out the bot's decisions.

        The bot may be another at each call, with the same level and size of state. If it fails,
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
        self._games = self._games or self._start(learner, self._level)
        return self._games.play(learner, steps)

    def _start(self, learner: LoadedBot, level: str) -> "_Games":
        bots = [learner, self._opponents or learner]
        batch = BatchEnv(
            self.num_games,
            rules=self.rules,
            observation=max(level, longest_level(bots), key=SIZES.__getitem__),
            seed=self._seed,
            reuse_buffers=True,
            random_starts=self._random_starts,
        )
        sizes = SIZES[level], learner.state_size, STATE_SIZE * self._privileged
        buffer = DecisionBuffer(self.num_games, self.rules.num_players, *sizes)
        return _Games(batch, buffer, learner, self._opponents, self._privileged, self._seed)


class _Games:
    def __init__(
        self,
        batch: BatchEnv,
        buffer: DecisionBuffer,
        learner: LoadedBot,
        opponents: LoadedBot | None,
        privileged: bool,
        seed: int | None,
    ) -> None:
        self._batch, self._buffer = batch, buffer
        self._opponents, self._privileged = opponents, privileged
        self._state_sizes = _state_sizes(learner)
        self._rng = np.random.default_rng(seed)
        self._places = np.arange(batch.num_games)
        self._numbers, self._started = self._places.copy(), batch.num_games
        # Each seat's draw picks its member of a mixture, and lasts for the game.
        self._draws = self._rng.random((batch.num_games, batch.num_players))
        self._seated = SeatedBots(self._all_bots(learner), *self._draws.shape)
        self._step = batch.reset()
        self._own_rows = self._step.observation

    def play(self, learner: LoadedBot, steps: int) -> Rollout:
        if _state_sizes(learner) != self._state_sizes:
            raise ValueError(
                f"bot {learner.name!r} has a state of another size than the bot that began these "
                "games. Make a new Collector for it"
            )
        self._seated.bots = self._all_bots(learner)
        self._buffer.reserve(steps * len(self._places))
        for _ in range(steps):
            self._move(learner)
        return self._buffer.take_rollout()

    def _move(self, learner: LoadedBot) -> None:
        step, batch = self._step, self._batch
        own, acting = self._places, self._member(learner)
        if self._opponents:
            is_own = step.player == self._numbers % batch.num_players
            others = len(members_of(learner)) + self._member(self._opponents)
            own, acting = np.flatnonzero(is_own), np.where(is_own, acting, others)
        extras = {"state": batch.state(step.player)[own]} if self._privileged else {}
        if (states := self._seated.states_of(learner, own, step.player[own])) is not None:
            extras["bot_state"] = states
        probabilities = self._seated.probabilities(acting, step.player, *step[:2])
        actions = batch.sample_actions(probabilities)
        self._buffer.add(own, step, self._numbers, actions, probabilities, **extras)

        # In self-play, the batch writes the next observations straight into the rollout.
        rows = None if self._opponents else self._buffer.coming_observations(self._own_rows.shape)
        show_in(batch, self._own_rows if rows is None else rows)
        step = self._step = batch.step(actions)
        ended = np.flatnonzero(step.terminated | step.truncated)
        self._buffer.end_games(ended, step.rewards)
        self._seated.restart(ended)
        self._draws[ended] = self._rng.random((len(ended), batch.num_players))
        self._numbers[ended] = self._started + np.arange(len(ended))
        self._started += len(ended)

    def _member(self, bot: LoadedBot) -> Array:
        """Which of the bot's members would sit in the seat that is to move."""
        if not bot.members:
            return np.zeros(len(self._places), np.int64)
        bounds = np.cumsum([chance for _, chance in bot.members[:-1]])
        return bounds.searchsorted(self._draws[self._places, self._step.player], side="right")

    def _all_bots(self, learner: LoadedBot) -> list[LoadedBot]:
        return all_members([learner, self._opponents] if self._opponents else [learner])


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
