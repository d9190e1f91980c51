"""The game in OpenSpiel, and its policies as bots. pyspiel is imported only on a call."""

import random
from typing import TYPE_CHECKING, Any

import numpy as np

from gfbf_env.bots.loading import load_bot
from gfbf_env.bots.protocol import BotSource, LoadedBot
from gfbf_env.bots.traced import TracedPolicy
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.trace import Trace
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief, require_extra

if TYPE_CHECKING:
    from open_spiel.python.policy import Policy

    from gfbf_env.adapters.openspiel.game import Game


class _OpenSpielPolicy(TracedPolicy):
    def __init__(self, policy: Any, game: "Game") -> None:
        self._policy, self._game = policy, game

    def probabilities_after(self, trace: Trace, mask: Array, rules: Rules) -> Array:
        if rules != self._game.rules:
            raise ValueError(f"its policy is for {self._game.rules}, and this game is {rules}")
        state = self._game.new_initial_state()
        state._replay(trace, random.Random(0))
        chances = np.zeros(ACTIONS)
        for action, chance in self._policy.action_probabilities(state).items():
            chances[action] = chance
        return chances


def register_openspiel() -> str:
    """Let `pyspiel.load_game` load the game, and return its short name. Safe to repeat."""
    require_extra("openspiel", "register_openspiel()", "pyspiel")
    from gfbf_env.adapters.openspiel.game import register_games

    return register_games()


def from_openspiel(policy: "Policy", game: "Game | None" = None) -> LoadedBot:
    """A bot that plays an OpenSpiel policy, one game at a time, under the rules of its game.

    `game` is needed only for a policy with no `game` attribute, such as those of `pyspiel`.
    """
    require_extra("openspiel", "from_openspiel()", "pyspiel")
    if not callable(getattr(policy, "action_probabilities", None)):
        raise ValueError(f"{brief(policy)} is no OpenSpiel policy: it lacks action_probabilities()")
    game = _our_game(getattr(policy, "game", None) if game is None else game)
    return LoadedBot(_OpenSpielPolicy(policy, game), type(policy).__name__, game.rules)


def to_openspiel(bot: BotSource, game: "Game") -> "Policy":
    """A bot that gives probabilities, with a state or without, or a mixture, as a policy."""
    require_extra("openspiel", "to_openspiel()", "pyspiel")
    from gfbf_env.adapters.openspiel.policy import BotPolicy

    return BotPolicy(load_bot(bot, rules=_our_game(game).rules), game)


def _our_game(game: object) -> "Game":
    from gfbf_env.adapters.openspiel.game import Game

    if not isinstance(game, Game):
        raise ValueError(
            f"game must be from pyspiel.load_game(register_openspiel(), ...), not {brief(game)}"
        )
    return game
