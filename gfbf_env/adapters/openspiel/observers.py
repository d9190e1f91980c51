"""What a player sees of an OpenSpiel state. The cards of a deal appear together, at its end."""

import math

import numpy as np
import pyspiel

from gfbf_env.belief.recall import FLIPS, PASSES, STACKS, Event
from gfbf_env.cards import GREEDY, KINDS, LETTERS, count_kinds
from gfbf_env.engine.layout import SIZES, decode_observation, observation_layout
from gfbf_env.rules import Rules


def deepest_stack(rules: Rules) -> int:
    in_play = rules.num_players * rules.hand_size
    return min(in_play, rules.max_stack or in_play)


class CurrentObserver:
    """The AEC environment's observation."""

    def __init__(self, rules: Rules, level: str) -> None:
        self.tensor = np.zeros(SIZES[level], np.float32)
        self.dict = {name: self.tensor[part] for name, part in observation_layout(level).items()}

    def set_from(self, state: pyspiel.State, player: int) -> None:
        self.tensor[:] = state._observation(player, len(self.tensor))

    def string_from(self, state: pyspiel.State, player: int) -> str:
        features = decode_observation(state._observation(player, len(self.tensor)))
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

    def set_from(self, state: pyspiel.State, player: int) -> None:
        info_state, parts = state._info_state(player), self.dict
        self.tensor.fill(0)
        parts["player"][player] = 1
        parts["observation"][:] = state._observation(player, len(parts["observation"]))
        parts["dealing"][0] = state._unshown
        if info_state is not None:
            hand = info_state.opening["hands"][player]
            parts["first_hand"][:] = count_kinds(hand)[: self._kinds]
            for event in info_state.events:
                self._add(event)

    def string_from(self, state: pyspiel.State, player: int) -> str:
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
