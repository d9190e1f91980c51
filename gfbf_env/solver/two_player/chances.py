"""A bot as the chance that it gives to each branch of a round, found by asking it on the engine."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gfbf_env.bots.cached_network import cached_network
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.cards import ACTIONS, BAD, FIRST_CARD, FLIP, PASS
from gfbf_env.compiling.jit import compiled, kernel
from gfbf_env.compiling.words import count_bits
from gfbf_env.engine.encode import put_mask
from gfbf_env.engine.moves import legal_actions
from gfbf_env.engine.observe import show_present
from gfbf_env.engine.state import GAME, NOBODY, OFFERED, Game
from gfbf_env.solver.asking import Asker
from gfbf_env.solver.two_player.plans import event_code, is_over, play, send_goods_first
from gfbf_env.solver.two_player.trees import Trees, branch_key, turn_code
from gfbf_env.solver.two_player.views import NO_SEAT, OWNER, Views
from gfbf_env.support.arrays import Array

Ask = Callable[[Array, Array], Array]  # observations and masks to float64 probabilities

_VIEWS_AT_ONCE, _ROWS_AT_ONCE = 1024, 4096
_MOST_CHILDREN = 10  # of a decision: two cards, and a return for each of the recipient's turns
_RECORD = np.dtype((np.void, GAME.itemsize))  # NumPy copies these much faster than fields
_PATH = np.dtype([("row", "i8"), ("setting", "i8"), ("reach", "f8")])


class Chances(NamedTuple):
    """A row for each of the bot's views. An owner's has an entry for each of the recipient's
    branches, and a recipient's one for each turn code. Impossible decks get a row of zeros."""

    rows: Array  # [the responder's views, decks]: where the row of the bot that it faces starts
    own_rows: Array  # [the bot's views + 1]
    entries: Array


class _Decisions(NamedTuple):
    """Games in which the bot is to move, and the path that led to each."""

    games: Array
    paths: Array
    used: Array  # [1]


def asking(bot: LoadedBot) -> Ask:
    """A file of plain layers takes the quick way, and needs no check that it is consistent."""
    asker, network = Asker(bot), cached_network(bot, entries=1)

    def ask(observations: Array, masks: Array) -> Array:
        rows = np.arange(len(masks))
        found = network.probabilities(observations, masks, rows) if network else None
        if found is None:
            return asker.probabilities(observations, masks)
        return found / np.einsum("ij->i", found, dtype=np.float64)[:, None]

    return ask


def tabulate_chances(
    views: Views,
    trees: Trees,
    games: Array,
    ask: Ask,
    size: int,
    most_dropped: float,
    report: Callable[[float], None],
) -> Chances:
    """`size` is that of the bot's observation. An owner's rarest moves are not followed, and their
    chance, at most `most_dropped` in a view, goes to the row's first entry."""
    chances, columns, seats = no_chances(views, trees, games), branch_columns(trees), views.seat
    entries, longest = chances.entries, longest_stacks(games)[seats // 2]
    paths = np.ones(len(seats), _PATH)
    paths["row"], paths["setting"] = chances.own_rows[:-1], trees.setting[views.tree]

    room = max(_ROWS_AT_ONCE * _MOST_CHILDREN, _VIEWS_AT_ONCE * int(longest.max()))
    found = _Decisions(np.empty(room, GAME), np.empty(room, _PATH), np.zeros(1, np.int64))
    scratch, waiting = np.empty(2, GAME), list[tuple[Array, Array]]()
    for first in range(0, len(seats), _VIEWS_AT_ONCE):
        chunk = slice(first, first + _VIEWS_AT_ONCE)
        _open_rounds(games, seats[chunk], longest[chunk], paths[chunk], scratch, entries, found)
        waiting += _taken(found)
        while waiting:
            asked, led = waiting.pop()
            observations = np.empty((len(asked), size), np.int8)
            masks = np.empty((len(asked), ACTIONS), np.int8)
            _show(asked, observations, masks)
            policy = ask(observations, masks)
            _follow(columns, asked, led, policy, most_dropped, scratch, entries, found)
            waiting += _taken(found)
        report(first / len(seats))
    return chances


def no_chances(views: Views, trees: Trees, games: Array) -> Chances:
    """Rows of zeros."""
    branches = np.diff(trees.first_branch)[views.tree[views.of_seat[views.seat ^ 1]]]
    turns = turn_code(longest_stacks(games)[views.seat // 2] + 1, 0, 0)
    lengths = np.where(views.seat % 2 == OWNER, branches, turns)
    own_rows = np.append(lengths.max(), lengths).cumsum()
    rows = np.where(views.seats == NO_SEAT, 0, own_rows[views.of_seat[views.seats ^ 1]])
    return Chances(rows, own_rows, np.zeros(own_rows[-1]))


def longest_stacks(games: Array) -> Array:
    return np.minimum(games["seats"]["hand_size"][:, 0], games["rules"]["max_stack"], dtype=int)


def branch_columns(trees: Trees) -> Array:
    """[settings, keys]: each branch's place in an owner's row."""
    settings = len(trees.event_counts)
    firsts = trees.first_branch[-settings - 1 :]
    columns, own = np.zeros((settings, trees.keys.max() + 1), np.uint16), slice(firsts[0], None)
    columns[np.arange(settings).repeat(np.diff(firsts)), trees.keys[own]] = trees.columns[own]
    return columns


def _taken(found: _Decisions) -> Iterator[tuple[Array, Array]]:
    count, found.used[0] = found.used[0], 0
    for first in range(0, count, _ROWS_AT_ONCE):
        rows = slice(first, min(first + _ROWS_AT_ONCE, count))
        yield found.games.view(_RECORD)[rows].copy().view(GAME), found.paths[rows].copy()


@kernel
def _open_rounds(
    games: Array,
    seats: Array,
    longest: Array,
    paths: Array,
    scratch: Array,
    entries: Array,
    found: _Decisions,
) -> None:
    for index, seat in enumerate(seats):
        start, role = divmod(seat, 2)
        for size in range(1, 2 if role == OWNER else longest[index] + 1):
            scratch[0] = games[start]
            if role != OWNER:
                send_goods_first(scratch[0], size)
            _wait(scratch[0], paths[index], 1.0, found)


@kernel
def _show(games: Array, observations: Array, masks: Array) -> None:
    for row in range(len(games)):
        show_present(games[row], games[row].holder, observations[row])
        put_mask(masks[row], legal_actions(games[row]))


@kernel
def _follow(
    columns: Array,
    games: Array,
    paths: Array,
    policy: Array,
    most_dropped: float,
    scratch: Array,
    entries: Array,
    found: _Decisions,
) -> None:
    """Make each move that the bot may, and play on to its next decision or the round's end."""
    game = scratch[0]
    for row in range(len(games)):
        path, before = paths[row], games[row]
        for action in range(FIRST_CARD + BAD + 1):
            reach = path.reach * policy[row, action]
            if reach == 0:
                continue
            scratch[0] = before
            play(game, action)
            if before.phase == OFFERED:
                flips = before.seats[1].flipped_goods + (action == FLIP)
                entries[path.row + turn_code(before.stack_built, flips, action == PASS)] = reach
                if game.phase == OFFERED:
                    _wait(game, path, reach, found)
            elif reach < (most_dropped - entries[path.row]) / 2 and not is_over(game):
                entries[path.row] += reach
            else:
                _play_on(columns, scratch, path, reach, entries, found)


@compiled
def _play_on(
    columns: Array, scratch: Array, path: Game, reach: float, entries: Array, found: _Decisions
) -> None:
    """The owner has moved in `scratch[0]`. The recipient takes every turn that they can."""
    game, passed = scratch[0], scratch[1]
    _make_forced_moves(game)
    while game.phase == OFFERED:
        scratch[1] = game
        play(passed, PASS)
        _settle(columns, passed, path, reach, entries, found)
        play(game, FLIP)
    _settle(columns, game, path, reach, entries, found)


@compiled
def _settle(
    columns: Array, game: Game, path: Game, reach: float, entries: Array, found: _Decisions
) -> None:
    _make_forced_moves(game)
    if is_over(game):
        entries[path.row + columns[path.setting, _branch_key(game)]] += reach
    else:
        _wait(game, path, reach, found)


@compiled
def _make_forced_moves(game: Game) -> None:
    while not is_over(game) and count_bits(legal_actions(game)) == 1:
        play(game, count_bits(legal_actions(game) - 1))


@compiled
def _branch_key(game: Game) -> int:
    if game.winner == NOBODY:
        past = game.past[0]
        size, goods, bads = past.stack_sent, past.flipped_goods[1], past.flipped_other[1]
    else:
        seat = game.seats[1]
        size, goods, bads = game.stack_built, seat.flipped_goods, seat.flipped_other
    return branch_key(size, goods, bads, event_code(game))


@compiled
def _wait(game: Game, path: Game, reach: float, found: _Decisions) -> None:
    index = found.used[0]
    found.games[index], found.paths[index] = game, path
    found.paths[index].reach = reach
    found.used[0] += 1
