"""Telling a model's reasoning from its answer."""

import re

_NAMES = r"(?:\w+:)?(?:think|thinking|thoughts?|reason|reasoning|reflection|analysis|scratchpad)"
_OPENS = (
    rf"<{_NAMES}(?:\s[^<>]*)?>|\[think\]|◁think▷|<\|(?:begin_of_thought|start_thinking)\|>"
    r"|<\|channel\|?>(?!final)"
)
_CLOSES = (
    rf"</{_NAMES}\s*>|\[/think\]|◁/think▷|<\|(?:end_of_thought|end_thinking)\|>"
    r"|<\|channel\|>final|<channel\|>|assistantfinal"
)
_MARK = re.compile(rf"(?P<opens>{_OPENS})|{_CLOSES}", re.IGNORECASE)


def without_reasoning(reply: str) -> str | None:
    """None if the reasoning never ends. A lone closing mark ends what a chat template opened."""
    kept: list[str] = []
    start, inside = 0, False
    for mark in _MARK.finditer(reply):
        if not mark["opens"]:
            kept = kept if inside else []
        elif not inside:
            kept.append(reply[start : mark.start()])
        start, inside = mark.end(), bool(mark["opens"])
    return None if inside else "".join(kept) + reply[start:]
