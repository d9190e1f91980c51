"""One game in progress between bots and at most one person."""

import secrets
from collections.abc import Iterator, Sequence

import numpy as np

from gfbf_env.bots.protocol import BotSource, LoadedBot, View
from gfbf_env.cards import Action
from gfbf_env.engine.trace import FORFEIT
from gfbf_env.envs.aec import GoodFaceBadFaceEnv
from gfbf_env.records.moves import Move
from gfbf_env.records.record import GameRecord
from gfbf_env.render.view import PlayerView, acting_seat
from gfbf_env.render.words import counted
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
        self._names = [bot.name if bot else HUMAN for bot in seats]
        generators = np.random.default_rng(seed).spawn(len(seats))
        self._players = [
            bot and bot.new_player(rng) for bot, rng in zip(seats, generators, strict=True)
        ]
        self._snapshot = self._env.snapshot()
        self.narrator = Narrator(rules, labels or self._names, viewer, playing=None in seats)
        self.moves = 0

    @property
    def view(self) -> PlayerView:
        return self.narrator.view(self._snapshot)

    @property
    def over(self) -> bool:
        return self._snapshot["to_act"] is None

    @property
    def is_humans_turn(self) -> bool:
        return not self.over and self._players[acting_seat(self._snapshot)] is None

    def play_bots(self) -> Iterator[Event]:
        """Play until it is the person's turn, or the game is over."""
        while not self.over and (player := self._players[acting_seat(self._snapshot)]):
            yield self._step(player.act(View(self._env)))

    def answer(self, text: str) -> list[Event]:
        """Make the person's whole turn, or raise ValueError and change nothing."""
        self._check_turn()
        actions = parse_answer(text, self.view, self.narrator.rules.max_stack)
        return [self._step(action) for action in actions]

    def hint(self, adviser: LoadedBot) -> str:
        self._check_turn()
        # Not the game's seed, which decides the hidden cards.
        return hint(adviser, View(self._env), seed=self.moves)

    def record(self) -> GameRecord:
        return self._env.record(self._names)

    def _check_turn(self) -> None:
        if not self.is_humans_turn:
            raise ValueError("The game is over." if self.over else "It is not your turn.")

    def _step(self, action: int) -> Event:
        self._env.step(action)
        before, self._snapshot = self._snapshot, self._env.snapshot()
        self.moves += 1
        move = Move(acting_seat(before), None if action == FORFEIT else Action(action))
        return self.narrator.event(move, before, self._snapshot)


def bots_for(bots: BotSource | Sequence[BotSource], seats: int) -> list[BotSource]:
    """One bot or a list of them, as one for each seat. A short list is repeated."""
    listed = list(bots) if isinstance(bots, Sequence) and not isinstance(bots, str) else [bots]
    if not 1 <= len(listed) <= seats:
        raise ValueError(
            f"{counted(len(listed), 'bot')} cannot fill {counted(seats, 'seat')}: "
            "change the bots, or --players"
        )
    return [listed[seat % len(listed)] for seat in range(seats)]


def choose_seed(seed: int | None) -> int:
    return secrets.randbelow(10**9) if seed is None else check_integer("seed", seed, 0)
