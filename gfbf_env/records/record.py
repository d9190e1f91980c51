"""Game records: a game as data that can be saved, checked and played again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pettingzoo
from pettingzoo import AECEnv
from pydantic import JsonValue

from gfbf_env.cards import ACTIONS, AGENTS
from gfbf_env.engine.generator import check_seed, game_word
from gfbf_env.engine.layout import SIZES, check_level
from gfbf_env.engine.positions import parse_position, start_from
from gfbf_env.engine.single import observe_game, seed_game
from gfbf_env.engine.state import new_games
from gfbf_env.engine.trace import Trace, play, thaw
from gfbf_env.records.json_text import from_json, to_json
from gfbf_env.records.moves import Move, moves_of, parse_moves, play_checked
from gfbf_env.records.provenance import versions_entry
from gfbf_env.render.view import Snapshot, take_snapshot
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief, check_integer
from gfbf_env.support.destinations import check_target
from gfbf_env.support.files import AnyPath, check_format, read_text, write_atomically
from gfbf_env.support.version import ENV_VERSION

RECORD_FORMAT = 1
MAX_RECORD_BYTES = 16 << 20
MAX_MOVES = 200_000
MAX_NAME = 10_000

_JSON_KINDS = {dict: "an object", list: "a list", str: "a string", int: "a whole number"}
_Entry = TypeVar("_Entry")


class Result(NamedTuple):
    ending: str  # "win", "forfeit", "cut_off" or "unfinished"
    seat: int | None  # who won, or who forfeited
    rounds: int  # that were finished
    moves: int


class Step(NamedTuple):
    observation: Array
    action_mask: Array
    action: int


@dataclass(frozen=True)
class GameRecord:
    """A game's rules, players, deal and moves. Making one checks it and works out `result`."""

    rules: Rules
    players: Sequence[str]
    hands: Sequence[str]
    parties: Sequence[str]
    owner: int
    moves: Sequence[Move] = field(repr=False)
    bot_versions: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)
    result: Result = field(init=False)

    def __post_init__(self) -> None:
        names, count = self.players, self.rules.num_players
        listed = isinstance(names, list | tuple) and len(names) == count
        if not (listed and all(isinstance(name, str) and len(name) <= MAX_NAME for name in names)):
            raise ValueError(
                f"players must list {count} names of at most {MAX_NAME:,} characters, "
                f"not {brief(names)}"
            )
        _check_length(self.moves)
        game = self._dealt()
        play_checked(game, self.moves)
        object.__setattr__(self, "result", _result(take_snapshot(game[0]), len(self.moves)))
        for name in ("players", "hands", "parties", "moves"):
            object.__setattr__(self, name, tuple(getattr(self, name)))

    def env(
        self, move: int | None = None, seed: int | None = None, **keywords: str | None
    ) -> AECEnv:
        """A new environment after `move` moves, or all of them. It takes `observation` and so on.

        The record holds no generator, so `seed` gives the shuffles and deals from there on.
        """
        made = len(self.moves) if move is None else check_integer("move", move, 0, len(self.moves))
        env = next(replay_envs(self, made, **keywords))
        seed_game(env._game, np.uint64(game_word(check_seed(seed))))
        return env

    def steps(self, observation: str = "counts", player: int | None = None) -> Iterator[Step]:
        """(observation, action_mask, action) at each move, or at those of one seat.

        Each is what the player to move saw. A forfeit is no action, and is left out.
        """
        size = SIZES[check_level(observation)]
        if player is not None:
            player = check_integer("player", player, 0, self.rules.num_players - 1)
        return _steps(self, size, player)

    def to_dict(self) -> dict[str, JsonValue]:
        """The file's contents, as plain JSON data."""
        return {
            "format_version": RECORD_FORMAT,
            "env_version": ENV_VERSION,
            "rules": self.rules.to_dict(),
            "players": list(self.players),
            **versions_entry(self.bot_versions),
            "deal": {"hands": list(self.hands), "parties": list(self.parties), "owner": self.owner},
            "moves": [str(move) for move in self.moves],
            "result": self.result._asdict(),
        }

    def save(self, path: AnyPath, *, overwrite: bool = False) -> None:
        """Write the record as JSON. A file that is there is kept, unless `overwrite` is set."""
        write_atomically(check_target(path, overwrite), to_json(self.to_dict()).encode())

    def _dealt(self) -> Array:
        if self.hands is None or self.parties is None or self.owner is None:
            raise ValueError("the deal needs hands, parties and an owner")
        deal = {"hands": self.hands, "parties": self.parties, "owner": self.owner}
        game = new_games(self.rules, 1)
        try:
            start_from(game, 0, parse_position(deal, self.rules))
        except ValueError as error:
            raise ValueError(f"the deal is impossible: {error}") from None
        return game


def load_record(path: AnyPath) -> GameRecord:
    """Read a record, and check its deal, every move and its result against the engine."""
    return parse_record(read_text(path, "game record", MAX_RECORD_BYTES), str(path))


def parse_record(text: str, source: str) -> GameRecord:
    try:
        data = from_json(text)
        if not isinstance(data, dict) or "format_version" not in data:
            raise ValueError("it is not a game record: it has no format_version")
        check_format("it", data["format_version"], RECORD_FORMAT)
        return _from_dict(data)
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None


def record_of(trace: Trace, rules: Rules, players: Sequence[str] | None) -> GameRecord:
    start = take_snapshot(thaw(trace.start)[0])
    names = AGENTS[: rules.num_players] if players is None else players
    deal = start["hands"], start["parties"], start["owner"]
    return GameRecord(rules, names, *deal, moves_of(trace))


def snapshots(record: GameRecord, start: int = 0) -> Iterator[Snapshot]:
    """The full state after `start` moves, and after each later one."""
    return (take_snapshot(game[0]) for _, game in _replay(record, start))


def replay_envs(record: GameRecord, start: int = 0, **keywords: str | None) -> Iterator[Any]:
    """An AEC environment after `start` moves, and one after each later move, in one pass."""
    # The environment imports this module, so it is found in the registry and not imported.
    template: Any = pettingzoo.make("aec", f"gfbf/{ENV_VERSION}", rules=record.rules, **keywords)
    for trace, game in _replay(record, start):
        yield template._with_game(Trace(trace.start, trace.moves.copy()), game.copy())


def _replay(record: GameRecord, start: int) -> Iterator[tuple[Trace, Array]]:
    """The trace and the game after `start` moves and after each later one, changed in place."""
    game = record._dealt()
    trace = Trace(game.tobytes(), bytearray())
    for made, move in enumerate(record.moves):
        if made >= start:
            yield trace, game
        for code in move.codes():
            trace.moves.append(code)
            play(game, code)
    yield trace, game


def _steps(record: GameRecord, size: int, player: int | None) -> Iterator[Step]:
    for move, (_, game) in zip(record.moves, _replay(record, 0), strict=False):
        if move.action is not None and player in (None, move.seat):
            step = Step(np.empty(size, np.int8), np.empty(ACTIONS, np.int8), int(move.action))
            observe_game(game, int(move.seat), step.observation, step.action_mask)
            yield step


def _from_dict(data: Mapping[str, object]) -> GameRecord:
    version = _entry(data, "env_version", str)
    if version != ENV_VERSION:
        raise ValueError(f"it was played in {brief(version)}, and this package has {ENV_VERSION}")
    rules, deal = Rules(**_entry(data, "rules", dict)), _entry(data, "deal", dict)
    words, claimed = _entry(data, "moves", list), _entry(data, "result", dict)
    _check_length(words)
    start = _entry(deal, "hands", list), _entry(deal, "parties", list), _entry(deal, "owner", int)
    players, moves = _entry(data, "players", list), tuple(parse_moves(words))
    versions = _entry({"bot_versions": {}, **data}, "bot_versions", dict)
    record = GameRecord(rules, players, *start, moves, versions)
    _check_result(claimed, record.result)
    return record


def _entry(data: Mapping[str, object], key: str, kind: type[_Entry]) -> _Entry:
    if key not in data:
        raise ValueError(f"the key {key!r} is missing")
    if not isinstance(value := data[key], kind):
        raise ValueError(f"{key!r} must be {_JSON_KINDS[kind]}, not {brief(value)}")
    return value


def _check_result(claimed: Mapping[str, object], true: Result) -> None:
    promised = _entry(claimed, "moves", int)
    if promised > true.moves and true.ending == "unfinished":
        raise ValueError(f"it is cut short after move {true.moves}: its result counts {promised}")
    for key, value in true._asdict().items():
        if _entry(claimed, key, object) != value:
            raise ValueError(
                f"its result is wrong: it has {key} = {brief(claimed[key])}, "
                f"and after move {true.moves} the game has {value!r}"
            )


def _check_length(moves: Sequence[object]) -> None:
    if len(moves) > MAX_MOVES:
        raise ValueError(f"a record holds at most {MAX_MOVES:,} moves, not {len(moves):,}")


def _result(end: Snapshot, moves: int) -> Result:
    if end["winner"] is not None:
        return Result("win", end["winner"], end["round"], moves)
    if end["forfeited_by"] is not None:
        return Result("forfeit", end["forfeited_by"], end["round"], moves)
    return Result("cut_off" if end["to_act"] is None else "unfinished", None, end["round"], moves)
