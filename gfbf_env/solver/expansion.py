"""Playing one round in every possible way, with the engine's own moves and observations."""

from typing import NamedTuple

import numpy as np

from gfbf_env.cards import ACTIONS, BAD, FLIP, PASS, Action
from gfbf_env.engine.batch import NO_MOVE, step_games
from gfbf_env.engine.layout import TABLE_SIZE
from gfbf_env.engine.state import GAME, NOBODY, OFFERED, OVER, RETURNED
from gfbf_env.solver.positions import keys_of, read_positions
from gfbf_env.support.arrays import Array

# How a round can end for its owner. The numbers from NEXT_ROUND on are
# NEXT_ROUND + 2 * (the next position) + (1 if the other player owns it).
WON, LOST, DRAWN, NEXT_ROUND = range(4)
NO_CHOICE = -1

# Rows this long are compared by a random 64-bit sum, which is far faster than sorting them.
_FINGERPRINT = np.random.default_rng(0).integers(1 << 64, size=TABLE_SIZE, dtype=np.uint64)
_RECORD = np.dtype((np.void, GAME.itemsize))


class Shown(NamedTuple):
    """Games, with what the player to act sees in each."""

    games: Array
    observations: Array
    masks: Array


class Builds(NamedTuple):
    """Each move of the owner's building, the sending included."""

    before: Array  # the move before it, or -1
    depth: Array  # how many moves came before it
    choice: Array
    action: Array


class Stacks(NamedTuple):
    """Each stack that can be sent. Its recipient chooses how many Goods to flip before passing."""

    position: Array
    size: Array
    bads: Array  # a bit for each depth
    sent_by: Array  # the build move that sent it
    choices: Array  # [stacks, flips]: the recipient's choice after so many Goods
    returns: Array  # [stacks, flips + 1]: the return that follows each number of flips


class Returns(NamedTuple):
    """Each way for the recipient's turn to end. The owner then chooses how far to flip on."""

    choices: Array  # [returns, flips]
    outcomes: Array  # [returns, flips + 1]


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """The index of one row of each kind, and each row's kind."""
    weights = _FINGERPRINT[: rows.shape[1]].view(np.int64)
    _, first, kind = np.unique(np.einsum("ij,j->i", rows, weights), True, True)
    return first, kind


class Expansion:
    """The parts of a round tree, collected from a few positions at a time.

    A choice is an index into `observations` and `masks`. Outcomes name positions by their keys.
    """

    def __init__(self, most_flips: int, every_stack: bool) -> None:
        self.observations = [np.zeros((0, TABLE_SIZE), np.int8)]
        self.masks = [np.zeros((0, ACTIONS), np.int8)]
        self.builds: list[Builds] = []
        self.stacks: list[Stacks] = []
        self.returns: list[Returns] = []
        self._most_flips = most_flips
        self._every_stack = every_stack
        self._choice_count = self._build_count = self._return_count = 0

    def add(self, games: Array, positions: Array) -> Array:
        """Expand a round from each game, and give the outcomes."""
        sent, position, sent_by = self._build(games, positions)
        choices, returns, returned = self._flip_on(_play(sent, PASS), OFFERED)
        size, bads = sent["stack_size"].copy(), sent["stack"][:, BAD].copy()
        returns += self._return_count
        self.stacks.append(Stacks(position, size, bads, sent_by, choices, returns))
        self._return_count += len(returned)

        shown = _play(returned, np.where(returned["must_flip"], FLIP, NO_MOVE))
        choices, endings, ended = self._flip_on(shown, RETURNED)
        outcomes = _outcomes(ended)
        self.returns.append(Returns(choices, outcomes[endings]))
        return outcomes

    def _build(self, games: Array, position: Array) -> tuple[Array, Array, Array]:
        """Every stack, ready to send: its game, its position and the move that will send it."""
        shown, before = _play(games, NO_MOVE), np.full(len(games), -1)
        ready = []
        while len(before):
            choice = self._note(shown, shown.masks.sum(axis=1) > 1)
            game, action = self._worth_playing(shown).nonzero()
            move = self._build_count + np.arange(len(game))
            depth = shown.games["stack_size"][game]
            self.builds.append(Builds(before[game], depth, choice[game], action))
            self._build_count += len(game)
            sends, adds = action == PASS, action != PASS
            ready.append((_take(shown.games, game[sends]), position[game[sends]], move[sends]))
            shown = _play(_take(shown.games, game[adds]), action[adds])
            position, before = position[game[adds]], move[adds]
        sent, positions, moves = zip(*ready, strict=True)
        return _join(list(sent)), np.concatenate(positions), np.concatenate(moves)

    def _worth_playing(self, shown: Shown) -> Array:
        moves = shown.masks != 0
        if not self._every_stack:
            # No card under the second Bad is ever flipped, so one way to fill up is enough.
            filling = shown.games["stack_counts"][:, BAD] >= 2
            moves[:, Action.BAD] &= ~(filling & moves[:, Action.GOOD])
        return moves

    def _flip_on(self, shown: Shown, phase: int) -> tuple[Array, Array, Array]:
        """Let the holder flip 0, 1, 2... cards, then pass. Gives the choices on the way, where
        each number of flips leads, and the games that those are indexes of."""
        choices = np.full((len(shown.games), self._most_flips), NO_CHOICE, np.int32)
        leads_to = np.zeros((len(shown.games), self._most_flips + 1), np.int32)
        live, ended, count = np.arange(len(shown.games)), [], 0
        for flips in range(self._most_flips + 1):
            holds = shown.games["phase"] == phase
            leads_to[live, flips:] = count + np.arange(len(live))[:, None]
            count += len(live)
            live, holding = live[holds], _take(shown.games, np.flatnonzero(holds))
            if len(live):
                choices[live, flips] = self._note(shown, holds)[holds]
            ended.append(_play(shown.games, np.where(holds, PASS, NO_MOVE)).games)
            shown = _play(holding, FLIP)
        return choices, leads_to, _join(ended)

    def _note(self, shown: Shown, chooses: Array) -> Array:
        rows = np.flatnonzero(chooses)
        first, kind = distinct_rows(shown.observations[rows])
        self.observations.append(shown.observations[rows[first]])
        self.masks.append(shown.masks[rows[first]])
        choices = np.full(len(chooses), NO_CHOICE, np.int32)
        choices[rows] = self._choice_count + kind
        self._choice_count += len(first)
        return choices


def _play(games: Array, moves: Array | int) -> Shown:
    """Make legal moves, in place."""
    count = len(games)
    observations, masks = (
        np.empty((count, TABLE_SIZE), np.int8),
        np.empty((count, ACTIONS), np.int8),
    )
    players, rewards = np.empty(count, np.int64), np.empty((count, 2), np.float32)
    outputs = (observations, masks, players, rewards, np.empty(count, bool), np.empty(count, bool))
    legal, finished = np.empty(count, np.uint8), np.empty(count, GAME)
    step_games(games, finished, legal, np.full(count, moves, np.int8), False, 0.0, outputs)
    return Shown(games, observations, masks)


def _outcomes(games: Array) -> Array:
    """How the round of seat 0 ended in each game."""
    goes_on = NEXT_ROUND + 2 * keys_of(read_positions(games)) + games["owner"]
    winner = games["winner"]
    ends = np.select([winner == NOBODY, winner == 0], [DRAWN, WON], LOST)
    return np.where(games["phase"] == OVER, ends, goes_on)


# NumPy copies records field by field, but plain bytes at once.
def _take(games: Array, indexes: Array) -> Array:
    return games.view(_RECORD).take(indexes).view(GAME)


def _join(parts: list[Array]) -> Array:
    return np.concatenate([part.view(_RECORD) for part in parts]).view(GAME)
