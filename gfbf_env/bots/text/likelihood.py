"""A local model as a policy: each legal answer has the chance that the model would write it."""

from typing import TYPE_CHECKING

import numpy as np

from gfbf_env.belief.recall import InfoStateCache
from gfbf_env.bots.text.answers import Answer
from gfbf_env.bots.text.calls import digest
from gfbf_env.bots.text.prompt import PROMPT_VERSION, Turn
from gfbf_env.bots.traced import TracedPolicy
from gfbf_env.cards import ACTIONS
from gfbf_env.engine.trace import Trace, play, thaw
from gfbf_env.render.view import acting_seat, player_view, take_snapshot
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

if TYPE_CHECKING:
    from gfbf_env.bots.text.local import LocalModel

MAX_ANSWERS = 5000
_PROMPTS_KEPT = 20_000


class LikelihoodPolicy(TracedPolicy):
    def __init__(self, model: "LocalModel") -> None:
        self._model = model
        self._scored: dict[str, dict[Answer, float]] = {}

    def identity(self) -> str:
        return digest("likelihood", self._model.identity(), PROMPT_VERSION)

    def probabilities_after(self, trace: Trace, mask: Array, rules: Rules) -> Array:
        """A whole stack is one answer, so each card's chance is given the cards above it."""
        turn = _turn_after(trace, rules)
        begun, scores = turn.choice.begun, self._scores(turn.before_building())
        fitting = {answer: log for answer, log in scores.items() if answer.cards.startswith(begun)}
        logs = np.array(list(fitting.values()))
        actions = [answer.actions()[len(begun)] for answer in fitting]
        chances = np.bincount(actions, np.exp(logs - logs.max()), ACTIONS)
        return chances / chances.sum()

    def _scores(self, turn: Turn) -> dict[Answer, float]:
        prompt = turn.prompt()
        if prompt not in self._scored:
            answers = turn.choice.first(MAX_ANSWERS + 1)
            if len(answers) > MAX_ANSWERS:
                raise ValueError(f"a turn has over {MAX_ANSWERS:,} answers to score: set max_stack")
            if len(self._scored) >= _PROMPTS_KEPT:
                self._scored.clear()
            messages = [{"role": "user", "content": prompt}]
            logs = self._model.log_likelihoods(messages, list(map(str, answers)))
            self._scored[prompt] = dict(zip(answers, logs, strict=True))
        return self._scored[prompt]


def _turn_after(trace: Trace, rules: Rules) -> Turn:
    game = thaw(trace.start)
    for move in trace.moves:
        play(game, move)
    snapshot = take_snapshot(game[0])
    seat = acting_seat(snapshot)
    return Turn(InfoStateCache().recall(trace, rules, seat), player_view(snapshot, rules, seat))
