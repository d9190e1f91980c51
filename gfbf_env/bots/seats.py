"""Asking whoever holds the acting seat in each game of a batch, with one call for each bot."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gfbf_env.bots.arrays import count_legal
from gfbf_env.bots.cached_network import CachedNetwork
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.cards import ACTIONS
from gfbf_env.compiling.copying import take_rows
from gfbf_env.compiling.jit import kernel
from gfbf_env.compiling.words import copy_bytes
from gfbf_env.support.arrays import Array


def has_choice(masks: Array) -> Array:
    """[games, 7] -> [games]: whether more than one action is legal."""
    return count_legal(masks) > 1


class SeatedBots:
    """Bots in a batch of games, with the state of each seat. None is a mixture or needs views.

    `networks` answer in place of the bots with those indices. `states` is [games, players, the
    largest size]. `last_asked` has the rows of the latest question, in case it failed.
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
        self.states, self.last_asked = np.zeros((games, players, size), np.float32), np.arange(0)

    def restart(self, games: Array) -> None:
        if self.states.size:
            self.states[games] = 0

    def probabilities(
        self, acting: Array, seats: Array, observations: Array, masks: Array
    ) -> Array:
        """float32 [games, 7], from `ask`. Where no bot is asked, it is the mask."""
        result = masks.astype(np.float32)
        for rows, answer in self.ask(acting, seats, observations, masks):
            put_rows(result, rows, answer)
        return result

    def ask(
        self,
        acting: Array,
        seats: Array,
        observations: Array,
        masks: Array,
        games: Array | None = None,
    ) -> Iterator[tuple[Array, Array]]:
        """For each bot that is asked, its rows and its probabilities [len(rows), 7].

        Each array has a row for each of `games`, by default all. `acting` holds a bot's index, or
        a negative number where nobody is to be asked. A bot that `skips_forced_moves` is not asked
        for one.
        """
        choices = count_legal(masks)
        for index, bot in enumerate(self.bots):
            turns = (acting == index).nonzero()[0]
            legal = np.empty((len(turns), ACTIONS), np.bool_)
            count = _keep_turns(turns, masks, choices, 1 + bot.skips_forced_moves, legal)
            rows = self.last_asked = turns[:count]
            if not len(rows):
                continue
            if index in self._networks:
                answer = self._networks[index].probabilities(observations, masks, rows)
                if answer is not None:
                    yield rows, answer
                    continue
            seen = take_rows(observations, rows, bot.input_size(observations.shape[1]))
            legal = legal[:count]
            if bot.state_size:
                own = rows if games is None else games[rows], seats[rows], slice(bot.state_size)
                answer, self.states[own] = bot.ask_rows(seen, legal, self.states[own])
            else:
                answer = bot.ask_rows(seen, legal, np.empty((len(rows), 0), np.float32))[0]
            yield rows, answer


@kernel
def _keep_turns(turns: Array, masks: Array, choices: Array, fewest: int, legal: Array) -> int:
    """Move those with so many legal actions to the front, copy their masks, and count them."""
    count = np.uint64(0)
    for i in range(len(turns)):
        turn = turns[count] = np.uint64(turns[i])
        copy_bytes(legal[count], 0, masks[turn], 0, ACTIONS)
        count += np.uint64(choices[turn] >= fewest)  # no branch, which would be hard to foresee
    return int(count)


@kernel
def put_rows(target: Array, rows: Array, source: Array) -> None:
    """Several times as fast as NumPy's indexed assignment, on rows this short."""
    for index, row in enumerate(rows):
        for action in range(ACTIONS):
            target[np.uint64(row), action] = source[np.uint64(index), action]
