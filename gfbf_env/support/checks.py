"""Checks of what users pass in. Each error names the value and what would be valid."""

import difflib
import importlib.util
import operator
import reprlib
from collections.abc import Collection

import numpy as np

_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 80


def brief(value: object) -> str:
    """A repr that is safe to put in a message, however large the value."""
    return _SHORT.repr(value)


def printable(text: str) -> str:
    """Text with control characters spelt out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def as_integer(value: object) -> int | None:
    """The value as an int, or None if it is not one. True and 1.0 are not."""
    if isinstance(value, bool | np.bool_):
        return None
    try:
        return operator.index(value)  # type: ignore[arg-type]
    except TypeError:
        return None


def check_integer(name: str, value: object, low: int, high: int | None = None) -> int:
    number = as_integer(value)
    if number is None or number < low or (high is not None and number > high):
        span = f"of at least {low}" if high is None else f"from {low} to {high:,}"
        raise ValueError(f"{name} must be a whole number {span}, not {brief(value)}")
    return number


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be true or false, not {brief(value)}")
    return bool(value)


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(unknown(name, value, choices))
    return str(value)


def nearest(word: object, choices: Collection[str], cutoff: float = 0.5) -> str | None:
    matches = difflib.get_close_matches(str(word)[:100].lower(), choices, n=1, cutoff=cutoff)
    return matches[0] if matches else None


def unknown(what: str, word: object, choices: Collection[str]) -> str:
    """The message for a word that is not among the choices."""
    guess = nearest(word, choices)
    hint = f" Did you mean {guess!r}?" if guess else ""
    return f"unknown {what} {brief(word)}.{hint} Valid: {', '.join(choices)}"


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Say which extra to install, unless all the modules are there."""
    for module in modules:
        try:
            spec = importlib.util.find_spec(module)
        except ImportError:
            spec = None
        # A plain folder of that name, such as a run's tensorboard/, has a spec with no origin.
        if spec is None or spec.origin is None:
            raise MissingExtraError(
                f"{purpose} needs {module}, which is not installed. Install the extra "
                f"gfbf_env[{extra}]: in a clone, pip install '.[{extra}]'"
            )
