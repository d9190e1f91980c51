"""A player's view as plain text."""

from collections.abc import Sequence

from gfbf_env.cards import AGENTS
from gfbf_env.render.view import PlayerView
from gfbf_env.render.words import YOU, does

_DOING = {
    "building": "is building a stack",
    "offered": "may flip or pass",
    "returned": "may flip or take the stack back",
    "keeping": "flipped Sad and keeps one card",
}


def render_text(view: PlayerView) -> str:
    rows = [("", "Party", "Hand", "Flipped")]
    for seat, hand in enumerate(view["hands"]):
        name = f"player_{seat}" + (" (you)" if seat == view["viewer"] else "")
        rows.append((name, view["parties"][seat] or "-", hand or "-", view["flips"][seat]))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [headline(view, AGENTS)]
    lines += ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if view["stack"]:
        sent = f", {view['stack_sent']} sent" if view["stack_sent"] else ""
        lines.append(f"Stack of player_{view['owner']}, top first: {view['stack']}{sent}")
    if view["left_out"]:
        lines.append(f"Left out: {view['left_out']}")
    return "\n".join(lines)


def headline(view: PlayerView, names: Sequence[str]) -> str:
    if view["winner"] is not None:
        return f"{does(names[view['winner']], 'win')} in round {view['round'] + 1}"
    if view["forfeited_by"] is not None:
        return f"{does(names[view['forfeited_by']], 'forfeit')} with an illegal action"
    if view["to_act"] is None:
        return f"Cut off with no winner after round {view['round']}"
    if names[view["to_act"]] == YOU:
        return f"Round {view['round'] + 1}: your turn"
    doing = "must flip" if view["must_flip"] else _DOING[view["phase"]]
    return f"Round {view['round'] + 1}: {names[view['to_act']]} {doing}"
