"""The PettingZoo environment. It makes the stock wrappers' checks itself, at less cost."""

import functools
import itertools
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from operator import index
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeVar, Unpack

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from gfbf_env.belief.recall import InfoState, InfoStateCache
from gfbf_env.belief.resampling import sample_game
from gfbf_env.cards import ACTIONS, AGENTS, refusal
from gfbf_env.engine import single
from gfbf_env.engine.generator import check_seed, game_word
from gfbf_env.engine.layout import COUNTS_SIZE, STATE_SIZE
from gfbf_env.engine.positions import parse_position, start_from
from gfbf_env.engine.single import HOLDER_MASK, HOLDER_SHIFT, LEGAL_MASK, PHASE_SHIFT
from gfbf_env.engine.state import DEALING, GAME, NOBODY, OVER, new_games
from gfbf_env.engine.trace import FORFEIT, Concession, Trace
from gfbf_env.envs.settings import RENDER_MODES, BaseEnv, EnvOptions, Settings, parse_settings
from gfbf_env.envs.spaces import ActionSpace, feature_space, masked_space
from gfbf_env.render.text import render_text
from gfbf_env.render.view import PlayerView, Snapshot, player_view, take_snapshot
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import as_integer, brief, unknown

if TYPE_CHECKING:
    from gfbf_env.records.record import GameRecord
    from gfbf_env.render.window import Window


_BLANK_MASK = np.zeros(ACTIONS, np.int8)
_INT64 = np.int64

Observation = dict[str, Array]
Frame = str | Array
_Value = TypeVar("_Value")


class _cached_attribute(functools.cached_property[_Value]):
    """The stock one opens `__dict__`, after which Python finds every attribute more slowly."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        setattr(instance, self.func.__name__, value := self.func(instance))
        return value


class GoodFaceBadFaceEnv(BaseEnv, AECEnv):
    """Good Face Bad Face for 2 to 5 players.

    Takes `preset` and the rule options (or `rules=`), `observation`, `illegal_action` and
    `render_mode`.
    """

    metadata: dict[str, Any] = {  # noqa: RUF012 - PettingZoo declares it as an instance attribute
        "name": "gfbf_v0",
        "render_modes": list(RENDER_MODES),
        "render_fps": 2,
        "is_parallelizable": False,
    }

    def __init__(self, num_players: int | None = None, **keywords: Unpack[EnvOptions]) -> None:
        settings = parse_settings(keywords, num_players=num_players)
        self._set_up(settings, new_games(settings.rules, 1))
        self._showing = settings.render_mode == "human"

    def _set_up(self, settings: Settings, game: Array) -> None:
        self._settings = settings
        self._has_wilds = bool(settings.rules.wild_cards)
        self._blank_row = np.zeros(settings.size, np.int8)
        self.render_mode = settings.render_mode
        self.possible_agents = list(AGENTS[: self.rules.num_players])
        self.agents: list[str] = []
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self._game = game
        self._showing = False  # whether each move is drawn in the window; never in a new copy
        self._window: Window | None = None
        self._viewpoint: tuple[str | None, bool] = (None, False)  # the window's agent and reveal
        self._started = False
        self._legal = 0  # bits of the legal actions; 0 before the first reset and after the end

    # Spaces are made on first use, which keeps copies for search cheap.
    @_cached_attribute
    def observation_spaces(self) -> dict[str, spaces.Space]:  # type: ignore[override]
        return {agent: masked_space(self._settings.size) for agent in self.possible_agents}

    @_cached_attribute
    def action_spaces(self) -> dict[str, spaces.Space]:  # type: ignore[override]
        return {agent: ActionSpace(ACTIONS) for agent in self.possible_agents}

    @_cached_attribute
    def state_space(self) -> spaces.Box:
        return feature_space(STATE_SIZE)

    def observation_space(self, agent: str) -> spaces.Space:
        self._seat(agent)
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        try:
            return self.action_spaces[agent]
        except (KeyError, TypeError):
            raise ValueError(unknown("agent", agent, self._seats)) from None

    def reset(self, seed: int | None = None, options: Mapping[str, object] | None = None) -> None:
        """Deal a game, or start from the `hands`, `parties` and `owner` in `options`."""
        seed = check_seed(seed)
        position = parse_position(options, self.rules)
        if seed is not None or not self._started:
            single.seed_game(self._game, np.uint64(game_word(seed)))
        start_from(self._game, 0, position)
        self._begin(Trace(self._game.tobytes(), bytearray()))
        if self._showing:
            self._show()

    def step(self, action: SupportsIndex | None) -> None:
        legal = self._legal
        if not legal:
            self._closing_step(action)
            return
        if type(action) is not int:
            action = index(action) if type(action) is _INT64 else self._as_action(action)
        if not (0 <= action < ACTIONS and legal >> action & 1):
            self._illegal_step(action)
            return
        self._trace.moves.append(action)
        if self._has_wilds:
            status = single.apply_move(self._game, action)
        else:
            status = single.apply_plain_move(self._game, action)
        if status >> PHASE_SHIFT >= OVER:
            while status >> PHASE_SHIFT == DEALING:
                card = single.draw_chance(self._game)
                self._trace.moves.append(card)
                status = single.apply_move(self._game, card)
            if status >> PHASE_SHIFT == OVER:
                self._finish()
                return
        self._legal = status & LEGAL_MASK
        self.agent_selection = AGENTS[status >> HOLDER_SHIFT & HOLDER_MASK]
        if self._showing:
            self._show()

    def observe(self, agent: str) -> Observation:
        if not self._started:
            raise self._no_game("observe")
        try:
            seat = self._seats[agent]
        except (KeyError, TypeError):
            seat = self._seat(agent)  # raises the clearer error
        row, mask = self._blank_row.copy(), _BLANK_MASK.copy()  # quicker than np.empty
        if len(row) <= COUNTS_SIZE:
            single.observe_present(self._game, seat, row, mask)
        else:
            single.observe_game(self._game, seat, row, mask)
        return {"observation": row, "action_mask": mask}

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self.agents:
            raise self._no_game("last")
        agent = self.agent_selection
        return (
            self.observe(agent) if observe else None,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:  # type: ignore[override]
        self._check_started("agent_iter")
        return self._turns(max_iter)

    def state(self) -> Array:
        """Everything, for a centralised critic: player_0's fullest view, then the hidden cards."""
        return self._state_from(0)

    def _state_from(self, seat: int) -> Array:
        self._check_started("state")
        row = np.empty(STATE_SIZE, np.int8)
        single.observe_game(self._game, seat, row, _BLANK_MASK.copy())
        return row

    def snapshot(self) -> Snapshot:
        """The full state, hidden cards included, as plain JSON data."""
        self._check_started("snapshot")
        return take_snapshot(self._game[0])

    def information_state(self, agent: str) -> str:
        """All that the agent has seen. Equal exactly in games that they cannot tell apart."""
        self._check_started("information_state")
        return self._info_state(agent).text

    def resample(self, agent: str, seed: int | None = None) -> "GoodFaceBadFaceEnv":
        """A new environment, drawn from the games that the agent cannot tell from this one."""
        self._check_started("resample")
        info_state = self._info_state(agent)
        trace, game = sample_game(info_state, check_seed(seed))
        sample = self._with_game(trace, game)
        sample._info_states.assume(info_state, trace, game)
        while len(sample.agents) > len(self.agents):
            sample.step(None)
        return sample

    def record(self, players: Sequence[str] | None = None) -> "GameRecord":
        """The game so far, hidden cards included, to save or replay. `players` names the seats."""
        from gfbf_env.records.record import record_of

        self._check_started("record")
        return record_of(self._trace, self.rules, players)

    def render(self, agent: str | None = None, *, reveal: bool = False) -> Frame | None:
        """The table as `agent` sees it (the selected one by default), or with all cards shown.

        It is text for "ansi" and an array for "rgb_array". The window of "human" keeps this view.
        """
        self._check_started("render")
        if self.render_mode is None:
            warnings.warn("render() needs a render_mode, such as 'ansi'", stacklevel=2)
            return None
        view = self._view(agent, reveal)
        if self.render_mode == "ansi":
            return render_text(view)
        if self.render_mode == "rgb_array":
            from gfbf_env.render.picture import draw_table  # only pictures pay for graphics

            return np.array(draw_table(view))
        self._viewpoint, self._showing = (agent, reveal), True
        self._show()
        return None

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._window is not None:
            self._window.close()
            self._window = None

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_window": None, "_showing": False}

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        # Numba knows a record type by identity, and a copy would be looked up afresh and kept.
        self._game = self._game.view(GAME)

    def _turns(self, most: int) -> Iterator[str]:
        for _ in itertools.repeat(None, min(most, sys.maxsize)):
            if not self.agents:
                return
            yield self.agent_selection

    def _seat(self, agent: str) -> int:
        try:
            return self._seats[agent]
        except (KeyError, TypeError):
            raise ValueError(unknown("agent", agent, self._seats)) from None

    def _view(self, agent: str | None, reveal: bool) -> PlayerView:
        viewer = self._seat(self.agent_selection if agent is None else agent)
        return player_view(self.snapshot(), self.rules, None if reveal else viewer)

    def _show(self) -> None:
        from gfbf_env.render.window import Window

        self._window = self._window or Window(self.rules.num_players)
        self._window.show(self._view(*self._viewpoint), self.metadata["render_fps"])

    def _info_state(self, agent: str) -> InfoState:
        return self._info_states.recall(self._trace, self.rules, self._seat(agent))

    def _is_over(self) -> bool:
        return not self._legal

    def _with_game(self, trace: Trace, game: Array) -> "GoodFaceBadFaceEnv":
        """A new environment with these settings, in the game that a trace led to."""
        other = object.__new__(type(self))
        other._set_up(self._settings, game)
        other._begin(trace)
        if not other._legal:
            other._finish()
        return other

    def _begin(self, trace: Trace) -> None:
        """Set PettingZoo's attributes for the engine's game, which `trace` led to."""
        status = single.status_of(self._game)
        self._trace = trace
        self._info_states = InfoStateCache()
        self._started = True
        self._legal = status & LEGAL_MASK
        self.agent_selection = AGENTS[status >> HOLDER_SHIFT & HOLDER_MASK]
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}
        self._skip_agent_selection = None

    def _finish(self) -> None:
        game = self._game[0]
        decided = bool(game["winner"] != NOBODY or game["offender"] != NOBODY)
        self._legal = 0
        self.rewards = {
            agent: single.payoff_of(self._game, seat) for agent, seat in self._seats.items()
        }
        self._cumulative_rewards = dict(self.rewards)
        self.terminations = dict.fromkeys(self.agents, decided)
        self.truncations = dict.fromkeys(self.agents, not decided)
        if self._showing:
            self._show()

    def _as_action(self, value: object) -> int:
        action = as_integer(value)
        if action is None:
            raise ValueError(refusal(self._seats[self.agent_selection], value, self._legal))
        return value if isinstance(value, Concession) else action

    def _illegal_step(self, action: int) -> None:
        forfeits = self._settings.forfeiting and 0 <= action < ACTIONS
        if not (forfeits or action is Concession.FORFEIT):
            raise ValueError(refusal(self._seats[self.agent_selection], action, self._legal))
        self._trace.moves.append(FORFEIT)
        single.forfeit_game(self._game)
        self._finish()

    def _closing_step(self, action: object) -> None:
        if not self.agents:
            raise self._no_game("step")
        if action is not None:
            raise ValueError(
                f"the game is over, so {self.agent_selection} must step None, not {brief(action)}"
            )
        self._was_dead_step(None)

    def _no_game(self, method: str) -> RuntimeError:
        reason = "the game is over: " if self._started else ""
        return RuntimeError(f"{reason}call reset() before {method}()")


def env(num_players: int | None = None, **keywords: Unpack[EnvOptions]) -> GoodFaceBadFaceEnv:
    """A PettingZoo AEC environment, for four players by default. It needs no wrapper."""
    return GoodFaceBadFaceEnv(num_players, **keywords)


raw_env = GoodFaceBadFaceEnv
