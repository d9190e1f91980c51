"""A model that writes its answers, as a bot with memory."""

import hashlib
import json
import threading
from collections import Counter
from collections.abc import Iterable

import numpy as np

from gfbf_env.bots.protocol import LoadedBot, View
from gfbf_env.bots.text.answers import Answer, BadAnswerError
from gfbf_env.bots.text.calls import CallLog, call_key
from gfbf_env.bots.text.models import Messages, Model, without_keys
from gfbf_env.bots.text.prompt import PROMPT_VERSION, Turn
from gfbf_env.envs.aec import GoodFaceBadFaceEnv

_COUNTING = threading.Lock()


def turn_in(env: GoodFaceBadFaceEnv, agent: str) -> Turn:
    return Turn(env._info_state(agent), env._view(agent, reveal=False))


class TextPolicy:
    """`name` says which model it is. If it is `named`, nothing else is needed to recognise it."""

    observation = "table"

    def __init__(
        self, model: Model, name: str, named: bool, retries: int, in_flight: int, log: CallLog
    ) -> None:
        self._model, self._name, self._retries = model, name, retries
        self.in_flight, self.log = in_flight, log
        identity = json.dumps([name, PROMPT_VERSION, retries]).encode()
        self.fingerprint = hashlib.sha256(identity).hexdigest() if named else None
        self._counts: Counter[str] = Counter()

    def new_player(self, rng: np.random.Generator) -> "_Player":
        return _Player(self, rng)

    def counts(self) -> Counter[str]:
        """What this bot has used since it was made."""
        with _COUNTING:
            return self._counts.copy()

    def decide(self, turn: Turn, seed: int) -> Answer | None:
        """None if every try gave a bad answer."""
        messages = [{"role": "user", "content": turn.prompt()}]
        for _ in range(1 + self._retries):
            text = self._ask(messages, seed)
            try:
                answer = turn.choice.read(text)
            except BadAnswerError as problem:
                self._count(bad_answers=1)
                messages.append({"role": "assistant", "content": text})
                messages.append({"role": "user", "content": turn.correction(str(problem))})
            else:
                self._count(decisions=1)
                return answer
        self._count(decisions=1, fallbacks=1)
        return None

    def _ask(self, messages: Messages, seed: int) -> str:
        key = call_key(self._name, seed, messages)
        saved = reply = self.log.replies.get(key)
        if reply is None:
            reply = self._model.reply(messages, int(key[:8], 16))
            reply = reply._replace(text=without_keys(reply.text))
            details = {"bot": self._name, "prompt_version": PROMPT_VERSION, "seed": seed}
            self.log.add(key, reply, {**details, "messages": messages})
        self._count(
            calls=1,
            reused_calls=int(saved is not None),
            prompt_tokens=reply.prompt_tokens,
            completion_tokens=reply.completion_tokens,
        )
        return reply.text

    def _count(self, **counts: int) -> None:
        with _COUNTING:
            self._counts.update(counts)


class _Player:
    def __init__(self, policy: TextPolicy, rng: np.random.Generator) -> None:
        self._policy, self._rng = policy, rng
        self._seed = int(rng.integers(1 << 53))  # JSON readers keep 53 bits
        self._rest_of_stack: list[int] = []

    def act(self, view: View) -> int:
        if not self._rest_of_stack:
            if view.action_mask.sum() == 1 and view.action_mask[:2].any():
                return int(view.action_mask.argmax())
            turn = turn_in(view._current_env(), view._agent)
            choice = turn.choice
            answer = choice.forced() or self._policy.decide(turn, self._seed)
            actions = (answer or choice.at_random(self._rng)).actions()
            self._rest_of_stack = actions[len(choice.begun) :]
        return self._rest_of_stack.pop(0)


def innermost_policy(bot: LoadedBot) -> object:
    """A bot file's `make_bot()` may return a bot that is loaded already."""
    return innermost_policy(bot.policy) if isinstance(bot.policy, LoadedBot) else bot.policy


def text_policy(bot: LoadedBot) -> TextPolicy | None:
    policy = innermost_policy(bot)
    return policy if isinstance(policy, TextPolicy) else None


def text_policies(bots: Iterable[LoadedBot]) -> dict[TextPolicy, str]:
    """Each text policy among the bots and their members, with its bot's name."""
    members = (member for bot in bots for member, _ in bot.members or [(bot, 1.0)])
    return {policy: each.name for each in members if (policy := text_policy(each))}
