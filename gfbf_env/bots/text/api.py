"""`text_bot`, and the names that start with "openai:" or "hf:"."""

import math
import os
from numbers import Real
from typing import Any, Unpack

from pydantic import TypeAdapter

from gfbf_env.bots.protocol import PROMPT_KEY, BotError, LoadedBot, Policy
from gfbf_env.bots.text.calls import Call, CallLog
from gfbf_env.bots.text.likelihood import LikelihoodPolicy
from gfbf_env.bots.text.models import Complete, FunctionModel, without_keys
from gfbf_env.bots.text.policy import FALLBACKS, Options, TextPolicy
from gfbf_env.bots.text.prompt import PROMPT_VERSION
from gfbf_env.rules import RuleOptions, resolve_rules
from gfbf_env.support.checks import (
    brief,
    check_choice,
    check_flag,
    check_integer,
    require_extra,
    unknown,
)
from gfbf_env.support.files import AnyPath, as_path

MAX_RETRIES, MAX_IN_FLIGHT = 100, 1024
# The replies of stopped matches outlive a bot that was given by its name.
_KEPT: dict[object, dict[str, Call]] = {}


def text_bot(
    complete: Complete | str,
    *,
    name: str | None = None,
    retries: int = 2,
    fallback: str = "forfeit",
    in_flight: int = 32,
    transcript: AnyPath | None = None,
    same_model: bool = False,
    likelihood: bool = False,
    temperature: float | None = None,
    max_tokens: int | None = None,
    timeout: float | None = None,
    **rule_options: Unpack[RuleOptions],
) -> LoadedBot:
    """A language model as a bot. Its prompt describes whichever rules it is playing.

    `complete` is "openai:MODEL", "hf:MODEL", or a function from chat messages to the reply, which
    up to `in_flight` threads call at once. A bad answer is asked again `retries` times. Then the
    `fallback` is a "forfeit" or a "random" move. Each call is added to the file `transcript`, and
    none that is there is made again. `same_model` is your word that this model made those calls.
    With `likelihood`, an "hf:" model scores every legal answer instead of writing.
    """
    resolve_rules(rule_options, list(text_bot.__kwdefaults__ or ()))
    retries = check_integer("retries", retries, 0, MAX_RETRIES)
    in_flight = check_integer("in_flight", in_flight, 1, MAX_IN_FLIGHT)
    check_choice("fallback", fallback, FALLBACKS)
    same_model = check_flag("same_model", same_model)
    path = None if transcript is None else as_path(transcript, "transcript", "file")
    settings = _settings(temperature, max_tokens, timeout)
    if name is not None and not (isinstance(name, str) and name):
        raise ValueError(f"name must be some text, not {brief(name)}")
    kind, _, model_name = complete.partition(":") if isinstance(complete, str) else ("", "", "")
    if not (callable(complete) or (kind in ("openai", "hf") and model_name)):
        raise ValueError(
            "a text bot is a function of the messages, 'openai:MODEL' or 'hf:MODEL', "
            f"not {without_keys(brief(complete))}"
        )
    policy: Policy
    if check_flag("likelihood", likelihood):
        if kind != "hf" or settings or path:
            raise ValueError("likelihood needs an 'hf:' model, with no transcript or settings")
        policy, label = LikelihoodPolicy(_model(complete, name, {})), f"{complete}?likelihood"
    else:
        # A timeout changes no reply, so a match may go on with another.
        query = "&".join(f"{key}={value:g}" for key, value in settings.items() if key != "timeout")
        label = name or getattr(complete, "__name__", type(complete).__name__)
        if kind:
            label = f"{complete}?{query}".removesuffix("?")
        place = (label, os.environ.get("OPENAI_BASE_URL"))
        log = CallLog(path, _KEPT.setdefault(place, {}) if kind == "openai" else {})
        options = Options(retries, fallback, 1 if kind == "hf" else in_flight, same_model)
        policy = TextPolicy(_model(complete, name, settings), label, options, log)
    return LoadedBot(policy, name or label, metadata={PROMPT_KEY: PROMPT_VERSION})


def named_text_bot(name: str) -> LoadedBot:
    """From a name such as "openai:MODEL?temperature=0&retries=1&same_model"."""
    model, _, query = name.partition("?")
    valid = [key for key in text_bot.__kwdefaults__ or () if key != "name"]
    options: dict[str, Any] = {}
    for key, _, text in (each.partition("=") for each in query.split("&") if each):
        if key not in valid:
            raise BotError(without_keys(unknown("option of a text bot", key, valid)))
        kind = text_bot.__annotations__[key]
        try:
            options[key] = TypeAdapter(kind).validate_python(text or kind is bool or "")
        except ValueError:
            raise BotError(f"the option {key} cannot be {brief(text)}") from None
    return text_bot(model, **options)


def _settings(temperature: object, max_tokens: object, timeout: object) -> dict[str, float]:
    settings: dict[str, float] = {}
    for name, value, low in (("temperature", temperature, 0), ("timeout", timeout, 0.001)):
        if value is not None:
            if not (isinstance(value, Real) and low <= float(value) < math.inf):
                raise ValueError(f"{name} must be a number of at least {low}, not {brief(value)}")
            settings[name] = float(value)
    if max_tokens is not None:
        settings["max_tokens"] = check_integer("max_tokens", max_tokens, 1)
    return settings


def _model(complete: Complete | str, name: str | None, settings: dict[str, float]) -> Any:
    if callable(complete):
        if settings:
            raise ValueError(f"{', '.join(settings)} cannot be passed to a function: set it there")
        return FunctionModel(complete, name)
    kind, _, name = complete.partition(":")
    if kind == "hf":
        if "timeout" in settings:
            raise ValueError("timeout is for an 'openai:' model")
        require_extra("text", "an hf: bot", "torch", "transformers")
        from gfbf_env.bots.text.local import LocalModel

        return LocalModel(name, settings)
    require_extra("text", "an openai: bot", "openai")
    from gfbf_env.bots.text.server import ServerModel

    return ServerModel(name, settings)
