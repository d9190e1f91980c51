"""Playing a block of games in a batch, giving each place that falls free to the next game.

The places can be split into lanes, one for each thread. Lanes take new games in a fixed order, so
every game has the place and the random actions that it would have in one batch.
"""

import collections
import itertools
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gfbf_env.arena.failures import attach_record, failing_rows
from gfbf_env.arena.record_writer import env_after
from gfbf_env.arena.workers import Tick
from gfbf_env.bots.cached_network import CachedNetwork
from gfbf_env.bots.mixtures import longest_level
from gfbf_env.bots.protocol import BotError, LoadedBot
from gfbf_env.bots.seats import SeatedBots, has_choice, put_rows
from gfbf_env.envs.batch import BatchEnv
from gfbf_env.envs.places import deal_again, keep_places
from gfbf_env.records.record import MAX_MOVES
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

_BYTES_OF_PAST_MOVES = 64 << 20
_FEWEST_TO_SHRINK = 256  # places; below this a step costs about the same for any number
_SECONDS_BETWEEN_CHECKS = 0.05


class Fixtures(NamedTuple):
    """A match's games, and where their results go. Arrays have a row for each game."""

    bots: Sequence[LoadedBot]
    networks: Mapping[int, CachedNetwork]  # by index in `bots`
    lineups: Array
    deals: Array
    rules: Rules
    actions: list[list[int]]  # of the first games, to be filled in
    score: Callable[[Array, Array, Array], None]  # takes games, their rewards and their cut-offs
    names: Callable[[int], list[str]]  # of a game's seats


class WaitingGames:
    """The games that have no place yet. The lanes take turns, one for each of their steps."""

    def __init__(self, games: Array, lanes: int) -> None:
        self._games, self._lanes, self._turn = games, lanes, 0
        self._changed = threading.Condition()

    def take(self, lane: int, most: int, tick: Tick) -> Array:
        with self._changed:
            while len(self._games) and self._turn != lane:
                if not self._changed.wait(_SECONDS_BETWEEN_CHECKS):
                    tick(0)  # raises if another lane has failed
            taken, self._games = self._games[:most], self._games[most:]
            self._turn = (lane + 1) % self._lanes
            self._changed.notify_all()
        return taken


def play_lanes(
    fixtures: Fixtures,
    first_games: Array,
    seed: int,
    waiting: WaitingGames,
    places: Mapping[int, Array],
    tick: Tick,
) -> None:
    """Play some lanes of a block, step by step in turn. `places` has each one's, by its number."""
    level = longest_level(fixtures.bots)
    whole = BatchEnv(len(first_games), rules=fixtures.rules, observation=level, seed=seed)
    whole.reset(seeds=fixtures.deals[first_games])
    lanes = {
        number: _Lane(fixtures, whole, own, first_games[own]) for number, own in places.items()
    }
    while lanes:
        for number, lane in list(lanes.items()):
            ended = lane.move()
            tick(len(ended))
            lane.refill(ended, waiting.take(number, len(ended), tick))
            if not lane.live:
                del lanes[number]


class _Lane:
    def __init__(self, fixtures: Fixtures, whole: BatchEnv, places: Array, games: Array) -> None:
        self.live = len(places)
        self._fixtures, self._games = fixtures, games
        self._level, players = longest_level(fixtures.bots), fixtures.rules.num_players
        self._batch, self._step = keep_places(whole, places, self._level)
        self._seated = SeatedBots(fixtures.bots, len(places), players, fixtures.networks)
        self._past = _PastMoves(len(places))

    def move(self) -> Array:
        """Make a move in every game, and score those that end. Returns their places."""
        fixtures, step, games = self._fixtures, self._step, self._games
        live = step.player >= 0
        acting = fixtures.lineups.take(games * fixtures.rules.num_players + step.player)
        acting = np.where(live, acting, -1)
        probabilities, answered = step.action_mask.astype(np.float32), -1
        try:
            for rows, answer in self._seated.ask(acting, step.player, *step[:2]):
                put_rows(probabilities, rows, answer)
                answered = acting[rows[0]]
        except BotError as error:
            # The bots are asked in order.
            self._trace(error, np.where(acting > answered, acting, -1))
            raise
        actions = self._batch.sample_actions(probabilities)
        self._past.add(actions)
        if fixtures.actions:
            kept = live & (games < len(fixtures.actions))
            for game, action in zip(games[kept].tolist(), actions[kept].tolist(), strict=True):
                fixtures.actions[game].append(action)
        step = self._step = self._batch.step(actions)
        ended = (step.terminated | step.truncated).nonzero()[0]
        if len(ended):
            fixtures.score(games[ended], step.rewards[ended], step.truncated[ended])
        return ended

    def refill(self, ended: Array, games: Array) -> None:
        self.live -= len(ended) - len(games)
        if len(games):
            places = ended[: len(games)]
            self._games[places] = games
            self._past.restart(places)
            self._seated.restart(places)
            deal_again(self._batch, self._step, places, self._fixtures.deals[games])
        elif 0 < 2 * self.live <= len(self._games) >= _FEWEST_TO_SHRINK:
            # The longest games outlast the rest many times over.
            places = np.flatnonzero(self._step.player >= 0)
            self._batch, self._step = keep_places(self._batch, places, self._level)
            self._games = self._games[places]
            self._past.keep(places)
            self._seated.keep(places)

    def _trace(self, error: BotError, waiting: Array) -> None:
        """Find the game on which the first of the `waiting` bots failed, and attach its record."""
        fixtures, step = self._fixtures, self._step
        skips = np.array([bot.skips_forced_moves for bot in fixtures.bots])[waiting]
        asked = (waiting >= 0) & (has_choice(step.action_mask) | ~skips)
        culprit = waiting[asked].min()
        rows = np.flatnonzero(asked & (waiting == culprit))
        bot = fixtures.bots[culprit]
        states = self._seated.states_of(bot, np.arange(len(self._games)), step.player)
        rows = failing_rows(bot, step.observation, step.action_mask, rows, states)
        game, actions = self._games[rows[0]], self._past.of(rows[0])
        if actions is not None:
            env = env_after(fixtures.rules, int(fixtures.deals[game]), actions)
            attach_record(error, env, fixtures.names(game), len(rows))


class _PastMoves:
    """A lane's latest actions, from which a failed game is played again for its record."""

    def __init__(self, places: int) -> None:
        most = min(MAX_MOVES, _BYTES_OF_PAST_MOVES // places)
        # Each step's actions, and the places that they were in, as first numbered.
        self._steps: collections.deque[tuple[Array, Array]] = collections.deque(maxlen=most)
        self._count, self._starts, self._places = 0, np.zeros(places, np.int64), np.arange(places)

    def add(self, actions: Array) -> None:
        self._steps.append((actions.astype(np.int8), self._places))
        self._count += 1

    def restart(self, places: Array) -> None:
        self._starts[places] = self._count

    def keep(self, places: Array) -> None:
        self._starts, self._places = self._starts[places], self._places[places]

    def of(self, place: int) -> list[int] | None:
        """The actions of the game in this place, or None if it began too long ago."""
        first = len(self._steps) - (self._count - int(self._starts[place]))
        if first < 0:
            return None
        steps, wanted = itertools.islice(self._steps, first, None), self._places[place]
        return [int(actions[places.searchsorted(wanted)]) for actions, places in steps]
