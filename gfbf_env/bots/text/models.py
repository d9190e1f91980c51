"""What a text bot needs of a language model, and a user's own function as one."""

import inspect
import os
from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias

from gfbf_env.support.checks import brief

Messages: TypeAlias = list[dict[str, str]]
Complete: TypeAlias = Callable[[Messages], str]

LOCAL_MAX_TOKENS = 256
_KEY_VARIABLES = ("OPENAI_API_KEY", "HF_TOKEN")
_SHORTEST_KEY = 8  # a local server takes any word for a key, and hiding "x" would spoil the text


class Reply(NamedTuple):
    text: str
    cut_off: bool = False  # by a token limit or a filter
    served_by: str = ""  # the model that a server says wrote it
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Model(Protocol):
    def identity(self) -> object:
        """JSON data that shows which model is behind the bot's name, or None if nothing does."""

    def reply(self, messages: Messages, seed: int) -> Reply: ...


class FunctionModel:
    """Its name is the user's word for what it is. In a bot file, its code counts too."""

    def __init__(self, complete: Complete, name: str | None) -> None:
        self._complete, self._identity = complete, name
        if name and inspect.isfunction(complete) and "gfbf_bot_" in str(complete.__module__):
            code = complete.__code__
            values = [each for each in code.co_consts if isinstance(each, str | int | float)]
            self._identity = repr([name, code.co_code, code.co_names, values])

    def identity(self) -> object:
        return self._identity

    def reply(self, messages: Messages, seed: int) -> Reply:
        try:
            text = self._complete([dict(message) for message in messages])
        except Exception as error:
            if without_keys(str(error)) == str(error):
                raise
            raise RuntimeError(f"{type(error).__name__}: {without_keys(str(error))}") from None
        if not isinstance(text, str):
            raise TypeError(f"complete() returned {without_keys(brief(text))}, not a string")
        return Reply(text)


def without_keys(text: str, *others: str) -> str:
    """A server may quote the key that it was given."""
    for key in (*others, *(os.environ.get(name, "") for name in _KEY_VARIABLES)):
        if len(key.strip()) >= _SHORTEST_KEY:
            text = text.replace(key.strip(), "***")
    return text
