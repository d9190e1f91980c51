"""A responder's decisions in one round, as a tree of sums and maxima over the round's branches.

A branch is all that the responder sees of a round: the stack's size, how the recipient's turn
ended, and the event. The bot gives each branch a chance, and the responder's moves choose among
them, as in the sequence form. An owner's tree depends on their hand and the Parties. A recipient's
depends on the Parties and the size of the owner's hand: the round's setting.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gfbf_env.compiling.jit import inlined
from gfbf_env.compiling.lanes import combine
from gfbf_env.solver.expansion import LOST, NEXT_ROUND, WON
from gfbf_env.solver.two_player.plans import FLIPS, STOPS, Plans
from gfbf_env.support.arrays import Array

CODES = NEXT_ROUND + int(np.prod(FLIPS))  # of events
STEP = np.dtype([("left", "u2"), ("right", "u2"), ("is_choice", "u2")])


class Trees(NamedTuple):
    """An owner's tree for each layout, then a recipient's for each setting.

    A tree's nodes are its branches and then its steps, and the last is its root. A recipient's
    first branch has the key 0, and holds whatever the bot's tabulation dropped.
    """

    setting: Array  # [trees]
    first_branch: Array  # [trees + 1]
    keys: Array  # [branches], ascending in each tree: turn_code * CODES + the event's code
    events: Array  # [branches]: the place among its setting's events
    columns: Array  # [branches]: the place in the bot's row of chances
    first_step: Array  # [trees + 1]
    steps: Array  # of STEP: each adds two nodes, or chooses the larger
    plan_nodes: Array  # [layouts, plans]
    plan_stacks: Array  # [layouts, plans, 2]: the size, and a bit for each Bad
    plan_flips: Array  # [layouts, plans]: the most cards that the recipient can flip
    event_codes: Array  # [layouts, events]
    event_places: Array  # [layouts, events]: as `events`, for the layout's own list
    event_counts: Array  # [settings]


@inlined
def turn_code(size: int, flips: int, passed: int) -> int:
    """A recipient's turn, which ends in a pass, or else in the last of its flips."""
    return 2 * (size * STOPS + flips) + passed


@inlined
def branch_key(size: int, goods: int, bads: int, event: int) -> int:
    """From the stack's size, the recipient's flips and the event's code."""
    passed = bads == 0 and goods < size and event != LOST
    return turn_code(size, goods + bads, passed) * CODES + event


def make_trees(plans: Plans, setting: Array) -> Trees:
    """`setting` numbers each layout's."""
    layouts = [Plans(*(field[layout] for field in plans)) for layout in range(len(setting))]
    event_codes = plans.wins + np.ravel_multi_index(tuple(np.moveaxis(plans.flips, -1, 0)), FLIPS)
    codes = [own[:n].tolist() for own, n in zip(event_codes, plans.counts[:, 2], strict=True)]
    owners = [_OwnersTree(*pair) for pair in zip(layouts, codes, strict=True)]
    seen: list[set[int]] = [{0} for _ in range(setting.max() + 1)]
    for tree, index in zip(owners, setting, strict=True):
        seen[index] |= tree.possible
    trees = [*owners, *map(_RecipientsTree, seen)]
    # The first event of a setting stands for what was dropped.
    listed = [np.array([-1, *sorted({key % CODES for key in keys if key})]) for keys in seen]
    settings = np.append(setting, np.arange(len(seen)))
    keys = [np.array(tree.keys) for tree in trees]
    events = [
        listed[s].searchsorted(k % CODES) * (k > 0) for s, k in zip(settings, keys, strict=True)
    ]
    columns = [each // CODES for each in keys[: len(owners)]]
    columns += [np.arange(len(each)) for each in keys[len(owners) :]]
    plan_nodes, event_places = np.zeros(plans.sizes.shape, int), np.zeros(plans.wins.shape, int)
    plan_flips = np.zeros_like(plan_nodes)
    for layout, tree in enumerate(owners):
        plan_flips[layout, : len(tree.plan_nodes)] = tree.plan_flips
        plan_nodes[layout, : len(tree.plan_nodes)] = tree.plan_nodes
        places = listed[setting[layout]].searchsorted(codes[layout])
        event_places[layout, : len(places)] = places
    return Trees(
        settings,
        np.cumsum([0, *map(len, keys)]),
        np.concatenate(keys),
        np.concatenate(events).astype(np.uint16),
        np.concatenate(columns).astype(np.uint16),
        np.cumsum([0, *(len(tree.steps) for tree in trees)]),
        np.array([step for tree in trees for step in tree.steps], STEP),
        plan_nodes,
        np.stack([plans.sizes, plans.bads], axis=-1),
        plan_flips,
        event_codes,
        event_places,
        np.array([len(each) for each in listed]),
    )


def most_nodes(trees: Trees) -> int:
    return int((np.diff(trees.first_branch) + np.diff(trees.first_step)).max())


@inlined
def count_branches(trees: Trees, tree: int) -> int:
    return trees.first_branch[tree + 1] - trees.first_branch[tree]


@inlined
def turn_of(trees: Trees, tree: int, branch: int) -> tuple[int, int, int]:
    """The reverse of `turn_code`, for a branch."""
    turn = trees.keys[trees.first_branch[tree] + branch] // CODES
    return turn // (2 * STOPS), turn // 2 % STOPS, turn % 2


@inlined
def evaluate_tree(trees: Trees, tree: int, nodes: Array) -> int:
    """From the branches' values in `nodes`, [nodes, LANES], those of the rest. Returns the root."""
    node = count_branches(trees, tree)
    for step in trees.steps[trees.first_step[tree] : trees.first_step[tree + 1]]:
        combine(nodes, node, step.left, step.right, step.is_choice != 0)
        node += 1
    return node - 1


@inlined
def mark_best_reply(trees: Trees, tree: int, values: Array, marks: Array) -> None:
    """Mark the nodes that the best moves can lead to, given one lane of the nodes' values."""
    steps = trees.steps[trees.first_step[tree] : trees.first_step[tree + 1]]
    branches = count_branches(trees, tree)
    marks[: branches + len(steps)] = False
    marks[branches + len(steps) - 1] = True
    for index in range(len(steps) - 1, -1, -1):
        if marks[branches + index]:
            step = steps[index]
            left_is_best = values[step.left] >= values[step.right]
            marks[step.left] |= left_is_best or not step.is_choice
            marks[step.right] |= not (left_is_best and step.is_choice)


class _Tree:
    def __init__(self, keys: Iterable[int]) -> None:
        self.keys = sorted(keys)
        self.steps: dict[tuple[int, int, bool], int] = {}  # each one's node
        self._branches = {key: node for node, key in enumerate(self.keys)}

    def _fold(self, nodes: Iterable[int], is_choice: bool) -> int:
        result, *others = nodes
        for node in others:
            step = result, node, is_choice
            result = self.steps.setdefault(step, len(self.keys) + len(self.steps))
        return result


class _OwnersTree(_Tree):
    """The best plan, summed over the recipient's turns, with the best event after each."""

    def __init__(self, layout: Plans, codes: list[int]) -> None:
        events = layout.events[: layout.counts[1]].tolist()
        choices = [[codes[event] for event in dict.fromkeys(row)] for row in events]
        listed = (
            field[: layout.counts[0]].tolist()
            for field in (layout.sizes, layout.bads, layout.endings)
        )
        plans = []
        for size, bads, endings in zip(*listed, strict=True):
            lost = (stop for stop, ending in enumerate(endings) if choices[ending] == [LOST])
            most = min(size, (bads & -bads).bit_length() or size, next(lost, size))
            plans.append([(turn_code(size, n, n < most), endings[n]) for n in range(most + 1)])
        self.plan_flips = [len(plan) - 1 for plan in plans]
        returns = dict.fromkeys(itertools.chain(*plans))
        self.possible = {
            turn * CODES + code for turn, ending in returns for code in choices[ending]
        }
        choices = [[WON] if WON in each else each for each in choices]
        keys = {(t, e): [t * CODES + code for code in choices[e]] for t, e in returns}
        super().__init__(set().union(*keys.values()))
        best = {
            pair: self._fold(map(self._branches.__getitem__, keys[pair]), True) for pair in keys
        }
        self.plan_nodes = [self._fold(map(best.__getitem__, plan), False) for plan in plans]
        self._fold(dict.fromkeys(self.plan_nodes), True)


class _RecipientsTree(_Tree):
    """For each size, the best number of Goods to flip before passing."""

    def __init__(self, keys: set[int]) -> None:
        super().__init__(keys)
        turns = defaultdict(list)
        for key in self.keys[1:]:
            turns[key // CODES].append(self._branches[key])
        sizes = [0]
        for _, own in itertools.groupby(turns, lambda turn: turn // (2 * STOPS)):
            stops: list[int] = []
            ended: list[int] = []  # the turns that are over before the pass in hand
            for turn in own:
                node = self._fold([*ended, *turns[turn]], False)
                if turn % 2:
                    stops.append(node)
                else:
                    ended = [node]
            sizes.append(self._fold([*stops, *ended], True))
        self._fold(sizes, False)
