"""A small game as one tree of all its rounds, on the reference rules: the oracle for the solver.

It knows nothing of positions or matrix games. Seat 0 owns first, and both seats are told the deal.
"""

import itertools
import pickle
from collections import Counter, defaultdict

import numpy as np
import reference
from scipy.optimize import linprog
from scipy.sparse import dok_array, hstack


def value(**keywords):
    """The first owner's return under best play, from the sequence-form linear program."""
    options = reference.resolve_options(2, **keywords)
    cards, size = reference.full_deck(options), options["hand_size"]
    orders = set(itertools.permutations(cards))
    deals = Counter(
        (reference.in_order(order[:size]), reference.in_order(order[size : 2 * size]))
        for order in orders
    )
    return sum(
        count / len(orders) * _deal_value(reference.Game(options, hands, 0))
        for hands, count in deals.items()
    )


def _deal_value(start):
    sequences = [{None: 0}, {None: 0}]  # (what the seat has seen, action) -> column
    choices = [{}, {}]  # what the seat has seen -> its sequence so far, and those that follow
    payoffs = defaultdict(float)

    def walk(game, seen, last):
        seat = game.to_act
        if seat is None:
            payoffs[tuple(last)] += {0: 1, 1: -1, None: 0}[game.winner]
            return
        own, frozen = sequences[seat], pickle.dumps(game)
        following = [own.setdefault((seen[seat], action), len(own)) for action in game.legal()]
        choices[seat][seen[seat]] = last[seat], following
        for action, sequence in zip(game.legal(), following, strict=True):
            child = pickle.loads(frozen)
            child.step(action)
            shown = game.stack[0] if action == reference.FLIP else str(action)
            told = ["?" if action > reference.PASS and s != seat else shown for s in (0, 1)]
            moved = [sequence if s == seat else last[s] for s in (0, 1)]
            walk(child, [seen[0] + told[0], seen[1] + told[1]], moved)

    walk(start, ["", ""], [0, 0])
    mine, theirs = (_flow(choices[seat], len(sequences[seat])) for seat in (0, 1))
    matrix = dok_array((theirs.shape[1], mine.shape[1]))
    for (first, second), payoff in payoffs.items():
        matrix[second, first] = payoff
    plans, duals = mine.shape[1], theirs.shape[0]
    result = linprog(
        -np.eye(1, plans + duals, plans)[0],
        A_ub=hstack([-matrix, theirs.T]),
        b_ub=np.zeros(matrix.shape[0]),
        A_eq=hstack([mine, dok_array((mine.shape[0], duals))]),
        b_eq=np.eye(1, mine.shape[0])[0],
        bounds=[(0, None)] * plans + [(None, None)] * duals,
    )
    assert result.success
    return -result.fun


def _flow(choices, sequences):
    flow = dok_array((1 + len(choices), sequences))
    flow[0, 0] = 1
    for row, (before, following) in enumerate(choices.values(), 1):
        flow[row, before] = -1
        for sequence in following:
            flow[row, sequence] = 1
    return flow
