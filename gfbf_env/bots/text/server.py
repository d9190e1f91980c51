"""A model behind any server that speaks OpenAI's chat protocol."""

import functools
import os
from collections.abc import Callable, Mapping
from typing import Any

import openai

from gfbf_env.bots.text.models import Messages, Reply, without_keys

MAX_RETRIES = 8  # the library's own, which wait as Retry-After says
_TRIES_FOR_A_CHOICE = 3
_CUT_OFF = ("length", "max_tokens", "model_length", "content_filter")
_NO_LISTING = (400, 403, 404, 405, 501)
# Other fields of a listing, such as vLLM's `created`, change with each request.
_DESCRIBING = ("id", "root", "parent", "owned_by", "meta", "digest", "canonical_slug")


class ServerModel:
    def __init__(self, model: str, settings: Mapping[str, float]) -> None:
        if not os.environ.get("OPENAI_API_KEY"):
            raise ValueError(
                "set OPENAI_API_KEY for an openai: bot, and OPENAI_BASE_URL for a server other "
                "than OpenAI's. A server that needs no key takes any word"
            )
        self._request: dict[str, Any] = {"model": model, **settings}
        self._refused: set[str] = set()  # the parameters that this server does not take

    @functools.cached_property
    def _client(self) -> openai.OpenAI:
        return openai.OpenAI(max_retries=MAX_RETRIES)

    def identity(self) -> object:
        """The address, and what the server lists under the name, which costs nothing to ask."""
        body = self._ask(self._list_models)
        listed = body.get("data") if isinstance(body.get("data"), list) else []
        models = [[each.get(key) for key in _DESCRIBING] for each in listed or []]
        # A server with one model may answer to any name.
        named = [each for each in models if each[0] == self._request["model"]]
        return [str(self._client.base_url), named or (models if len(models) == 1 else [])]

    def reply(self, messages: Messages, seed: int) -> Reply:
        """A choice with no text is the model's bad answer. No choice is the server's failure."""
        read = written = 0
        for _ in range(_TRIES_FOR_A_CHOICE):
            body = self._ask(lambda: self._complete(messages, seed))
            usage = body.get("usage") or {}
            read += int(usage.get("prompt_tokens") or 0)
            written += int(usage.get("completion_tokens") or 0)
            choice = (body.get("choices") or [{}])[0]
            message, ending = choice.get("message") or {}, str(choice.get("finish_reason")).lower()
            if (message or ending in _CUT_OFF) and ending not in ("error", "abort"):
                text = without_keys(_text_of(message.get("content")), self._client.api_key)
                return Reply(text, ending in _CUT_OFF, str(body.get("model") or ""), read, written)
        said = without_keys(str(body.get("error") or ""), self._client.api_key)
        raise ConnectionError(f"the server returned no text in {_TRIES_FOR_A_CHOICE} tries. {said}")

    def _list_models(self) -> object:
        for retries in (0, MAX_RETRIES):  # the library would retry a 501
            try:
                client = self._client.with_options(max_retries=retries, timeout=60)
                return client.get("/models", cast_to=object)
            except openai.APIError as error:
                if getattr(error, "status_code", None) in _NO_LISTING:
                    break
                if retries:
                    raise
        return None

    def _complete(self, messages: Any, seed: int) -> object:
        request, refused = {**self._request, "seed": seed >> 1}, set(self._refused)  # an int32
        if "seed" in refused:
            del request["seed"]
        # The older name comes first, since a server that lacks the newer one ignores it silently.
        if "max_tokens" in refused:
            request["max_completion_tokens"] = request.pop("max_tokens")
        try:
            response = self._client.chat.completions.create(messages=messages, **request)
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            signs = {"seed": "seed", "max_tokens": "max_completion_tokens"}
            named = {name for name, sign in signs.items() if name in request and sign in str(error)}
            if not named:
                raise
            self._refused |= named
            return self._complete(messages, seed)
        return response.to_dict(warnings=False) if isinstance(response, openai.BaseModel) else None

    def _ask(self, request: Callable[[], object]) -> dict[str, Any]:
        try:
            body = request()
        except openai.OpenAIError as error:
            said = without_keys(f"{type(error).__name__}: {error}", self._client.api_key)
            raise ConnectionError(f"the request to the server failed: {said}") from None
        except ValueError:  # the body was not JSON
            return {}
        return body if isinstance(body, dict) else {}

    def __getstate__(self) -> dict[str, Any]:
        return {"_request": self._request, "_refused": self._refused}  # the client holds the key


def _text_of(content: object) -> str:
    """Parts of other types hold reasoning or a refusal."""
    if isinstance(content, list):
        return "".join(map(_text_of, content))
    if isinstance(content, dict) and content.get("type", "text") in ("text", "output_text"):
        return _text_of(content.get("text"))
    return content if isinstance(content, str) else ""
