"""The part of a snapshot that one player may see. Every renderer draws from this alone."""

from typing import Any

from gfbf_env.rules import Rules

HIDDEN = "?"
_PUBLIC = (
    "parties",
    "owner",
    "to_act",
    "round",
    "winner",
    "pending",
    "phase",
    "must_flip",
    "stack_sent",
    "flips",
    "known",
    "forfeited_by",
)


def player_view(snapshot: dict[str, Any], rules: Rules, viewer: int | None) -> dict[str, Any]:
    """A snapshot with "?" for each card that the viewer cannot see. None sees every card."""

    def shown(cards: str, visible: bool) -> str:
        return cards if visible or viewer is None else HIDDEN * len(cards)

    return {key: snapshot[key] for key in _PUBLIC} | {
        "viewer": viewer,
        "goods_to_win": rules.goods_to_win,
        "hands": [shown(hand, seat == viewer) for seat, hand in enumerate(snapshot["hands"])],
        "stack": shown(snapshot["stack"], snapshot["owner"] == viewer),
        "left_out": shown(snapshot["left_out"], rules.open_deck),
    }
