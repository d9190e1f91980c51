"""The game behind Pgx's interface."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any, Self, Unpack

import jax
import jax.numpy as jnp
import numpy as np

from gfbf_env.cards import ACTIONS
from gfbf_env.engine.layout import SIZES, check_level
from gfbf_env.engine.state import NOBODY, OVER, PAST_ROUNDS
from gfbf_env.jax.game import Game, deal
from gfbf_env.jax.moves import NO_MOVE, apply, forfeit, legal_actions
from gfbf_env.jax.observation import observe
from gfbf_env.jax.seats import Flag, Number
from gfbf_env.rules import RuleOptions, Rules, resolve_rules
from gfbf_env.support.checks import as_integer, check_integer
from gfbf_env.support.version import ENV_VERSION

_ID, _, _VERSION = ENV_VERSION.partition("-")
_jit_method = functools.partial(jax.jit, static_argnums=0)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class State:
    """One game, as a pytree. The observation and the mask are those of `current_player`."""

    current_player: jax.Array  # int32
    observation: jax.Array  # int8 [D]
    rewards: jax.Array  # float32 [players], for the move just made
    terminated: jax.Array  # by a win or an illegal action
    truncated: jax.Array  # by the cut-off
    legal_action_mask: jax.Array  # bool [7]. All true once the game is over
    _step_count: jax.Array
    _game: Game

    @property
    def env_id(self) -> str:
        return _ID

    def replace(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        return dataclasses.replace(self, **changes)


@dataclass(frozen=True)
class Env:
    """Pure functions of one game, for `jit` and `vmap`. `make` builds it."""

    rules: Rules
    observation: str

    id = _ID
    version = _VERSION
    num_actions = ACTIONS

    @property
    def num_players(self) -> int:
        return self.rules.num_players

    @property
    def observation_shape(self) -> tuple[int]:
        return (SIZES[self.observation],)

    @_jit_method
    def init(self, key: jax.Array) -> State:
        """Deal a game."""
        game = deal(self.rules, self._past_rounds, key)
        no = jnp.bool_(False)
        return self._state(game, jnp.zeros(self.num_players, jnp.float32), no, no, jnp.int32(0))

    @_jit_method
    def step(self, state: State, action: Number, key: jax.Array | None = None) -> State:
        """Make a move. An illegal one forfeits. A finished game stays as it is, and pays 0.

        Only Sad uses the key.
        """
        if key is None and "sad" in self.rules.wild_cards:
            raise ValueError("Sad shuffles a hand, so step needs a key: step(state, action, key)")
        game, action = self._game_of(state), _one_integer("action", action)
        live = ~(state.terminated | state.truncated) & (game.phase != OVER)
        known = (action >= 0) & (action < ACTIONS)  # before the cast, which could wrap
        action = jnp.int32(action)
        legal = known & (legal_actions(game) >> action & 1 == 1)
        forfeits = live & ~legal
        apply(game, jnp.where(live & legal, action, NO_MOVE), key)
        forfeit(game, forfeits)

        wins = live & (game.winner != NOBODY)
        rewards = self._payoffs(game, wins, forfeits)
        terminated = state.terminated | wins | forfeits
        truncated = state.truncated | (game.phase == OVER) & ~terminated
        return self._state(game, rewards, terminated, truncated, state._step_count + live)

    def observe(self, state: State, player_id: Number | None = None) -> jax.Array:
        """What a player sees: by default, the one to act."""
        if as_integer(player_id) is not None:
            check_integer("player_id", player_id, 0, self.num_players - 1)
        return self._observe(state, state.current_player if player_id is None else player_id)

    @_jit_method
    def _observe(self, state: State, player: Number) -> jax.Array:
        game, player = self._game_of(state), _one_integer("player_id", player)
        row = observe(game, self._seat(jnp.int32(player)), *self.observation_shape)
        # A traced number cannot be refused, and must not show someone else's hand.
        return row * ((player >= 0) & (player < self.num_players))

    @property
    def _past_rounds(self) -> int:
        return PAST_ROUNDS if self.observation == "history" else 0

    def _seat(self, seat: Number) -> Number:
        """To or from the game's own numbering, in which play always goes up."""
        if self.rules.direction == "left":
            return seat
        return jnp.where(seat == 0, 0, self.num_players - seat)

    def _payoffs(self, game: Game, wins: Flag, forfeits: Flag) -> jax.Array:
        singled_out = self._seat(jnp.where(wins, game.winner, game.holder))
        others = np.float32(-1 / (self.num_players - 1))
        for_a_win = jnp.where(np.arange(self.num_players) == singled_out, 1, others)
        return jnp.where(wins, for_a_win, jnp.where(forfeits, -for_a_win, 0))

    def _game_of(self, state: State) -> Game:
        """A copy that the rules may change."""
        if state._game.rules != self.rules or len(state._game.past) < self._past_rounds:
            raise ValueError(f"the state is from another environment than {self}")
        if jnp.ndim(state.current_player):
            raise ValueError("this takes one game's state. For a batch, wrap it in jax.vmap")
        return jax.tree.map(jnp.asarray, state._game)

    def _state(
        self,
        game: Game,
        rewards: jax.Array,
        terminated: jax.Array,
        truncated: jax.Array,
        step_count: jax.Array,
    ) -> State:
        game = jax.tree.map(_fix_type, game)
        legal = jnp.where(terminated | truncated, ~0, legal_actions(game))
        return State(
            current_player=self._seat(game.holder),
            observation=observe(game, game.holder, *self.observation_shape),
            rewards=rewards,
            terminated=terminated,
            truncated=truncated,
            legal_action_mask=legal >> np.arange(ACTIONS, dtype=np.int32) & 1 == 1,
            _step_count=step_count,
            _game=game,
        )


def make(observation: str = "counts", **rule_options: Unpack[RuleOptions]) -> Env:
    """The game under these rules, which are static: other rules compile anew."""
    return Env(resolve_rules(rule_options, ("observation",)), check_level(observation))


def _one_integer(name: str, value: jax.Array) -> jax.Array:
    if jnp.ndim(value) or not jnp.issubdtype(jnp.result_type(value), jnp.integer):
        raise ValueError(f"{name} must be one integer, not {jax.typeof(value)}")
    return jnp.asarray(value)


def _fix_type(field: Any) -> jax.Array:
    """The same with or without x64, and never weak, so that any state can be a loop's carry."""
    is_flag = jnp.issubdtype(jnp.result_type(field), jnp.bool_)
    return jnp.asarray(field, jnp.bool_ if is_flag else jnp.int32)
