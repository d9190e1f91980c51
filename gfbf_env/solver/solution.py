"""`solve`: the value of the two-player open-deck game, and how to play it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np
from pydantic import JsonValue

from gfbf_env.bots.onnx_file import bot_metadata
from gfbf_env.engine.positions import parse_position
from gfbf_env.records.provenance import provenance
from gfbf_env.rules import RuleOptions, Rules, resolve_rules
from gfbf_env.solver.equilibrium import perfect_values, play_round
from gfbf_env.solver.limits import shows_the_deal, why_not_solvable
from gfbf_env.solver.lookup_model import lookup_model
from gfbf_env.solver.positions import HAND, keys_of, spell_piles
from gfbf_env.solver.solved_bots import history_bot, table_bot
from gfbf_env.solver.tree import RoundTree, round_tree
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import check_choice, check_integer
from gfbf_env.support.destinations import refuse_existing
from gfbf_env.support.files import AnyPath, write_atomically
from gfbf_env.support.progress import Progress, check_progress

_BOTS = {"table": table_bot, "history": history_bot}


class SolvedDeal(NamedTuple):
    owner_hand: str
    other_hand: str
    chance: float
    value: float  # to the first owner


class RoundStrategy(NamedTuple):
    value: float  # to the owner
    stacks: dict[str, float]  # the owner's chance of sending each, top card first
    flips: dict[int, tuple[float, ...]]  # by size: the recipient passes after 0, 1, 2... Goods


@dataclass(frozen=True)
class Solution:
    """The solved game. Values are expected returns under best play by both."""

    first_owner_value: float
    deals: tuple[SolvedDeal, ...]
    positions: int
    rules: Rules
    _values: Array = field(repr=False, compare=False)  # [rounds left, position]

    def to_dict(self) -> dict[str, JsonValue]:
        """Plain JSON data, with the rules id and the versions."""
        return {
            "first_owner_value": self.first_owner_value,
            "deals": [deal._asdict() for deal in self.deals],
            "positions": self.positions,
            **provenance(self.rules),
        }

    def strategy(
        self, hands: Sequence[str], parties: Sequence[str] = ("", ""), round: int = 0
    ) -> RoundStrategy:
        """An equilibrium of the round that starts so, after `round` others. The owner is first."""
        finished = check_integer("round", round, 0, self.rules.max_rounds - 1)
        tree = round_tree(self.rules, every_stack=False)
        position = self._find(tree, hands, parties)
        play = play_round(tree, self._values[-2 - finished])
        stacks = {
            tree.spell_stack(tree.plan_stack[plan]): float(play.plans[plan])
            for plan in np.flatnonzero((tree.plan_position == position) & (play.plans > 0))
        }
        offers = play.flips[tree.offer_position == position]
        flips = {
            size: tuple(np.trim_zeros(row.tolist(), "b")) for size, row in enumerate(offers, 1)
        }
        return RoundStrategy(float(play.values[position]), stacks, flips)

    def save(self, path: AnyPath, observation: str = "table", overwrite: bool = False) -> float:
        """Write a bot file, and give that bot's exact exploitability.

        A "table" bot is small and plays every round alike. A "history" bot reads the round number.
        """
        check_destination(path, observation, overwrite)
        tree = round_tree(self.rules, every_stack=False)
        lookup, exploitability = _BOTS[observation](tree, self._values)
        training = {"method": "solve", "exploitability": exploitability}
        metadata = bot_metadata(self.rules, observation, training)
        write_atomically(path, lookup_model(lookup, metadata))
        return exploitability

    def _find(self, tree: RoundTree, hands: Sequence[str], parties: Sequence[str]) -> int:
        start = parse_position({"hands": hands, "parties": parties, "owner": 0}, self.rules)
        if start.hands is None or start.parties is None:
            raise ValueError("a position needs both hands")
        key = keys_of(np.stack([start.hands, start.parties], axis=1)[..., :2])
        found = np.flatnonzero(keys_of(tree.positions) == key)
        if not len(found):
            raise ValueError(f"no game reaches the hands {hands} with the Parties {parties}")
        return int(found[0])


def check_destination(path: AnyPath, observation: str, overwrite: bool) -> None:
    check_choice("observation level for a solved bot", observation, _BOTS)
    if Path(path).is_dir():
        raise ValueError(f"{path} is a folder; give a file name")
    if not overwrite:
        refuse_existing(path)


def solve(*, progress: Progress | None = None, **rule_options: Unpack[RuleOptions]) -> Solution:
    """Solve the game exactly. The rule keywords default to two players and an open deck."""
    defaults = {} if "rules" in rule_options else {"num_players": 2, "open_deck": True}
    rules = resolve_rules({**defaults, **rule_options}, ("progress",))
    progress = check_progress(progress)
    reason = why_not_solvable(rules, every_stack=False)
    if reason is None and not shows_the_deal(rules):
        reason = "the cards that are left out are secret. Set open_deck"
    if reason:
        raise ValueError(f"cannot solve {rules}: {reason}")
    tree = round_tree(rules, every_stack=False)
    values = perfect_values(tree, rules.max_rounds, progress)
    deals = tuple(
        SolvedDeal(*spell_piles(tree.positions[deal], HAND), chance, float(values[-1, deal]))
        for deal, chance in zip(tree.deals, tree.deal_chances.tolist(), strict=True)
    )
    value = float(values[-1, tree.deals] @ tree.deal_chances)
    return Solution(value, deals, len(tree.positions), rules, values)
