"""The open-deck champion as a teacher for the standard two-player game.

In training it is shown the cards that were left out. Its pupil never is, and so learns to play as
the teacher would for the deals that are likely, given what the pupil can see.
"""

import numpy as np

from gfbf_env.bots.champion import make_champion
from gfbf_env.cards import MAX_CARDS
from gfbf_env.engine import layout as at
from gfbf_env.engine.state import Array
from gfbf_env.rules import Rules

# No move is ruled out altogether: the teacher's reasons may rest on cards that nobody can see.
_LEAST_CHANCE = 1e-3
_PLACES = at.observation_layout("state")
_TALLIES = {
    spot: np.array([at.tally(count, spot.width) for count in range(MAX_CARDS + 1)], np.int8)
    for spot in (at.UNSEEN_GOODS, at.UNSEEN_BADS)
}


class Teacher:
    def __init__(self) -> None:
        self._bot = make_champion(Rules(num_players=2, open_deck=True))

    def advise(self, states: Array, masks: Array) -> Array:
        """Log-probabilities [n, 7], from the acting players' states."""
        return np.log(self._bot.probabilities(with_open_deck(states), masks) + _LEAST_CHANCE)


def with_open_deck(states: Array) -> Array:
    """The "table" observations that the same two-player games would give with an open deck."""

    def total(feature: str) -> Array:
        return states[:, _PLACES[feature]].sum(axis=1)

    theirs = 1 - states[:, at.OWNER.start]
    stack_bads = total("true_stack_bads") * theirs
    stack_goods = total("stack_size") * theirs - stack_bads
    unseen = (
        total("all_hand_goods") - total("hand_goods") + stack_goods,
        total("all_hand_bads") - total("hand_bads") + stack_bads,
    )
    observations = states[:, : at.TABLE_SIZE].copy()
    for (spot, tallies), counts in zip(_TALLIES.items(), unseen, strict=True):
        observations[:, spot.start : spot.start + spot.width] = tallies[counts]
    return observations
