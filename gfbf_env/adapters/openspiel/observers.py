"""What a player sees of an OpenSpiel state. The cards of a deal appear together, at its end."""

import math
from typing import Protocol

import numpy as np

from gfbf_env.belief.recall import FLIPS, PASSES, STACKS, Event, InfoState
from gfbf_env.cards import ACTIONS, GREEDY, KINDS, LETTERS, count_kinds
from gfbf_env.engine import single
from gfbf_env.engine.layout import SIZES, decode_observation, observation_layout
from gfbf_env.engine.trace import thaw
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array
from gfbf_env.support.checks import check_integer


class Observable(Protocol):
    """What an observer reads from a state."""

    _shown: bytes  # the engine's game at the last node that was not chance's; empty at first
    _unshown: int  # the chance outcomes since

    def num_players(self) -> int: ...

    def is_chance_node(self) -> bool: ...

    def _info_state(self, player: int) -> InfoState | None: ...


def deepest_stack(rules: Rules) -> int:
    in_play = rules.num_players * rules.hand_size
    return min(in_play, rules.max_stack or in_play)


def _observation(state: Observable, player: int, size: int) -> Array:
    seat = check_integer("player", player, 0, state.num_players() - 1)
    row = np.zeros(size, np.int8)
    if state._shown:
        single.observe_game(thaw(state._shown), seat, row, np.zeros(ACTIONS, np.int8))
    return row


class CurrentObserver:
    """The AEC environment's observation."""

    def __init__(self, rules: Rules, level: str) -> None:
        self.tensor = np.zeros(SIZES[level], np.float32)
        self.dict = {name: self.tensor[part] for name, part in observation_layout(level).items()}

    def set_from(self, state: Observable, player: int) -> None:
        self.tensor[:] = _observation(state, player, len(self.tensor))

    def string_from(self, state: Observable, player: int) -> str:
        features = decode_observation(_observation(state, player, len(self.tensor)))
        return " ".join(
            f"{name}={','.join(map(str, numbers))}"
            for name, array in features.items()
            if any(numbers := array.ravel().tolist())
        )


class RecallObserver:
    """The information state. Within a round the order of events is fixed, so counts lose none."""

    def __init__(self, rules: Rules, level: str) -> None:
        rounds, seats = rules.max_rounds, rules.num_players
        self._kinds = kinds = KINDS if rules.wild_cards else GREEDY
        shapes = {
            "player": (seats,),
            "observation": (SIZES[level],),
            "dealing": (1,),
            "first_hand": (kinds,),
            "stack_size": (rounds, seats),
            "own_stack": (rounds, deepest_stack(rules), kinds),
            "flips": (rounds, seats, kinds),
            "passes": (rounds, seats),
        }
        if "sad" in rules.wild_cards:
            shapes["sad_cards"] = (rounds, kinds)
        ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
        self.tensor = np.zeros(ends[-1], np.float32)
        parts = zip(shapes.items(), np.split(self.tensor, ends[:-1]), strict=True)
        self.dict = {name: part.reshape(shape) for (name, shape), part in parts}

    def set_from(self, state: Observable, player: int) -> None:
        info_state, parts = state._info_state(player), self.dict
        self.tensor.fill(0)
        parts["player"][player] = 1
        parts["observation"][:] = _observation(state, player, len(parts["observation"]))
        parts["dealing"][0] = state._unshown
        if info_state is not None:
            parts["first_hand"][:] = count_kinds(info_state.opening.hands[player])[: self._kinds]
            for event in info_state.events:
                self._add(event)

    def string_from(self, state: Observable, player: int) -> str:
        info_state = state._info_state(player)
        text = f"player_{player}" if info_state is None else info_state.text
        return f"{text} dealing={state._unshown}" if state.is_chance_node() else text

    def _add(self, event: Event) -> None:
        parts, place = self.dict, (event.round, event.seat)
        if event.what == STACKS:
            if event.card:
                depth = int(parts["stack_size"][place])
                parts["own_stack"][event.round, depth, LETTERS.index(event.card)] = 1
            parts["stack_size"][place] += 1
        elif event.what == FLIPS:
            parts["flips"][place][LETTERS.index(event.card)] += 1
        elif event.what == PASSES:
            parts["passes"][place] += 1
        else:
            parts["sad_cards"][event.round] = count_kinds(event.given)
