"""A record's JSON text, and what to say when it is damaged."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from gfbf_env.records.moves import MOVE
from gfbf_env.support.checks import brief

_MOVES_IN_A_LINE = 8
_QUOTED_MOVE = re.compile(f'"{MOVE.pattern}"')


def to_json(data: Mapping[str, Any]) -> str:
    """A line for each key and for each few moves, so that the file is small and easy to read."""
    moves = [json.dumps(move) for move in data["moves"]]
    starts = range(0, len(moves), _MOVES_IN_A_LINE)
    lines = [f"\n    {', '.join(moves[start : start + _MOVES_IN_A_LINE])}" for start in starts]
    values = {key: json.dumps(value) for key, value in data.items()}
    values["moves"] = f"[{','.join(lines)}\n  ]"
    return "{\n" + ",\n".join(f'  "{key}": {value}' for key, value in values.items()) + "\n}\n"


def from_json(text: str) -> object:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise ValueError(_damage(error)) from None
    except RecursionError:
        raise ValueError("it is not a game record: it is nested too deeply") from None


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"it has the key {brief(repeated[0])} twice")
    return dict(pairs)


def _damage(error: json.JSONDecodeError) -> str:
    text = error.doc.strip()
    if not text:
        return "it is empty"
    if not text.startswith("{"):
        return f"it is not a game record, which is a JSON object: it starts {brief(text[:20])}"
    whole = sum(1 for _ in _QUOTED_MOVE.finditer(error.doc, 0, error.pos))
    where = f"after move {whole}" if whole else "before the first move"
    at_the_end = error.pos >= len(error.doc.rstrip())
    if at_the_end or not (text.endswith("}") or error.msg == "Extra data"):
        return f"it is cut short {where}"
    return f"it is not valid JSON {where}: {error}"
