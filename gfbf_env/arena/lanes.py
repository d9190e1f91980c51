"""Playing a block of games in a batch, giving each place that falls free to the next game.

The places can be split into lanes, one for each thread. Lanes take new games in a fixed order, so
every game has the place and the random actions that it would have in one batch.
"""

import threading
from collections.abc import Mapping, Sequence

import numpy as np

from gfbf_env.arena.fixtures import Fixtures
from gfbf_env.arena.workers import Tick
from gfbf_env.bots.cached_network import CachedNetwork
from gfbf_env.bots.protocol import BotError
from gfbf_env.bots.seats import SeatedBots
from gfbf_env.envs.batch import BatchEnv
from gfbf_env.envs.places import deal_again, keep_places
from gfbf_env.records.record import MAX_MOVES
from gfbf_env.support.arrays import Array

_BYTES_OF_PAST_MOVES = 64 << 20
_FEWEST_TO_SHRINK = 256  # places; below this a step costs about the same for any number
_SECONDS_BETWEEN_CHECKS = 0.05

Networks = Mapping[int, CachedNetwork]  # by index in the fixtures' bots


class Block:
    """Some `games` of the fixtures, of which the first get the `places` and the rest wait."""

    def __init__(self, fixtures: Fixtures, games: Array, places: int, lanes: int) -> None:
        self._fixtures, self._first, self._waiting = fixtures, games[:places], games[places:]
        self._places = np.array_split(np.arange(len(self._first)), lanes)
        self._turn, self._changed = 0, threading.Condition()

    def play(self, numbers: Sequence[int], networks: Networks, tick: Tick) -> None:
        """Play the lanes with these numbers, step by step in turn."""
        fixtures, first = self._fixtures, self._first
        seed = int(fixtures.generator(first[0]).integers(1 << 63))
        whole = BatchEnv(len(first), rules=fixtures.rules, observation=fixtures.level, seed=seed)
        whole.reset(seeds=fixtures.deals[first])
        lanes = {n: _Lane(fixtures, networks, whole, first, self._places[n]) for n in numbers}
        while lanes:
            for number, lane in list(lanes.items()):
                ended = lane.move()
                tick(len(ended))
                lane.refill(ended, self._take(number, len(ended), tick))
                if not lane.live:
                    del lanes[number]

    def _take(self, lane: int, most: int, tick: Tick) -> Array:
        """Some waiting games. The lanes take turns, one for each of their steps."""
        with self._changed:
            while len(self._waiting) and self._turn != lane:
                if not self._changed.wait(_SECONDS_BETWEEN_CHECKS):
                    tick(0)  # raises if another lane has failed
            taken, self._waiting = self._waiting[:most], self._waiting[most:]
            self._turn = (lane + 1) % len(self._places)
            self._changed.notify_all()
        return taken


class _Lane:
    def __init__(
        self, fixtures: Fixtures, networks: Networks, whole: BatchEnv, games: Array, places: Array
    ) -> None:
        self._fixtures, self._games, self.live = fixtures, games[places], len(places)
        self._batch, self._step = keep_places(whole, places, fixtures.level)
        self._seated = SeatedBots(fixtures.bots, self.live, fixtures.rules.num_players, networks)
        # A ring of the latest steps' actions, from which a failed game is played again for its
        # record. Each place has a column there, and the step at which its game began.
        steps = min(MAX_MOVES, _BYTES_OF_PAST_MOVES // self.live)
        self._past, self._steps = np.empty((steps, self.live), np.int8), 0
        self._columns, self._starts = np.arange(self.live), np.zeros(self.live, np.int64)

    def move(self) -> Array:
        """Make a move in every game, and score those that end. Returns their places."""
        fixtures, step, games = self._fixtures, self._step, self._games
        live = step.player >= 0
        acting = fixtures.lineups.take(games * fixtures.rules.num_players + step.player)
        try:
            chances = self._seated.probabilities(np.where(live, acting, -1), step.player, *step[:2])
        except BotError as error:
            self._trace(error, acting)
            raise
        actions = self._batch.sample_actions(chances)
        self._past[self._steps % len(self._past)][self._columns] = actions
        self._steps += 1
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
            self._games[places], self._starts[places] = games, self._steps
            self._seated.restart(places)
            deal_again(self._batch, self._step, places, self._fixtures.deals[games])
        elif 0 < 2 * self.live <= len(self._games) >= _FEWEST_TO_SHRINK:
            # The longest games outlast the rest many times over.
            places = np.flatnonzero(self._step.player >= 0)
            self._batch, self._step = keep_places(self._batch, places, self._fixtures.level)
            self._games, self._seated.states = self._games[places], self._seated.states[places]
            self._columns, self._starts = self._columns[places], self._starts[places]

    def _trace(self, error: BotError, acting: Array) -> None:
        """Find the game on which a bot failed, by asking about half of its rows at a time."""

        def fails(rows: Array) -> bool:
            only = np.where(np.isin(np.arange(len(acting)), rows), acting, -1)
            try:
                self._seated.probabilities(only, self._step.player, *self._step[:2])
            except BotError:
                return True
            return False

        rows = self._seated.last_asked
        while len(rows) > 1:
            half = next(filter(fails, np.array_split(rows, 2)), None)
            if half is None:
                break
            rows = half
        self._fixtures.blame(error, self._games[rows[0]], self._step.player[rows[0]])
        steps = np.arange(self._starts[rows[0]], self._steps)
        if len(steps) <= len(self._past):
            actions = self._past[steps % len(self._past), self._columns[rows[0]]].tolist()
            self._fixtures.attach_record(error, self._games[rows[0]], actions, len(rows))
