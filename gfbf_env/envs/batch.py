"""Many games, stepped in one compiled call."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Unpack

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from gfbf_env.cards import ACTIONS, refusal
from gfbf_env.engine import batch as kernels
from gfbf_env.engine.encode import MASKS
from gfbf_env.engine.generator import check_seed, game_word, seed_words
from gfbf_env.engine.layout import STATE_SIZE
from gfbf_env.engine.positions import Position, parse_position, start_from
from gfbf_env.engine.state import GAME, NOBODY, new_games
from gfbf_env.envs.settings import BaseEnv, EnvOptions, parse_settings
from gfbf_env.envs.spaces import ActionSpace, feature_space, masked_space
from gfbf_env.envs.threads import StepThreads
from gfbf_env.render.text import render_text
from gfbf_env.render.view import Snapshot, player_view, take_snapshot
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief, check_flag, check_integer

MAX_GAMES = 1 << 24
MAX_THREADS = 1024
_KEYWORDS = ("num_games", "seed", "threads", "reuse_buffers", "auto_reset", "random_starts")
CACHE_LINE = 64


class BatchStep(NamedTuple):
    """The first three fields are for whoever acts next; the rest, for the move just made."""

    observation: Array  # int8 [games, D]
    action_mask: Array  # int8 [games, 7]
    player: Array  # int64 [games]; -1 in a game that is over
    rewards: Array  # float32 [games, players]
    terminated: Array  # bool [games]
    truncated: Array  # bool [games]


class BatchEnv(BaseEnv):
    """`num_games` games under the same rules. Takes the keywords of `gfbf_env.env` as well.

    With `reuse_buffers`, each step overwrites the arrays of the last. Without `auto_reset`, a
    finished game waits, and its actions are ignored. `random_starts` is the share of games that
    begin from a random position instead of a deal, for training.
    """

    def __init__(
        self,
        num_games: int = 4096,
        num_players: int | None = None,
        *,
        seed: int | None = None,
        threads: int = 1,
        reuse_buffers: bool = False,
        auto_reset: bool = True,
        random_starts: float = 0.0,
        **keywords: Unpack[EnvOptions],
    ) -> None:
        self._settings = parse_settings(keywords, _KEYWORDS, num_players)
        self._count = check_integer("num_games", num_games, 1, MAX_GAMES)
        self._threads = StepThreads(check_integer("threads", threads, 1, MAX_THREADS))
        self._auto_reset = check_flag("auto_reset", auto_reset)
        if not isinstance(random_starts, int | float | np.floating) or not 0 <= random_starts <= 1:
            raise ValueError(f"random_starts is a share from 0 to 1, not {brief(random_starts)}")
        self._random_starts = float(random_starts)
        self._reused = self._new_step() if check_flag("reuse_buffers", reuse_buffers) else None
        self._games = new_games(self.rules, self._count)
        self._finished = np.zeros(self._count, GAME)
        self._legal = np.zeros(self._count, np.uint8)
        self._all = np.ones(self._count, np.bool_)
        self._action_generators: Array = np.zeros(self._count, np.uint64)
        self._started = False
        self._seed(check_seed(seed), self._all)

    @property
    def num_games(self) -> int:
        return self._count

    @property
    def num_players(self) -> int:
        return self.rules.num_players

    @functools.cached_property
    def single_observation_space(self) -> spaces.Dict:
        """Of one game: its `observation` and its `action_mask`."""
        return masked_space(self._settings.size)

    @functools.cached_property
    def single_action_space(self) -> spaces.Discrete:
        return ActionSpace(ACTIONS)

    @functools.cached_property
    def observation_space(self) -> spaces.Space:
        return batch_space(self.single_observation_space, self._count)

    @functools.cached_property
    def action_space(self) -> spaces.Space:
        return batch_space(self.single_action_space, self._count)

    @functools.cached_property
    def state_space(self) -> spaces.Space:
        return batch_space(feature_space(STATE_SIZE), self._count)

    def reset(
        self,
        seed: int | None = None,
        *,
        seeds: Sequence[int] | Array | None = None,
        positions: Sequence[Mapping[str, object] | None] | None = None,
        where: ArrayLike | None = None,
    ) -> BatchStep:
        """Start every game again, or those marked in `where`.

        `seed` reseeds as the constructor does. `seeds` and `positions` have one entry for each
        game of the batch, and give the games of `env.reset(seed=..., options=...)`. They leave
        the generators of actions alone, so that one deal can be played in many ways.
        """
        chosen = self._chosen(where)
        if not self._started and not chosen.all():
            raise ValueError("the first reset() must start every game")
        if seed is not None and seeds is not None:
            raise ValueError("give seed or seeds, not both")
        seed = check_seed(seed)
        words = None if seeds is None else self._seed_words(seeds)
        starts = None
        if positions is not None:
            check_length("positions", positions, self._count)
            starts = {i: self._position(positions, i) for i in np.flatnonzero(chosen).tolist()}

        if seed is not None:
            self._seed(seed, chosen)
        if words is not None:
            self._seed_games(words, chosen)
        if starts is None:
            kernels.deal_games(self._games, chosen, self._random_starts)
        else:
            for index, position in starts.items():
                start_from(self._games, index, position)
        self._started = True
        return self._advance(np.full(self._count, kernels.NO_MOVE, np.int8))

    def step(self, actions: ArrayLike, where: ArrayLike | None = None) -> BatchStep:
        """Make a move in every game, or in those marked in `where`. An error changes no game."""
        self._check_started("step")
        chosen = self._chosen(where)
        given = one_a_game("actions", actions, self._count, "integers")
        if not self._auto_reset and not self._legal.any():
            raise RuntimeError("every game is over: call reset() before step()")
        moves = np.empty(self._count, np.int8)
        wide = np.ascontiguousarray(given, np.int64)
        game = kernels.accept_actions(self._legal, wide, chosen, self._settings.forfeiting, moves)
        if game != NOBODY:
            player = self._games["holder"][game]
            raise ValueError(f"game {game}: {refusal(player, int(given[game]), self._legal[game])}")
        return self._advance(moves)

    def random_actions(self) -> Array:
        """A uniformly random legal action for each game. Drawing changes no deal or shuffle."""
        self._check_started("random_actions")
        actions = np.empty(self._count, np.int64)
        kernels.draw_uniform_actions(self._legal, self._action_generators, actions)
        return actions

    def sample_actions(self, probabilities: ArrayLike) -> Array:
        """A legal action for each game, drawn in proportion to `probabilities` [games, 7]."""
        self._check_started("sample_actions")
        try:
            weights = np.array(probabilities, np.float32, order="C")
        except (TypeError, ValueError) as error:
            raise ValueError(f"probabilities must be an array of numbers: {error}") from None
        if weights.shape != (self._count, ACTIONS):
            raise ValueError(
                f"probabilities must have shape {(self._count, ACTIONS)}, not {weights.shape}"
            )
        if not (weights.min() >= 0 and weights.max() < np.inf):
            raise ValueError("probabilities must be finite and not negative")
        actions = np.empty(self._count, np.int64)
        generators = self._action_generators.copy()
        game = kernels.draw_weighted_actions(self._legal, generators, weights, actions)
        if game != NOBODY:
            raise ValueError(f"game {game}: no legal action has a probability above zero")
        self._action_generators = generators
        return actions

    def observe(self, players: ArrayLike) -> dict[str, Array]:
        """`observation` [games, D] and `action_mask` [games, 7] of one seat, or a seat a game."""
        self._check_started("observe")
        seats = self._seats(players)
        return {
            "observation": self._rows(self._games, seats, self._all, self._settings.size),
            "action_mask": MASKS[self._legal * (seats == self._games["holder"])],
        }

    def final_observation(self, players: ArrayLike, where: ArrayLike | None = None) -> Array:
        """[games, D]: what the seats saw at the end of the last game finished in each place.

        A row is zero where no game has finished, or outside `where`.
        """
        self._check_started("final_observation")
        chosen = self._chosen(where) & (self._finished["rules"]["num_players"] > 0)
        return self._rows(self._finished, self._seats(players), chosen, self._settings.size)

    def state(self, players: ArrayLike = 0) -> Array:
        """[games, S]: each game's `state()`, with seats counted from `players`."""
        self._check_started("state")
        return self._rows(self._games, self._seats(players), self._all, STATE_SIZE)

    def snapshot(self, game: int) -> Snapshot:
        """One game's full state, hidden cards included, as plain JSON data."""
        self._check_started("snapshot")
        return take_snapshot(self._games[check_integer("game", game, 0, self._count - 1)])

    def render(self, game: int = 0, *, reveal: bool = False) -> str:
        """One game as text, as the player to act sees it, or with all cards shown."""
        snapshot = self.snapshot(game)
        viewer = None if reveal else int(self._games["holder"][game])
        return render_text(player_view(snapshot, self.rules, viewer))

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        if self._reused is not None:
            self._reused = self._new_step()
        # Numba knows a record type by identity, and a copy would be looked up afresh and kept.
        self._games = self._games.view(GAME)
        self._finished = self._finished.view(GAME)

    def _advance(self, moves: Array) -> BatchStep:
        step = self._new_step() if self._reused is None else self._reused
        self._threads.step(
            self._games,
            self._finished,
            self._legal,
            moves,
            self._auto_reset,
            self._random_starts,
            tuple(step),
        )
        return step

    def _new_step(self) -> BatchStep:
        games, size = self._count, self._settings.size
        # Rows that start on a cache line are written with fewer split stores.
        memory = np.empty(games * size + CACHE_LINE, np.int8)
        start = -memory.ctypes.data % CACHE_LINE
        return BatchStep(
            memory[start : start + games * size].reshape(games, size),
            np.empty((games, ACTIONS), np.int8),
            np.empty(games, np.int64),
            np.empty((games, self.num_players), np.float32),
            np.empty(games, np.bool_),
            np.empty(games, np.bool_),
        )

    def _rows(self, games: Array, seats: Array, chosen: Array, size: int) -> Array:
        rows = np.zeros((self._count, size), np.int8)
        kernels.observe_games(games, seats, chosen, rows)
        return rows

    def _seed(self, seed: int | None, chosen: Array) -> None:
        self._seed_games(seed_words(seed, self._count), chosen)
        self._action_generators[chosen] = seed_words(seed, self._count, stream=1)[chosen]

    def _seed_games(self, words: Array, chosen: Array) -> None:
        kernels.seed_games(self._games, words, chosen)
        self._finished["rules"]["num_players"][chosen] = 0  # no game has finished there

    def _seed_words(self, seeds: Sequence[int] | Array) -> Array:
        check_length("seeds", seeds, self._count)
        if isinstance(seeds, np.ndarray) and seeds.dtype.kind == "u" and seeds.ndim == 1:
            return seeds.astype(np.uint64)
        return np.array([game_word(check_integer("a seed", s, 0)) for s in seeds], np.uint64)

    def _position(self, positions: Sequence[object], index: int) -> Position:
        try:
            return parse_position(positions[index], self.rules)
        except ValueError as error:
            raise ValueError(f"game {index}: {error}") from None

    def _chosen(self, where: ArrayLike | None) -> Array:
        if where is None:
            return self._all
        return one_a_game("where", np.array(where), self._count, "booleans")

    def _seats(self, players: ArrayLike) -> Array:
        seats = np.full(self._count, players) if np.ndim(players) == 0 else players
        seats = one_a_game("players", seats, self._count, "integers")
        if seats.min() < 0 or seats.max() >= self.num_players:
            raise ValueError(
                f"players must be seats from 0 to {self.num_players - 1}, not {brief(players)}"
            )
        return np.array(seats, np.int64)


def one_a_game(name: str, values: ArrayLike, games: int, kind: str) -> Array:
    """The values as an array of "integers" or of "booleans", with one for each game."""
    array = np.asarray(values)
    if array.dtype.kind not in ("iu" if kind == "integers" else "b") or array.shape != (games,):
        raise ValueError(
            f"{name} must be {games} {kind}, one a game, not {array.dtype} of shape {array.shape}"
        )
    return array


def check_length(name: str, values: Any, games: int) -> Any:
    if not (isinstance(values, Sequence) or np.ndim(values) > 0) or len(values) != games:
        raise ValueError(f"{name} must list {games} entries, one a game")
    return values
