"""One update of one group, in plain NumPy. The kernels of learn/tabular must do the same.

A matchup is a responder in a role at a start. Its round is a matrix game: the owner picks a plan,
and the recipient picks, for each size of stack, when to stop flipping.
"""

from collections import defaultdict
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from gfbf_env.solver.expansion import LOST, NEXT_ROUND, WON
from gfbf_env.solver.two_player.plans import STOPS
from gfbf_env.solver.two_player.policy_table import BOT
from gfbf_env.solver.two_player.views import OWNER

DISCOUNT = 0.997


class Matchup(NamedTuple):
    responder: int
    role: int
    start: int
    owner: int  # a view, as is the next
    recipient: int
    weights: dict  # what it counts for in each of the two
    event_values: np.ndarray  # to the owner


def update(graph, views, table, group, settings):
    rate = max(3 / (table.updates[group] + 6), settings.least_rate)
    table.updates[group] += 1
    starts = range(*graph.group_starts[group : group + 2])
    matchups = [
        matchup(graph, views, table, settings, *each)
        for each in product(settings.responders, range(2), starts)
    ]
    responders = settings.responders + 1  # as players
    player_of = {v: p for p in (BOT, *responders) for v in views.at[p][:, starts].ravel()}
    totals = {view: sum(m.weights.get(view, 0) for m in matchups) for view in player_of}

    def rows(array, view):
        """[decisions, choices]: an owner has one decision, and a recipient one for each size."""
        return array[slice(*views.first_entry[view : view + 2])].reshape(-1, views.choices[view])

    # An owner whose stack comes back flips on to the event that is worth most in their view.
    expected = {}
    for view in {m.owner for m in matchups}:
        mean = sum(m.weights[view] * m.event_values for m in matchups if m.owner == view)
        step = rate * settings.learns[BOT] if player_of[view] == BOT else 1
        expected[view] = table.event_values[slice(*views.first_event[view : view + 2])]
        expected[view] += step * (mean / totals[view] - expected[view])
    games = [(m, *matrix_game(graph, views, m, expected[m.owner])) for m in matchups]

    # A view of the bot's learns at the pace of its visits over their peak.
    paces = dict.fromkeys(player_of, 1)
    for view in (view for view, player in player_of.items() if player == BOT):
        table.peaks[view] = max(totals[view], settings.peak_decay * table.peaks[view])
        paces[view], totals[view] = totals[view] / table.peaks[view], table.peaks[view]

    def counterfactual():
        """For each view: its action values, and the chance of each of its decisions."""
        values, reach = defaultdict(float), defaultdict(float)
        for m, sizes, events in games:
            owner, recipient = (m.weights[view] / totals[view] for view in (m.owner, m.recipient))
            payoffs, sent = m.event_values[events], policy[m.owner][0]
            values[m.owner] += owner * (payoffs * policy[m.recipient][sizes]).sum(axis=1)[None]
            reach[m.owner] += np.array([[owner]])
            by_size = np.eye(len(policy[m.recipient]))[sizes].T * sent  # [sizes, plans]
            values[m.recipient] -= recipient * by_size @ payoffs
            reach[m.recipient] += recipient * by_size.sum(axis=1, keepdims=True)
        return values, reach

    def event_chances(m, sizes, events):
        chances = policy[m.owner].T * policy[m.recipient][sizes]
        return np.bincount(events.ravel(), chances.ravel(), len(m.event_values))

    # Predictive regret matching+. In each iteration the bot moves, and then its responders.
    average = {view: rows(table.policy, view) for view in player_of}
    learners = [view for view, player in player_of.items() if settings.learns[player]]
    policy = average | {v: matched(rows(table.regrets, v), average[v]) for v in learners}
    for _, bots_turn in product(range(settings.iterations), (True, False)):
        values, _ = counterfactual()
        for view in (view for view in learners if (player_of[view] == BOT) == bots_turn):
            regret = values[view] - (policy[view] * values[view]).sum(axis=1, keepdims=True)
            regrets, kept = rows(table.regrets, view), 1 - (1 - settings.regret_decay) * paces[view]
            regrets[:] = np.maximum(kept * regrets + regret, 0)
            policy[view] = matched(regrets + regret, average[view])
            average[view] += (
                rate / settings.iterations * paces[view] * (policy[view] - average[view])
            )

    # A responder's values are partly those of its best response to the bot's average.
    policy = dict(average)
    values, reach = counterfactual()

    def respond(shares, temperature):
        for view in (view for view in learners if player_of[view] != BOT):
            best = softmax(values[view] / reach[view] / temperature, axis=1)
            policy[view] = average[view] + shares[player_of[view] - 1] * (best - average[view])

    respond(settings.best_response_shares, temperature=1e-5)
    for m, *game in games:
        value = event_chances(m, *game) @ m.event_values
        table.values[m.responder, 2 * m.start + m.role] = value if m.role == OWNER else -value

    # Visits are counted with some exploration on both sides.
    respond(np.full(len(settings.shares), 0.2), temperature=0.05)
    for view in (view for view, player in player_of.items() if player == BOT):
        policy[view] = average[view] + settings.tremble * (1 / views.choices[view] - average[view])
    for m, *game in games:
        own = slice(*graph.first_outcome[m.start : m.start + 2])
        visits, flows = table.visits[m.responder], table.flows[m.responder, m.role, own]
        onward = graph.outcomes[own] >= NEXT_ROUND
        new = DISCOUNT * max(visits[2 * m.start + m.role], 0) * event_chances(m, *game)[onward]
        np.add.at(visits, (graph.outcomes[own][onward] - NEXT_ROUND) ^ m.role, new - flows[onward])
        flows[onward] = new


def matchup(graph, views, table, settings, responder, role, start):
    own, bots = views.at[responder + 1, role, start], views.at[BOT, 1 - role, start]
    visits = max(table.visits[responder, 2 * start + role], 1e-12)
    weights = {own: visits, bots: visits * settings.shares[responder]}
    outcomes = graph.outcomes[slice(*graph.first_outcome[start : start + 2])]
    later = table.values[responder, np.maximum(outcomes - NEXT_ROUND, 0) ^ role]
    later = DISCOUNT * (later + settings.bonuses[responder]) * (1 if role == OWNER else -1)
    values = np.select([outcomes == WON, outcomes == LOST, outcomes >= NEXT_ROUND], [1, -1, later])
    owner, recipient = (own, bots) if role == OWNER else (bots, own)
    return Matchup(responder, role, start, owner, recipient, weights, values)


def matrix_game(graph, views, m, expected):
    """Each plan's row among the recipient's sizes, and the event of each [plan, stop]."""
    layout, plans = graph.layout[m.start], views.choices[m.owner]
    options = graph.plans.events[layout][graph.plans.endings[layout, :plans]]
    events = np.take_along_axis(options, expected[options].argmax(axis=2)[..., None], axis=2)
    return graph.plans.sizes[layout, :plans] - 1, events.reshape(plans, STOPS).astype(int)


def matched(regrets, otherwise):
    positive = np.maximum(regrets, 0)
    totals = positive.sum(axis=1, keepdims=True)
    return np.where(totals > 0, positive / np.maximum(totals, 1e-30), otherwise)
