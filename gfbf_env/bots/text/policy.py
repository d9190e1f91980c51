"""A model that writes its answers, as a bot with memory."""

import contextlib
import secrets
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gfbf_env.bots.mixtures import all_members
from gfbf_env.bots.protocol import LoadedBot, View
from gfbf_env.bots.text.answers import Answer, BadAnswerError
from gfbf_env.bots.text.calls import Call, CallLog, digest
from gfbf_env.bots.text.models import FunctionModel, Messages, Model, Reply, without_keys
from gfbf_env.bots.text.prompt import PROMPT_VERSION, Turn
from gfbf_env.bots.text.reasoning import without_reasoning
from gfbf_env.engine.trace import Concession
from gfbf_env.envs.aec import GoodFaceBadFaceEnv

FALLBACKS = ("forfeit", "random")
_IDENTIFYING = threading.Lock()  # so that games in flight ask a server once


class Options(NamedTuple):
    retries: int
    fallback: str
    in_flight: int
    same_model: bool


def turn_in(env: GoodFaceBadFaceEnv, agent: str) -> Turn:
    return Turn(env._info_state(agent), env._view(agent, reveal=False))


class TextPolicy:
    """`name` is the model's, with the settings that change its replies.

    `uses` only grows. It has what each call adds to the counts, with its key, and each decision.
    """

    observation = "table"

    def __init__(self, model: Model, name: str, options: Options, log: CallLog) -> None:
        self._model, self._name, self.options, self.log = model, name, options, log
        self.uses: list[tuple[dict[str, int], str | None]] = []
        self._own_mark = secrets.token_hex(16)  # stands for a model that nothing shows
        self._mark: str | None = None
        self._served_by: set[str] = set()

    def identity(self) -> str | None:
        """A digest of all that decides its play, or None if nothing shows which model it is."""
        model, options = self._model.identity(), self.options
        parts = (model, self._name, PROMPT_VERSION, options.retries, options.fallback)
        return None if model is None else digest(*parts)

    def usage(self) -> Counter[str]:
        """Its counts since it was made, for an environment or a table, which give no result."""
        return sum((Counter(counts) for counts, _ in self.uses), Counter())

    def new_player(self, rng: np.random.Generator) -> "_Player":
        return _Player(self, rng)

    @contextlib.contextmanager
    def match(self) -> Iterator[None]:
        """A server may have changed its model since the last match."""
        self._mark, self._served_by = None, set()
        if not (self.log.transcript or self.options.same_model):
            for key, call in list(self.log.calls.items()):
                if call.model != self._model_mark():
                    del self.log.calls[key]
        with self.log.match():
            yield

    def decide(self, turn: Turn, seed: int) -> Answer | None:
        """None if every try gave a bad answer."""
        messages = [{"role": "user", "content": turn.prompt()}]
        answer = None
        for _ in range(1 + self.options.retries):
            reply, counts = self._ask(messages, seed)
            try:
                answer = turn.choice.read(reply.text, reply.cut_off)
                break
            except BadAnswerError as problem:
                counts["bad_answers"] = 1
                # Some servers refuse an empty message, and some templates one with reasoning.
                said = without_reasoning(reply.text) or ""
                messages.append({"role": "assistant", "content": said if said.strip() else "..."})
                messages.append({"role": "user", "content": turn.correction(str(problem))})
        failed = int(answer is None)
        forfeits = failed if self.options.fallback == "forfeit" else 0
        self.uses.append(({"decisions": 1, "fallbacks": failed, "forfeits": forfeits}, None))
        return answer

    def _ask(self, messages: Messages, seed: int) -> tuple[Reply, dict[str, int]]:
        # The seed is that of one seat in one game, so like positions get replies of their own.
        key, counts = digest(self._name, seed, messages), {"calls": 1, "reused_calls": 1}

        def pay() -> Call:
            mark, counts["reused_calls"] = self._model_mark(), 0
            reply = self._model.reply(messages, int(key[:8], 16))
            return Call(mark, reply._replace(text=without_keys(reply.text)))

        details = {"bot": self._name, "prompt_version": PROMPT_VERSION, "seed": seed}
        model, reply = self.log.get(key, pay, {**details, "messages": messages})
        if not self.options.same_model and (self.log.transcript or counts["reused_calls"]):
            self._check(model, reply)
        counts.update(prompt_tokens=reply.prompt_tokens, completion_tokens=reply.completion_tokens)
        self.uses.append((counts, key))
        return reply, counts

    def _model_mark(self) -> str:
        with _IDENTIFYING:
            if self._mark is None:
                model = self._model.identity()
                self._mark = self._own_mark if model is None else digest(model)
            return self._mark

    def _check(self, model: str | None, reply: Reply) -> None:
        """Refuse a saved reply that may be another model's."""
        self._served_by |= {reply.served_by} - {""}
        named = isinstance(self._model, FunctionModel) and self._model.identity()
        if model != self._model_mark() and not (model is None and named):
            reason = "may be from another server, model or function of that name"
        elif len(self._served_by) > 1:
            reason = f"are from different models, {' and '.join(sorted(self._served_by))}"
        else:
            return
        raise ValueError(
            f"the replies saved for it {reason}. If it is the same model, give the option "
            "same_model. If not, give a new transcript"
        )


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
            if answer is None and self._policy.options.fallback == "forfeit":
                return Concession.FORFEIT
            actions = (answer or choice.at_random(self._rng)).actions()
            self._rest_of_stack = actions[len(choice.begun) :]
        return self._rest_of_stack.pop(0)


def text_policy(bot: LoadedBot) -> TextPolicy | None:
    return bot.policy if isinstance(bot.policy, TextPolicy) else None


def text_policies(bots: Iterable[LoadedBot]) -> dict[TextPolicy, str]:
    """Each text policy among the bots and their members, with its bot's name."""
    return {policy: each.name for each in all_members(list(bots)) if (policy := text_policy(each))}


@contextlib.contextmanager
def text_match(bots: Iterable[LoadedBot]) -> Iterator[None]:
    """One match for each text policy among the bots."""
    with contextlib.ExitStack() as stack:
        for policy in text_policies(bots):
            stack.enter_context(policy.match())
        yield


def calls_a_model(*bots: LoadedBot) -> bool:
    """Whether any of them, or a member of one, is a text bot, whose every move may cost money."""
    return bool(text_policies(bots))
