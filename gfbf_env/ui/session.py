"""One game in progress between bots and at most one person."""

import dataclasses
import secrets
from collections.abc import Iterator, Sequence

import numpy as np

from gfbf_env.bots.champion import bot_versions
from gfbf_env.bots.mixtures import all_members
from gfbf_env.bots.protocol import LoadedBot, Player, View
from gfbf_env.cards import Action
from gfbf_env.engine.trace import FORFEIT
from gfbf_env.envs.aec import GoodFaceBadFaceEnv
from gfbf_env.records.moves import Move
from gfbf_env.records.record import GameRecord
from gfbf_env.render.view import PlayerView, acting_seat
from gfbf_env.rules import Rules
from gfbf_env.support.checks import check_integer
from gfbf_env.ui.advice import hint
from gfbf_env.ui.answers import parse_answer
from gfbf_env.ui.narration import Event, Narrator

HUMAN = "human"


class GameSession:
    """`seats` has a bot for each seat, or None for the person, who must be the `viewer`.

    `labels` are the names to show, if not the bots' own, which the record keeps.
    """

    def __init__(
        self,
        rules: Rules,
        seats: Sequence[LoadedBot | None],
        viewer: int | None,
        seed: int,
        labels: Sequence[str] | None = None,
    ) -> None:
        self._env = GoodFaceBadFaceEnv(rules=rules, observation="history")
        self._env.reset(seed=seed)
        self._seats, self._names = seats, [bot.name if bot else HUMAN for bot in seats]
        self._generators = np.random.default_rng(seed).spawn(len(seats))
        self._players: dict[int, Player] = {}
        self._snapshot = self._env.snapshot()
        self.narrator = Narrator(rules, labels or self._names, viewer, playing=None in seats)
        self.moves = 0

    @property
    def view(self) -> PlayerView:
        return self.narrator.view(self._snapshot)

    @property
    def over(self) -> bool:
        return self._env._is_over()

    def play_bots(self) -> Iterator[Event]:
        """Play until it is the person's turn, or the game is over."""
        while not self.over and (bot := self._seats[seat := acting_seat(self._snapshot)]):
            if seat not in self._players:  # made here, so that its fault is a move's fault
                self._players[seat] = bot.new_player(self._generators[seat])
            yield self._step(self._players[seat].act(View(self._env)))

    def answer(self, text: str) -> list[Event]:
        """Make the person's whole turn, or raise ValueError and change nothing."""
        actions = parse_answer(text, self.view, self.narrator.rules.max_stack)
        return [self._step(action) for action in actions]

    def hint(self, adviser: LoadedBot) -> str:
        # Not the game's seed, which decides the hidden cards.
        return hint(adviser, View(self._env), seed=self.moves)

    def record(self) -> GameRecord:
        versions = versions_of([bot for bot in self._seats if bot])
        return dataclasses.replace(self._env.record(self._names), bot_versions=versions)

    def _step(self, action: int) -> Event:
        self._env.step(action)
        before, self._snapshot = self._snapshot, self._env.snapshot()
        self.moves += 1
        move = Move(acting_seat(before), None if action == FORFEIT else Action(action))
        return self.narrator.event(move, before, self._snapshot)


def versions_of(bots: Sequence[LoadedBot]) -> dict[str, str]:
    """By name, what tells each bot from an earlier or a later one of that name."""
    digests = {
        bot.name: bot.digest or (bot.script and bot.script.digest) for bot in all_members(bots)
    }
    return {name: digest[:8] for name, digest in digests.items() if digest} | bot_versions(bots)


def choose_seed(seed: int | None) -> int:
    return secrets.randbelow(10**9) if seed is None else check_integer("seed", seed, 0)
