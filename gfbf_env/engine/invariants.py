"""What holds in every game. Records from a file are held to it before compiled code sees them."""

import numpy as np

from gfbf_env.cards import KINDS, MAX_CARDS, SAD
from gfbf_env.engine.state import BUILDING, KEEPING, OFFERED, OVER, RETURNED
from gfbf_env.support.arrays import Array


def are_sound(games: Array) -> bool:
    """Whether cards are conserved, and every number that serves as an index is in range."""
    seats, past, rules, phase = games["seats"], games["past"], games["rules"], games["phase"]
    players = rules["num_players"]
    counts = [seats[name] for name in ("hand", "known", "party", "flipped_goods")]
    counts += [games[name] for name in ("left_out", "stack_counts", "stack_size", "stack_built")]
    counts += [past["stack_sent"], past["flipped_goods"]]
    if not (
        all(_within(count, MAX_CARDS + 1) for count in counts)
        and all(_within(part["flipped_other"], KINDS) for part in (seats, past))
        and all(_within(games[seat], players) for seat in ("owner", "holder"))
        and _within(phase, OVER + 1)
        and _within(games["round"], rules["max_rounds"] + 1)
    ):
        return False

    cards = seats["hand"].sum(axis=1) + games["stack_counts"] + games["left_out"]
    cards[:, : seats["party"].shape[-1]] += seats["party"].sum(axis=1)
    cards[:, SAD] += phase == KEEPING
    every_depth = (1 << games["stack_size"].astype(np.int64)) - 1
    facing = (phase == OFFERED) | (phase == RETURNED)
    return bool(
        (cards == rules["deck"]).all()
        and (seats["hand"].sum(axis=2) == seats["hand_size"]).all()
        and (np.bitwise_count(games["stack"]) == games["stack_counts"]).all()
        and (np.bitwise_or.reduce(games["stack"], axis=1) == every_depth).all()
        and (games["stack_counts"].sum(axis=1) == games["stack_size"]).all()
        and (games["stack_size"][facing] > 0).all()
        and (games["stack_size"] == games["stack_built"])[phase == BUILDING].all()
    )


def _within(values: Array, stop: Array | int) -> bool:
    return bool(((values >= 0) & (values < stop)).all())
