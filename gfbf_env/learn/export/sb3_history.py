"""What a Stable-Baselines3 model, live or saved, shows of the games that it has played."""

import json
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gfbf_env.engine.layout import LEVELS, SIZES, decode_observation, upper_bounds
from gfbf_env.rules import Rules, resolve_rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import brief

MOVE_IT_INSIDE = (
    "A bot gets the game's own observations, so do that work in the policy's features extractor"
)


class History(NamedTuple):
    certain: Sequence[Rules] = ()  # of the environments in which it has played
    first: Rules | None = None  # of the one that it was made for; it may have moved on since
    players: int | None = None  # in the last game that it saw


def level_of(shape: tuple[int, ...] | None) -> str:
    for level in LEVELS:
        if shape == (SIZES[level],):
            return level
    sizes = ", ".join(str(SIZES[level]) for level in LEVELS)
    raise ValueError(
        f"the model's observations have shape {brief(shape)}, and this game's are flat, with one "
        f"of these lengths: {sizes}. Did a wrapper change them? {MOVE_IT_INSIDE}"
    )


def are_raw(observations: Array) -> bool:
    """Whether these [n, D] could have come straight from a game."""
    within = (observations >= 0) & (observations <= upper_bounds(observations.shape[1]))
    if not (within & (observations == np.round(observations))).all():
        return False
    features = decode_observation(observations)
    flags = (features[name].sum(axis=1) == 1 for name in ("phase", "owner"))
    return all(each.all() for each in flags) and bool(features["seated"][:, :2].all())


def was_normalised(last: Array | None, original: Array | None, value_based: bool) -> bool:
    """From a model's `_last_obs`, which a new environment clears, and `_last_original_obs`."""
    if original is None or not are_raw(original):
        return False
    # DQN keeps the originals with or without VecNormalize.
    return not value_based if last is None else not are_raw(last)


def check_observations(last: Array | None, bounds: Array | None) -> None:
    """Refuse a model whose last observations, or whose space's upper bounds, are not the game's."""
    if last is not None and not are_raw(last):
        changed = "last observations are"
    elif bounds is not None and not np.array_equal(bounds, upper_bounds(len(bounds))):
        changed = "observation space is"
    else:
        return
    raise ValueError(
        f"cannot export the model: its {changed} not the game's own, so a wrapper or its "
        f"environment transforms them. {MOVE_IT_INSIDE}"
    )


def read_history(certain: Sequence[Rules], noted: object, last: Array | None) -> History:
    """`noted` is the rules attribute of the model's space, and `last` its last raw observations."""
    first = Rules(**json.loads(noted)) if isinstance(noted, str) else None
    counts = set() if last is None else set(decode_observation(last)["seated"].sum(axis=1).tolist())
    players = counts.pop() if len(counts) == 1 else None
    if first and players not in (None, first.num_players):
        first = None
    return History(certain, first, players)


def choose_rules(history: History, options: Mapping[str, Any]) -> Rules:
    """The rules to write in the file. `options` are the caller's, and may name only some."""
    given = resolve_rules(options)
    whole = "rules" in options or "preset" in options
    named = given.to_dict().keys() if whole else options.keys()
    known = history.certain or ([history.first] if history.first else [])
    for rules in known:
        if all(getattr(rules, name) == getattr(given, name) for name in named):
            return rules
    if history.certain:
        raise ValueError(
            f"the model played under {known[0]}, not the rules given, {given}. Leave them out: "
            "a bot can still play under others, with a warning"
        )
    if history.players and "num_players" not in named:
        given = resolve_rules({**options, "num_players": history.players})
    if history.players not in (None, given.num_players):
        raise ValueError(
            f"the model's last game had {history.players} players, so it did not play the rules "
            f"given, {given}"
        )
    if history.first:
        warnings.warn(f"the model was made for {history.first}, not for {given}", stacklevel=2)
    elif not options:
        problem = f"the model does not hold its rules, so the file says {given}. If not, give them"
        warnings.warn(problem, stacklevel=2)
    return given
