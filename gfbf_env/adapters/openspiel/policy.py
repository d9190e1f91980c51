"""A bot as an OpenSpiel policy."""

import numpy as np
from open_spiel.python.policy import Policy

from gfbf_env.adapters.openspiel.game import Game, State
from gfbf_env.bots.mixtures import members_of
from gfbf_env.bots.protocol import LoadedBot
from gfbf_env.engine.layout import SIZES
from gfbf_env.engine.trace import Trace
from gfbf_env.records.record import record_of
from gfbf_env.support.arrays import Array


class BotPolicy(Policy):
    def __init__(self, bot: LoadedBot, game: Game) -> None:
        super().__init__(game, list(range(game.num_players())))
        if bot.needs_views:
            raise ValueError(f"bot {bot.name!r} has memory or search, so it gives no probabilities")
        self._bot = bot

    def action_probabilities(self, state: State, player_id: int | None = None) -> dict[int, float]:
        """A mixture weights each member by its chance of having made the player's past moves."""
        player, bot = state.current_player(), self._bot
        if player < 0 or player_id not in (None, player):
            return {}
        row, mask = state._observation(player, SIZES[bot.observation]), state.legal_actions_mask()
        past = []
        if bot.has_memory:
            record = record_of(Trace(state._start, state._moves), self.game.rules, None)
            past = list(record.steps(bot.observation, player))
        answers, weights = [], []
        for member, weight in members_of(bot):
            memory: Array | None = None
            for step in past:
                chances, memory = member.step([step.observation], [step.action_mask], memory)
                weight *= chances[0, step.action] / chances.sum()
            chances = member.step([row], [mask], memory)[0][0]
            answers.append(chances / chances.sum())
            weights.append(weight)
        mean = np.average(answers, axis=0, weights=weights if any(weights) else None)
        return {action: float(mean[action]) for action in state.legal_actions()}
