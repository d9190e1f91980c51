"""Asking whoever holds the acting seat in each game of a batch, with one call for each bot."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from gfbf_env.bots.arrays import count_legal
from gfbf_env.bots.cached_network import CachedNetwork
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.compiling.copying import take_rows
from gfbf_env.compiling.jit import kernel


def has_choice(masks: NDArray[np.int8]) -> NDArray[np.bool_]:
    """[games, 7] -> [games]: whether more than one action is legal."""
    return count_legal(masks) > 1


def rows_by_actor(
    acting: NDArray[np.integer], num_actors: int
) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each actor that has a move to make, in order, with the rows of `acting` that name it.

    `acting` [games] holds an actor's index, or a negative number where nobody is to be asked.
    """
    for actor in range(num_actors):
        rows = np.flatnonzero(acting == actor)
        if len(rows):
            yield actor, rows


class SeatedBots:
    """Bots in a batch of games, with the state of each seat. None is a mixture or needs views.

    `networks` answer in place of the bots with those indices.
    """

    def __init__(
        self,
        bots: Sequence[LoadedBot],
        games: int,
        players: int,
        networks: Mapping[int, CachedNetwork] | None = None,
    ) -> None:
        self.bots, self._networks = bots, networks or {}
        size = max((bot.state_size for bot in bots), default=0)
        self._states = np.zeros((games, players, size), np.float32)

    @property
    def states(self) -> NDArray[np.float32]:
        """[games, players, the largest size]."""
        return self._states

    def restart(self, games: NDArray[np.integer] | NDArray[np.bool_]) -> None:
        if self._states.size:
            self._states[games] = 0

    def keep(self, games: NDArray[np.integer]) -> None:
        self._states = self._states[games]

    def states_of(
        self, bot: LoadedBot, games: NDArray[np.integer], seats: NDArray[np.integer]
    ) -> NDArray[np.float32] | None:
        return self._states[games, seats, : bot.state_size] if bot.state_size else None

    def probabilities(
        self,
        acting: NDArray[np.integer],
        seats: NDArray[np.integer],
        observations: NDArray[np.int8],
        masks: NDArray[np.int8],
    ) -> NDArray[np.float32]:
        """[games, 7], from `ask`. Where no bot is asked, it is the mask."""
        result = masks.astype(np.float32)
        for rows, answer in self.ask(acting, seats, observations, masks):
            put_rows(result, rows, answer)
        return result

    def ask(
        self,
        acting: NDArray[np.integer],
        seats: NDArray[np.integer],
        observations: NDArray[np.int8],
        masks: NDArray[np.int8],
        games: NDArray[np.integer] | None = None,
    ) -> Iterator[tuple[NDArray[np.intp], NDArray[np.floating]]]:
        """For each bot that is asked, its rows and its probabilities [len(rows), 7].

        Each array has a row for each of `games`, by default all. `acting` is as for
        `rows_by_actor`, and names no bot in a game that is over. A bot that `skips_forced_moves`
        is not asked for one.
        """
        undecided = has_choice(masks)
        for index, turns in rows_by_actor(acting, len(self.bots)):
            bot = self.bots[index]
            rows = turns[undecided[turns]] if bot.skips_forced_moves else turns
            if not len(rows):
                continue
            if index in self._networks:
                answer = self._networks[index].probabilities(observations, masks, rows)
                if answer is not None:
                    yield rows, answer
                    continue
            seen = take_rows(observations, rows, bot.input_size(observations.shape[1]))
            legal = masks.take(rows, 0) != 0
            if bot.state_size:
                own = rows if games is None else games[rows], seats[rows], slice(bot.state_size)
                answer, self._states[own] = bot.ask_rows(seen, legal, self._states[own])
            else:
                answer = bot.ask_rows(seen, legal, np.empty((len(rows), 0), np.float32))[0]
            yield rows, answer


@kernel
def put_rows(
    target: NDArray[np.float32], rows: NDArray[np.intp], source: NDArray[np.floating]
) -> None:
    """Several times as fast as NumPy's indexed assignment, on rows this short."""
    for index, row in enumerate(rows):
        for action in range(target.shape[1]):
            target[row, action] = source[index, action]
