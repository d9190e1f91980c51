"""The bot `heuristic`: one round of look-ahead on a rough model of the other players.

Each Party has a strength, and the bot's chance of winning is its share of all the strength at the
table. It picks among flips, passes and whole stacks by how they move that share, with a softmax,
so that it mixes where the choices are close, and it bluffs with its top card at random. It treats
a wild card as a Bad.
"""

import math

import numpy as np

from gfbf_env.cards import ACTIONS, FIRST_CARD, FLIP, MAX_PLAYERS, PASS, Action
from gfbf_env.compiling.jit import compiled, inlined, threaded_kernel
from gfbf_env.engine import layout as at
from gfbf_env.engine.encode import read
from gfbf_env.engine.state import BUILDING, KEEPING, OFFERED
from gfbf_env.rules import Rules
from gfbf_env.support.arrays import Array

# By the number of Goods that a Party lacks, counting one more for each Bad in it.
STRENGTH = (1e6, 4.2, 2.4, 1.45, 1.0, 0.9, 0.86)
EAGERNESS = (0.0, 0.6, 0.7, 0.8, 0.9, 0.93, 0.95)  # how often another player flips
# These multiply the counted odds of a Good. Whatever is flipped ends up as the flipper's card,
# which one round of look-ahead cannot value, so it pays to be bolder than the count.
BOLDNESS = 6.0
RUN_ODDS = 2.5  # for each Good just flipped: owners keep their own prize together
GIFT_ODDS = 0.4  # when the Good would win us the game
FLIP_TEMPERATURE = 0.012
BUILD_TEMPERATURE = 0.012
BLUFF_ODDS = 0.15  # the least odds of the other kind of top card, unless a Good could win the game
LONGEST_PLAN = 5

PLAY_GOOD = int(Action.GOOD)
_SEAT = np.dtype(
    [
        ("lacks", "i8"),
        ("after_good", "f8", (LONGEST_PLAN + 1,)),  # our share's change, by Goods already flipped
        ("after_bad", "f8", (LONGEST_PLAN + 1,)),
        ("arrives", "f8", (LONGEST_PLAN + 1,)),  # chance that the stack gets here at each depth
    ]
)


class HeuristicBot:
    observation = "counts"

    def __init__(self, rules: Rules) -> None:
        self._goal = rules.goods_to_win
        self._longest = min(rules.max_stack or LONGEST_PLAN, LONGEST_PLAN)

    def probabilities(self, observations: Array, action_masks: Array) -> Array:
        weights = np.zeros((len(observations), ACTIONS))
        seats = np.zeros(MAX_PLAYERS, _SEAT)
        _weigh_all(observations, action_masks, self._goal, self._longest, seats, weights)
        return weights


@threaded_kernel
def _weigh_all(
    rows: Array, masks: Array, goal: int, longest: int, scratch: Array, result: Array
) -> None:
    for i in range(len(rows)):
        row, mask, weights = rows[i], masks[i], result[i]
        if mask.sum() > 1:
            seats = scratch[: _size_up_table(row, goal, scratch)]
            if read(row, at.PHASE, BUILDING):
                _weigh_building(row, mask, seats, longest, weights)
            elif read(row, at.PHASE, KEEPING):
                # Keep a Bad if there is one: they are scarcer, and a hand without one cannot bluff.
                for action in range(FIRST_CARD, ACTIONS):
                    weights[action] = 1.0 if action == PLAY_GOOD else 10.0
            else:
                offered = read(row, at.PHASE, OFFERED)
                edge = _flip_edge(row, seats) if offered else _own_flip_edge(row, seats)
                weights[FLIP] = 0.5 + 0.5 * math.tanh(edge / FLIP_TEMPERATURE / 2)
                weights[PASS] = 1 - weights[FLIP]
        total = 0.0
        for action in range(ACTIONS):
            weights[action] *= mask[action]
            total += weights[action]
        for action in range(ACTIONS):
            weights[action] = weights[action] / total if total > 0 else mask[action] / mask.sum()


@compiled
def _size_up_table(row: Array, goal: int, seats: Array) -> int:
    """Work out what each seat's flips would do to our share. Returns the number of players."""
    players, total = 0, 0.0
    while players < 2 or (players < MAX_PLAYERS and read(row, at.SEATED, players)):
        lacks = goal - read(row, at.PARTY_GOODS, players) + read(row, at.PARTY_BADS, players)
        seats[players].lacks = min(max(lacks, 1), goal + 2)
        total += STRENGTH[seats[players].lacks]
        players += 1
    for place in range(players):
        seat = seats[place]
        rest = total - STRENGTH[seat.lacks]
        for flipped in range(min(seat.lacks, LONGEST_PLAN + 1)):
            lacks = seat.lacks - flipped
            spoilt = lacks + 1 if goal <= lacks <= goal + 1 else goal
            now = _share(seats, place, lacks, rest)
            seat.after_good[flipped] = _share(seats, place, lacks - 1, rest) - now
            seat.after_bad[flipped] = _share(seats, place, spoilt, rest) - now
    return players


@inlined
def _share(seats: Array, place: int, lacks: int, rest: float) -> float:
    return STRENGTH[lacks if place == 0 else seats[0].lacks] / (rest + STRENGTH[lacks])


@compiled
def _flip_edge(row: Array, seats: Array) -> float:
    """How much better it is to flip another's stack than to leave its top card to those behind."""
    owner = 1
    while owner < len(seats) - 1 and not read(row, at.OWNER, owner):
        owner += 1
    good = _chance_of_good(row, seats, owner)
    passing, reach = 0.0, 1.0
    for place in range(1, owner + 1):
        seat = seats[place]
        flips = reach if place == owner else reach * EAGERNESS[seat.lacks]
        passing += flips * (good * seat.after_good[0] + (1 - good) * seat.after_bad[0])
        reach -= flips
    return good * seats[0].after_good[0] + (1 - good) * seats[0].after_bad[0] - passing


@compiled
def _chance_of_good(row: Array, seats: Array, owner: int) -> float:
    """Count the owner's cards, then allow for what they would want on top."""
    free_goods = read(row, at.UNSEEN_GOODS, 0)
    free_others = read(row, at.UNSEEN_BADS, 0) + _wilds(row, at.UNSEEN_WILDS, 0)
    for place in range(1, len(seats)):
        free_goods -= read(row, at.KNOWN_GOODS, place)
        free_others -= read(row, at.KNOWN_BADS, place) + _wilds(row, at.KNOWN_WILDS, place)
    held = read(row, at.HAND_SIZE, owner) + read(row, at.STACK_SIZE, 0)
    goods = read(row, at.KNOWN_GOODS, owner)
    unknown = held - goods - read(row, at.KNOWN_BADS, owner) - _wilds(row, at.KNOWN_WILDS, owner)
    share = (goods + unknown * max(free_goods, 0) / max(free_goods + free_others, 1)) / max(held, 1)
    share = min(max(share, 0.0), 1.0)

    odds = BOLDNESS * RUN_ODDS ** min(read(row, at.FLIPPED_GOODS, 0), LONGEST_PLAN)
    if seats[0].lacks == 1:
        odds *= GIFT_ODDS
    return share * odds / (share * odds + 1 - share)


@inlined
def _wilds(row: Array, spot: at.Spot, place: int) -> int:
    return (
        read(row, spot, 3 * place) + read(row, spot, 3 * place + 1) + read(row, spot, 3 * place + 2)
    )


@compiled
def _own_flip_edge(row: Array, seats: Array) -> float:
    """Our stack is back, and we know its top card."""
    if stoppers_in(row) & 1:
        return seats[0].after_bad[0] - 4 * FLIP_TEMPERATURE
    return 1.0


@compiled
def stoppers_in(row: Array) -> int:
    """A bit for each depth of our stack that holds something other than a Good."""
    bits = 0
    for depth in range(LONGEST_PLAN):
        bits |= (read(row, at.STACK_BADS, depth) != 0) << depth
    for wild in range(3):
        place = read(row, at.STACK_WILDS, wild)
        if 0 < place <= LONGEST_PLAN:
            bits |= 1 << place - 1
    return bits


@compiled
def _weigh_building(row: Array, mask: Array, seats: Array, longest: int, weights: Array) -> None:
    """Weigh every way to finish the stack, and credit each to the action that it starts with."""
    built, start = max(read(row, at.STACK_SIZE, 0), 0), stoppers_in(row)
    goods = read(row, at.HAND_GOODS, 0)
    others = read(row, at.HAND_BADS, 0) + _wilds(row, at.HAND_WILDS, 0)
    weights[PASS] = 1e-300  # a stack that is already too long is sent
    stopper_weight = 0.0
    for added in range(built == 0, longest - built + 1):
        for rest in range(1 << added):
            stoppers = 0
            for depth in range(added):
                stoppers += rest >> depth & 1
            if stoppers > others or added - stoppers > goods:
                continue
            value = _stack_value(seats, start | rest << built, built + added)
            # Each length counts once, however many orders it has.
            weight = math.exp(value / BUILD_TEMPERATURE) / (1 << added)
            if added == 0:
                weights[PASS] += weight
            elif rest & 1:
                stopper_weight += weight
            else:
                weights[PLAY_GOOD] += weight
    if built == 0 and not _another_is_about_to_win(seats):
        floor = BLUFF_ODDS * max(weights[PLAY_GOOD], stopper_weight)
        weights[PLAY_GOOD] = max(weights[PLAY_GOOD], floor)
        stopper_weight = max(stopper_weight, floor)
    kinds = max(mask[PLAY_GOOD + 1 :].sum(), 1)
    for action in range(PLAY_GOOD + 1, ACTIONS):
        weights[action] = stopper_weight / kinds


@compiled
def _another_is_about_to_win(seats: Array) -> bool:
    found = False
    for place in range(1, len(seats)):
        found |= seats[place].lacks == 1
    return found


@compiled
def _stack_value(seats: Array, stoppers: int, size: int) -> float:
    """The expected change in our share as a stack goes round and comes back."""
    value = 0.0
    for place in range(len(seats)):
        for depth in range(size + 1):
            seats[place].arrives[depth] = 0.0
    seats[1].arrives[0] = 1.0
    for place in range(1, len(seats)):
        seat = seats[place]
        onward = seats[place + 1 if place + 1 < len(seats) else 0].arrives
        for first in range(size):
            chance = seat.arrives[first]
            if chance == 0:
                continue
            for flipped in range(min(size - first, seat.lacks)):
                flips = chance * EAGERNESS[seat.lacks - flipped]
                onward[first + flipped] += chance - flips
                if stoppers >> first + flipped & 1:
                    value += flips * seat.after_bad[flipped]
                    onward[first + flipped + 1] += flips
                    break
                value += flips * seat.after_good[flipped]
                chance = flips
    me = seats[0]
    for first in range(size):
        if stoppers >> first & 1:
            value += me.arrives[first] * me.after_bad[0]
        for flipped in range(min(size - first, me.lacks)):
            if stoppers >> first + flipped & 1:
                break
            value += me.arrives[first] * me.after_good[flipped]
    return value
