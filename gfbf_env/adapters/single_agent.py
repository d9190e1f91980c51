"""The Gymnasium environment: one learner against bots. Saved `EnvSpec`s name this module."""

import warnings
from collections.abc import Mapping
from typing import Any, SupportsIndex, Unpack

import gymnasium
import numpy as np
from numpy.typing import DTypeLike

from gfbf_env.adapters.gym.seating import LEARNER, Opponents, Seating
from gfbf_env.bots.loading import OpponentSource
from gfbf_env.bots.protocol import Player, View
from gfbf_env.cards import ACTIONS, AGENTS, refusal
from gfbf_env.engine.generator import check_seed
from gfbf_env.engine.positions import parse_position
from gfbf_env.envs.aec import Frame, raw_env
from gfbf_env.envs.settings import AllEnvOptions, BaseEnv, parse_settings
from gfbf_env.envs.spaces import learner_space
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import as_integer

_ONLY_GAME = np.zeros(1, np.int64)


class LearnerEnv(BaseEnv):
    """What the single and the vector environments share: their keywords, and forfeits.

    `others` are the subclass's own keywords, for the message about a misspelt one.
    """

    def __init__(
        self,
        opponents: OpponentSource | Opponents,
        dtype: DTypeLike,
        keywords: Mapping[str, object],
        *others: str,
    ) -> None:
        # Stock tools play without a mask, so an illegal action forfeits unless told otherwise.
        own = ("opponents", "observation_dtype", *others)
        self._settings = parse_settings({"illegal_action": "forfeit", **keywords}, own)
        self._space = learner_space(self._settings.size, dtype, self.rules)
        self.render_mode = self._settings.render_mode
        if not isinstance(opponents, Opponents):
            opponents = Opponents(opponents, self.rules)
        self._opponents = opponents
        self._warned = False

    def _allow_forfeit(self, seat: int, action: object, mask: Array, game: str = "") -> None:
        """Refuse an action that the mask forbids, unless it may forfeit. The first such warns."""
        problem = game + refusal(seat, action, int(np.packbits(mask, bitorder="little")[0]))
        if not (self._settings.forfeiting and as_integer(action) in range(ACTIONS)):
            raise ValueError(problem)
        if not self._warned:
            warnings.warn(
                f"{problem}. The game is forfeited. Choose among action_masks(), or pass "
                "illegal_action='raise'. Later forfeits show only in info['illegal_action']",
                stacklevel=3,
            )
            self._warned = True


def learner_info(seat: int | Array, redeals: int | Array, illegal: bool | Array) -> dict[str, Any]:
    return {"seat": seat, "redeals": redeals, "illegal_action": illegal}


class SingleAgentEnv(LearnerEnv, gymnasium.Env):
    """The learner has a seat drawn for each game, and `opponents` move inside `step`.

    `opponents` is anything that `load_bot` takes, a list of such, or a dict of their weights;
    each seat draws its own. The other keywords are those of `gfbf_env.env`.
    """

    metadata = {k: v for k, v in raw_env.metadata.items() if k.startswith("render_")}  # noqa: RUF012

    def __init__(
        self,
        opponents: OpponentSource | Opponents = "heuristic",
        *,
        observation_dtype: DTypeLike = "float32",
        **keywords: Unpack[AllEnvOptions],
    ) -> None:
        super().__init__(opponents, observation_dtype, keywords)
        self._game = raw_env(**self._opponents.game_keywords(self._settings))
        self._seating = Seating(self._opponents, 1, self.rules.num_players)
        self.observation_space, self.action_space = self._space, gymnasium.spaces.Discrete(ACTIONS)
        self._mask = np.zeros(ACTIONS, np.int8)  # all zero unless the learner is to move
        self._players: dict[str, Player] = {}  # of the bots that need views
        self._seat = self._redeals = 0
        self._seeded = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start a game, and play it up to the learner's first move. `options` is a position."""
        seed = check_seed(seed)
        parse_position(options, self.rules)
        super().reset(seed=seed)
        if seed is None and not self._seeded:
            seed = int(self.np_random.integers(1 << 63))
        if seed is not None:
            self._seating.seed(0, seed)
            self._seeded = True
        self._redeals = 0
        while not self._deal(seed, options):
            seed = None
            self._redeals += 1
        return self._observe(), learner_info(self._seat, self._redeals, False)

    def step(self, action: SupportsIndex) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not self._mask.any():
            raise RuntimeError("no game is in progress: call reset() before step()")
        number = as_integer(action)
        illegal = not (number in range(ACTIONS) and self._mask[number])
        if illegal:
            self._allow_forfeit(self._seat, action if number is None else number, self._mask)
        self._game.step(action)
        self._play_opponents()
        game, agent = self._game, AGENTS[self._seat]
        info = learner_info(self._seat, self._redeals, illegal)
        # A cut-off is `terminated` too: it is worth 0, and learners bootstrap unless told so.
        return self._observe(), game.rewards[agent], game._is_over(), game.truncations[agent], info

    def action_masks(self) -> Array:
        """int8 [7]: the learner's legal actions. There are none once the game is over."""
        if not self._seeded:
            raise RuntimeError("call reset() before action_masks()")
        return self._mask.copy()

    def state(self) -> Array:
        """int8 [S]: the whole game, for a critic, with seats counted from the learner's."""
        return self._game._state_from(self._seat)

    def render(self) -> Frame | None:  # type: ignore[override]
        """The table as the learner sees it."""
        return self._game.render(AGENTS[self._seat])

    def close(self) -> None:
        self._game.close()

    def _deal(self, seed: int | None, options: dict[str, Any] | None) -> bool:
        """Whether the new game lasts until the learner's first move."""
        self._mask[:] = 0
        self._game._showing = False  # the window must not open on another seat's hand
        self._game.reset(seed, options)
        self._seating.draw(_ONLY_GAME)
        self._seat = int(self._seating.seats[0])
        if self.render_mode == "human":
            self.render()
        self._players = {
            agent: bot.new_player(np.random.default_rng(self.np_random.integers(1 << 63)))
            for agent, index in zip(AGENTS, self._seating.lineups[0], strict=False)
            if index != LEARNER and (bot := self._opponents.bots[index]).needs_views
        }
        self._play_opponents()
        return not self._game._is_over()

    def _play_opponents(self) -> None:
        # If a bot raises, the learner must not be left to make its move.
        self._mask[:] = 0
        while not self._game._is_over() and self._game.agent_selection != AGENTS[self._seat]:
            self._game.step(self._bot_action(self._game.agent_selection))

    def _bot_action(self, agent: str) -> int:
        if agent in self._players:
            return self._players[agent].act(View(self._game))
        obs, seat = self._game.observe(agent), AGENTS.index(agent)
        mask = obs["action_mask"]
        bot = self._opponents.bots[self._seating.lineups[0, seat]]
        if bot.skips_forced_moves and np.count_nonzero(mask) == 1:
            return int(mask.argmax())
        seen = obs["observation"][None], mask[None]
        return int(self._seating.bot_actions(_ONLY_GAME, np.array([seat]), *seen)[0])

    def _observe(self) -> Array:
        obs = self._game.observe(AGENTS[self._seat])
        self._mask = obs["action_mask"]
        return obs["observation"][: self._settings.size].astype(self._space.dtype, copy=False)
