"""Saving the first games of a match as records."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gfbf_env.envs.aec import GoodFaceBadFaceEnv
from gfbf_env.rules import Rules
from gfbf_env.support.checks import check_integer
from gfbf_env.support.destinations import check_target, refuse_occupied
from gfbf_env.support.files import AnyPath
from gfbf_env.support.locks import lock_folder

MAX_SAVED_GAMES = 100_000
_FILES = "game-*.json"


class RecordWriter(NamedTuple):
    """A folder for the first `games` games of one match."""

    folder: Path
    games: int
    standalone: bool = True  # not in a tournament, which locks its folder and can resume

    def path(self, game: int) -> Path:
        return self.folder / f"game-{game + 1:06}.json"

    def check_empty(self) -> None:
        refuse_occupied(self.folder, [_FILES])
        check_target(self.path(0))

    @contextlib.contextmanager
    def claim(self) -> Iterator[None]:
        with lock_folder(self.folder):
            self.check_empty()
            yield

    def is_complete(self) -> bool:
        return all(self.path(game).exists() for game in range(self.games))

    def write(
        self, game: int, rules: Rules, deal: int, actions: Sequence[int], names: Sequence[str]
    ) -> None:
        env_after(rules, deal, actions).record(names).save(self.path(game))


def env_after(rules: Rules, deal: int, actions: Sequence[int]) -> GoodFaceBadFaceEnv:
    env = GoodFaceBadFaceEnv(rules=rules)
    env.reset(seed=deal)
    for action in actions:
        env.step(action)
    return env


def count_saved(save_games: int, out: AnyPath | None) -> int:
    count = check_integer("save_games", save_games, 0, MAX_SAVED_GAMES)
    if count and out is None:
        raise ValueError("saving games needs a folder: give --out")
    return count
