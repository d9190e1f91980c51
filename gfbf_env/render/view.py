"""The part of a snapshot that one player may see. Every renderer draws from this alone."""

from typing import Any, TypedDict, cast

import numpy as np

from gfbf_env.engine.positions import snapshot as engine_snapshot
from gfbf_env.rules import Rules

HIDDEN = "?"


class _Public(TypedDict):
    """What every player sees. A key that is added to the snapshot stays hidden until it is here."""

    parties: list[str]
    owner: int
    to_act: int | None
    round: int
    winner: int | None
    pending: str
    phase: str
    must_flip: bool
    stack_sent: int
    flips: list[str]
    known: list[str]
    forfeited_by: int | None


class Snapshot(_Public):
    """A game's full state as JSON data. Cards are letters, and each list is by seat."""

    hands: list[str]
    stack: str
    left_out: str


class PlayerView(Snapshot):
    """A snapshot with "?" for each card that `viewer` cannot see. None sees every card."""

    viewer: int | None
    goods_to_win: int


def take_snapshot(game: np.void) -> Snapshot:
    return cast(Snapshot, engine_snapshot(game))


def player_view(snapshot: Snapshot, rules: Rules, viewer: int | None) -> PlayerView:
    def shown(cards: str, visible: bool) -> str:
        return cards if visible or viewer is None else HIDDEN * len(cards)

    public: Any = {key: value for key, value in snapshot.items() if key in _Public.__annotations__}
    return public | {
        "viewer": viewer,
        "goods_to_win": rules.goods_to_win,
        "hands": [shown(hand, seat == viewer) for seat, hand in enumerate(snapshot["hands"])],
        "stack": shown(snapshot["stack"], snapshot["owner"] == viewer),
        "left_out": shown(snapshot["left_out"], rules.open_deck),
    }


def acting_seat(snapshot: Snapshot) -> int:
    if snapshot["to_act"] is None:
        raise ValueError("The game is over.")
    return snapshot["to_act"]
