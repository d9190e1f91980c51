"""Many single-agent games at once: the core of both vector environments."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from gfbf_env.adapters.gym.copying import IndependentCopies
from gfbf_env.adapters.gym.seating import LEARNER, Opponents, Seating
from gfbf_env.adapters.gym.single_agent import (
    SingleAgentEnv,
    game_keywords,
    learner_settings,
    mask_refusal,
    warn_of_forfeit,
)
from gfbf_env.bots.loading import OpponentSource
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.generator import check_seed, seed_words
from gfbf_env.engine.positions import parse_position
from gfbf_env.envs.batch import MAX_GAMES, BatchEnv, BatchStep
from gfbf_env.envs.saving import restore_games, save_games
from gfbf_env.envs.settings import Settings
from gfbf_env.render.modes import Frame
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import check_integer

Seeds = Sequence[int | None]
Positions = Sequence[dict[str, object] | None]
_Entry = TypeVar("_Entry")
_OF_A_SEATING = ("seats", "lineups", "generators")


class Outcome(NamedTuple):
    """What a step did to each game's learner."""

    rewards: Array
    terminated: Array  # by a cut-off too
    truncated: Array
    illegal: Array


class VectorCore(IndependentCopies, ABC):
    """Games that each wait on their learner's move, or are over. None restarts by itself.

    `observations`, `masks`, `seats` and `redeals` are overwritten, so callers hand out copies.
    """

    def __init__(self, count: int, settings: Settings) -> None:
        self.count, self.settings = count, settings
        self.observations = np.zeros((count, settings.size), np.int8)
        self.masks = np.zeros((count, ACTIONS), np.int8)
        self.seats = np.zeros(count, np.int64)
        self.redeals = np.zeros(count, np.int64)
        self._started = self._warned = False

    def reset(
        self, where: Array, seeds: Seeds | None = None, positions: Positions | None = None
    ) -> None:
        """Start the games marked in `where`. One without a seed goes on with its generator."""
        if not self._started and not where.all():
            raise ValueError("the first reset() must start every game")
        if seeds is not None:
            seeds = [check_seed(seed) for seed in self._one_a_game("seeds", seeds)]
        if positions is not None:
            for position in self._one_a_game("options", positions):
                parse_position(position, self.settings.rules)
        if not self._started:
            given, fresh = seeds or [None] * self.count, seed_words(None, self.count).tolist()
            seeds = [fresh[game] if seed is None else seed for game, seed in enumerate(given)]
        self._started = False  # it stays so if a bot raises
        self._reset(where, seeds, positions)
        self._started = True

    def step(self, actions: ArrayLike, where: Array) -> Outcome:
        """Move in the games marked in `where`, then let the bots answer."""
        self.check_started("step")
        chosen = np.asarray(actions)
        illegal = self._forfeits(chosen, where)
        flags = np.zeros((2, self.count), np.bool_)
        outcome = Outcome(np.zeros(self.count), flags[0], flags[1], illegal)
        if where.any():
            self._started = False
            self._step(chosen.astype(np.int64), where, outcome)
            self._started = True
        return outcome

    def action_masks(self) -> Array:
        self.check_started("action_masks")
        return self.masks.copy()

    def render(self) -> list[Frame | None]:
        raise ValueError("render() needs a render_mode, such as 'ansi'")

    def close(self) -> None:
        """Only games that are drawn hold anything."""

    def check_started(self, method: str) -> None:
        if not self._started:
            raise RuntimeError(f"call reset() before {method}()")

    def state(self) -> Array:
        self.check_started("state")
        return self._state()

    @abstractmethod
    def _state(self) -> Array: ...

    @abstractmethod
    def _reset(self, where: Array, seeds: Seeds | None, positions: Positions | None) -> None: ...

    @abstractmethod
    def _step(self, actions: Array, where: Array, outcome: Outcome) -> None: ...

    def _one_a_game(self, name: str, values: Sequence[_Entry]) -> Sequence[_Entry]:
        if len(values) != self.count:
            raise ValueError(f"{name} must list {self.count} entries, one a game")
        return values

    def _forfeits(self, actions: Array, where: Array) -> Array:
        """The games that these actions forfeit. Every refusal comes before any move."""
        if actions.dtype.kind not in "iu" or actions.shape != (self.count,):
            raise ValueError(
                f"actions must be {self.count} integers, one a game, "
                f"not {actions.dtype} of shape {actions.shape}"
            )
        no_action = (actions < 0) | (actions >= ACTIONS)
        allowed = self.masks[np.arange(self.count), np.where(no_action, 0, actions)]
        illegal = where & (no_action | (allowed == 0))
        refused = illegal & no_action if self.settings.forfeiting else illegal
        if refused.any():
            raise ValueError(self._problem(actions, int(refused.argmax())))
        if not self._warned and illegal.any():
            warn_of_forfeit(self._problem(actions, int(illegal.argmax())))
            self._warned = True
        return illegal

    def _problem(self, actions: Array, game: int) -> str:
        reason = mask_refusal(self.seats[game], int(actions[game]), self.masks[game])
        return f"game {game}: {reason}"


class BatchedCore(VectorCore):
    """On the batched engine: each bot answers for all its games in one call."""

    def __init__(self, count: int, settings: Settings, opponents: Opponents) -> None:
        super().__init__(count, settings)
        keywords = game_keywords(settings, opponents)
        self._batch = BatchEnv(count, seed=0, auto_reset=False, reuse_buffers=True, **keywords)
        self._seating = Seating(opponents, count, settings.rules.num_players)

    def state_dict(self) -> dict[str, Array]:
        """The games in progress, for a checkpoint. The bots' states are not in it."""
        seating = {name: getattr(self._seating, name).copy() for name in _OF_A_SEATING}
        return save_games(self._batch) | seating

    def load_state_dict(self, state: dict[str, Array]) -> None:
        self._batch.reset()
        restore_games(self._batch, state)
        for name in _OF_A_SEATING:
            getattr(self._seating, name)[:] = state[name]
        self.seats[:], self._started = self._seating.seats, True
        self._observe()

    def _reset(self, where: Array, seeds: Seeds | None, positions: Positions | None) -> None:
        self.redeals[where] = 0
        step = self._deal(where, seeds, positions)
        while True:
            self._seating.draw(np.flatnonzero(where))
            self.seats[where] = self._seating.seats[where]
            where = where & (self._play_opponents(step, where).player < 0)
            if not where.any():
                break
            self.redeals += where
            step = self._batch.reset(positions=positions, where=where)
        self._observe()

    def _state(self) -> Array:
        return self._batch.state(self.seats)

    def _deal(self, where: Array, seeds: Seeds | None, positions: Positions | None) -> BatchStep:
        if seeds is not None:
            seeded = where & np.array([seed is not None for seed in seeds])
            for game in np.flatnonzero(seeded).tolist():
                self._seating.seed(game, seeds[game] or 0)
            numbers = [seed or 0 for seed in seeds]
            self._batch.reset(seeds=numbers, positions=positions, where=seeded)
            where = where & ~seeded
        return self._batch.reset(positions=positions, where=where)

    def _step(self, actions: Array, where: Array, outcome: Outcome) -> None:
        self._play_opponents(self._batch.step(actions, where), where, outcome)
        self._observe()

    def _play_opponents(
        self, step: BatchStep, where: Array, outcome: Outcome | None = None
    ) -> BatchStep:
        """Move until each marked game waits on its learner, or is over."""
        games = np.flatnonzero(where)
        while True:
            players = step.player[games]
            if outcome is not None and players.min() < 0:
                self._note_endings(step, games[players < 0], outcome)
            bots = self._seating.lineups[games, players]
            waiting = (players >= 0) & (bots != LEARNER)
            games = games[waiting]
            if not len(games):
                return step
            actions, moving = np.zeros(self.count, np.int64), np.zeros(self.count, np.bool_)
            actions[games], moving[games] = self._bot_actions(step, games), True
            step = self._batch.step(actions, moving)

    def _bot_actions(self, step: BatchStep, games: Array) -> Array:
        observations, masks = step.observation.take(games, 0), step.action_mask.take(games, 0)
        return self._seating.bot_actions(games, step.player[games], observations, masks)

    def _note_endings(self, step: BatchStep, games: Array, outcome: Outcome) -> None:
        # The batch's float32 shares become the float64 ones of a single game.
        others = self.settings.rules.num_players - 1
        shares = np.rint(step.rewards[games, self.seats[games]] * others)
        outcome.rewards[games] = shares.astype(np.float64) / others
        outcome.terminated[games] = True
        outcome.truncated[games] = step.truncated[games]

    def _observe(self) -> None:
        obs = self._batch.observe(self.seats)
        self.observations = obs["observation"][:, : self.settings.size]
        self.masks = obs["action_mask"]


class SerialCore(VectorCore):
    """One game after another, for what a batch cannot do: drawing, and bots with memory."""

    def __init__(self, count: int, settings: Settings, opponents: Opponents) -> None:
        super().__init__(count, settings)
        keywords = game_keywords(settings, opponents)
        keywords["observation"] = settings.observation
        self._envs = [
            SingleAgentEnv(opponents, observation_dtype="int8", **keywords) for _ in range(count)
        ]
        for env in self._envs:
            env._warned = True  # the core warns once for them all

    def render(self) -> list[Frame | None]:
        if self.settings.render_mode is None:
            return super().render()
        return [env.render() for env in self._envs]

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _state(self) -> Array:
        return np.stack([env.state() for env in self._envs])

    def _reset(self, where: Array, seeds: Seeds | None, positions: Positions | None) -> None:
        for game in np.flatnonzero(where).tolist():
            env = self._envs[game]
            self.observations[game], info = env.reset(
                seed=seeds[game] if seeds else None, options=positions[game] if positions else None
            )
            self.seats[game], self.redeals[game] = info["seat"], info["redeals"]
            self.masks[game] = env.action_masks()

    def _step(self, actions: Array, where: Array, outcome: Outcome) -> None:
        for game in np.flatnonzero(where).tolist():
            env = self._envs[game]
            self.observations[game], reward, terminated, truncated, _ = env.step(actions[game])
            outcome.rewards[game] = reward
            outcome.terminated[game], outcome.truncated[game] = terminated, truncated
            self.masks[game] = env.action_masks()


def make_core(
    count: int, opponents: OpponentSource, keywords: Mapping[str, object], *others: str
) -> VectorCore:
    """`others` are the caller's own keywords, for the message about a misspelt one."""
    count = check_integer("num_envs", count, 1, MAX_GAMES)
    settings = learner_settings(keywords, "num_envs", *others)
    bots = Opponents(opponents, settings.rules)
    batched = settings.render_mode is None and not any(bot.needs_views for bot in bots.bots)
    return (BatchedCore if batched else SerialCore)(count, settings, bots)
